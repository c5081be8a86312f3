"""Takes a form at the terminal, a field a line. Each row of a spreadsheet is saved as soon as it is whole."""

from cordbot.api import OpenQuestion
from cordbot.tree import forms
from cordbot.tree.model import FormField

EMPTY, LEAVE = "-", "?"
_TYPES = {"number": " (a number)", "date": " (year-month-day)"}


class TypedForm:
    def __init__(self, question: OpenQuestion) -> None:
        self._question, self._rows = question, list(question.rows)
        self._values: dict[str, str] = {}

    def prompt(self) -> str:
        field, row = self._field, self._rows[0] if self._rows and not self._values else None
        heading = f"\nRow {row.name} ({len(self._rows)} to go)\n{row.text}\n" if row else ""
        options = (forms.SEPARATOR if field.multiple else " / ").join(field.options)
        takes = f" ({options})" if options else _TYPES.get(field.type, "")
        return f"{heading}{field.label}{takes} [{self._prefilled}]"

    async def take(self, line: str) -> bool:
        """Returns whether the question is now answered. Raises `Refused` if the line will not do."""
        typed = line.strip()
        if typed == LEAVE:
            await self._question.answer(LEAVE)
            return True
        value = "" if typed == EMPTY else typed or self._prefilled
        values = self._values | {self._field.label: forms.checked(self._field, value)}
        if len(values) < len(self._question.fields):
            self._values = values
            return False
        if self._rows:
            await self._question.confirm({self._rows[0].name: values})
        else:
            await self._question.fill(values)
        self._rows, self._values = self._rows[1:], {}
        return not self._rows

    @property
    def _field(self) -> FormField:
        return self._question.fields[len(self._values)]

    @property
    def _prefilled(self) -> str:
        return self._rows[0].values[self._field.label] if self._rows else self._field.value
