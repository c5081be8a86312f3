"""Questions with typed fields: which values fit, and how a spreadsheet's rows are confirmed."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import groupby

from cordbot.errors import InvalidAnswer
from cordbot.tree.model import Answer, AnswerPart, FormField, Node, Person, Question, Row
from cordbot.tree.text import one_line, printable
from cordbot.tree.tree import Tree

# Slack's text boxes hold this many characters.
MAX_VALUE = 3_000
# This stands between the options that were picked in one field.
SEPARATOR = "; "
NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)", re.ASCII)
MAX_LISTED_ROWS = 40
Values = tuple[str, ...]


class InvalidValue(InvalidAnswer):
    """Says which field is wrong, so that a form can show the reason under it."""

    def __init__(self, field: FormField, why: str) -> None:
        super().__init__(f"{one_line(field.label, 80)}: {why}")
        self.why = why


def checked(field: FormField, given: str) -> str:
    """Returns the value as it is stored, or raises `InvalidValue`."""
    value = printable(given).strip()
    if not value:
        if field.optional:
            return ""
        raise InvalidValue(field, "This needs an answer.")
    if len(value) > MAX_VALUE:
        raise InvalidValue(field, f"It can have {MAX_VALUE:,} characters, and has {len(value):,}.")
    if field.type == "number" and not NUMBER.fullmatch(value):
        raise InvalidValue(field, "Give a number, such as 1200 or 2.5.")
    if field.type == "date":
        try:
            return date.fromisoformat(value).isoformat()
        except ValueError:
            raise InvalidValue(field, "Give a date as year-month-day, such as 2027-03-30.") from None
    if field.type == "choice":
        return _picked(field, value)
    return value


def fits(field: FormField, value: str) -> bool:
    try:
        checked(field, value)
    except InvalidValue:
        return False
    return True


def _picked(field: FormField, value: str) -> str:
    known = {option.casefold(): option for option in field.options}
    parts = value.split(SEPARATOR.strip()) if field.multiple else [value]
    picked = {known.get(part.strip().casefold()) for part in parts}
    if None in picked:
        how = f'one or more, with "{SEPARATOR.strip()}" between them,' if field.multiple else "one"
        raise InvalidValue(field, f"Pick {how} of: {', '.join(field.options)}.")
    return SEPARATOR.join(option for option in field.options if option in picked)


def _all_checked(fields: Sequence[FormField], values: Values) -> Values:
    if len(values) != len(fields):
        raise InvalidAnswer("This question is a form, so fill in its fields.")
    return tuple(map(checked, fields, values))


def written_out(question: Question, given: Answer) -> Answer:
    """Checks a form's values, and words them as its text, which is what people and agents are shown."""
    if not question.fields or question.rows or given.verdict != "answer":
        return given
    if given.parts:
        return _from_parts(question, given)
    values = _all_checked(question.fields, given.values)
    earlier = question.answer_of(given.by.id)
    if earlier and not_given(question, earlier):
        # They are filling in the rest of what they typed, so their words and files stay.
        parts = (*(replace(each, values=()) for each in earlier.parts), AnswerPart("", values=values))
        return _from_parts(question, replace(earlier, verdict="answer", parts=parts))
    pairs = zip(question.fields, values, strict=True)
    text = _labelled((field.label, value or "(left empty)") for field, value in pairs)
    return replace(given, values=values, text=text)


def _from_parts(question: Question, given: Answer) -> Answer:
    """Each field has the latest value that any message gave it. The words may say more, so they stay."""
    typed = [each.values for each in reversed(given.parts) if each.values]
    values = tuple(next((each[at] for each in typed if each[at]), "") for at in range(len(question.fields)))
    whole = replace(given, values=values)
    lines = [
        ("In their words", "\n".join(each.text for each in given.parts if each.text)),
        *((field.label, value) for field, value in zip(question.fields, values, strict=True)),
        ("Not filled in", listed(not_given(question, whole))),
    ]
    return replace(whole, text=_labelled(each for each in lines if each[1]))


def _labelled(lines: Iterable[tuple[str, str]]) -> str:
    """A value's later lines are indented, so that none can pass for another field or another person."""
    return "\n".join(f"{label}: " + value.replace("\n", "\n  ") for label, value in lines)


def not_given(question: Question, answer: Answer) -> list[str]:
    """Returns the labels of the required fields that a typed answer leaves open."""
    pairs = zip(question.fields, answer.values, strict=False)
    return [field.label for field, value in pairs if not (value or field.optional)]


def values_that_fit(fields: Sequence[FormField], by_label: Mapping[str, object]) -> Values:
    """A value that its field would refuse is left out, rather than guessed at."""
    known = {label.strip().casefold(): as_value(value) for label, value in by_label.items()}
    pairs = ((field, known.get(field.label.casefold(), "")) for field in fields)
    return tuple(checked(field, value) if fits(field, value) else "" for field, value in pairs)


def rows_of(question: Question, person_id: str) -> list[Row]:
    """Returns their rows, with those of whoever they stand in for while that person is away."""
    owners = {person_id}
    while more := {
        each.person.id for each in question.absences if each.delegate and each.delegate.id in owners
    }.difference(owners):
        owners |= more
    return [row for row in question.rows if row.owner.id in owners]


def open_rows(question: Question, person_id: str) -> list[Row]:
    return [row for row in rows_of(question, person_id) if row.confirmed_by is None]


def handed_over(question: Question, leaving: Sequence[Person], to: Person) -> Question:
    """Gives `to` the rows that those who leave have not confirmed."""
    moving = {row.number for person in leaving for row in open_rows(question, person.id)}
    rows = tuple(replace(row, owner=to) if row.number in moving else row for row in question.rows)
    staying = (person for person in question.assignees if person not in leaving and person.id != to.id)
    answers = tuple(answer for answer in question.answers if answer.by.id != to.id)
    return replace(question, rows=rows, assignees=(*staying, to), answers=answers)


def prefilled(tree: Tree, node: Node, rows: Iterable[Row]) -> dict[int, Values]:
    """Returns what these rows' forms begin with: a person's values, a draft, the cell or the default."""
    assert node.question
    fields = node.question.fields
    drafts: dict[str, dict[str, str]] = {}
    for source, _ in node.inputs:
        for name, draft in drafts_in(tree[source], node.question).items():
            drafts[name] = drafts.get(name, {}) | draft

    def values(row: Row) -> Values:
        draft = drafts.get(row.name.casefold(), {})
        return tuple(
            draft.get(field.label.casefold()) or cell or field.value
            for field, cell in zip(fields, row.cells, strict=True)
        )

    return {row.number: row.values or values(row) for row in rows}


def drafts_in(source: Node, question: Question) -> dict[str, dict[str, str]]:
    """Reads a result of the shape {row: {label: value}}. Any other result holds no drafts."""
    result = source.result
    if isinstance(result, str) and question.rows:
        with suppress(ValueError, RecursionError):
            result = json.loads(result.strip().removeprefix("```json").strip("`"))
    names = {row.name.casefold() for row in question.rows}
    return {
        name.casefold(): {label.casefold(): as_value(value) for label, value in draft.items()}
        for name, draft in (result.items() if isinstance(result, dict) else ())
        if isinstance(draft, dict) and name.casefold() in names
    }


def as_value(value: object) -> str:
    """Words a value that a program or a model gave, such as a number, a date or a list of options."""
    if isinstance(value, list | tuple):
        return SEPARATOR.join(map(str, value))
    return "" if value is None else str(value)


def confirmed(tree: Tree, node: Node, given: Answer) -> Question:
    """Returns the question with these rows confirmed by the answer's author."""
    question = node.question
    assert question
    if not given.rows:
        raise InvalidAnswer("This question is a form, so confirm its rows.")
    own, changed = {row.number: row for row in rows_of(question, given.by.id)}, {}
    before = prefilled(tree, node, (own[number] for number, _ in given.rows if number in own))
    for number, typed in given.rows:
        if (row := own.get(number)) is None:
            raise InvalidAnswer("Some of those rows are not yours, or no longer are.")
        try:
            values = _all_checked(question.fields, typed)
        except InvalidValue as error:
            raise InvalidAnswer(f"Row {row.name}, {error}") from None
        edited = row.edited or [*map(str.casefold, values)] != [each.casefold() for each in before[number]]
        if row.confirmed_by is None or values != row.values:
            changed[number] = replace(
                row, values=values, edited=edited, confirmed_by=given.by, confirmed_at=tree.now
            )
    return replace(question, rows=tuple(changed.get(row.number, row) for row in question.rows))


def unconfirmed(rows: Sequence[Row]) -> tuple[Row, ...]:
    """A new attempt keeps what people wrote, and has them confirm it again."""
    return tuple(replace(row, confirmed_by=None, confirmed_at=0) for row in rows)


def progress(rows: Sequence[Row]) -> str:
    return f"{sum(row.confirmed_by is not None for row in rows)} of {len(rows)} rows confirmed"


def summary(question: Question) -> str:
    """Says what came of a spreadsheet's rows. The values themselves are in the filled-in file."""
    assert question.sheet
    done = [row for row in question.rows if row.confirmed_by]
    by = Counter(row.confirmed_by.name for row in done if row.confirmed_by)
    lines = [
        f"{progress(question.rows)}: {', '.join(f'{name} {count}' for name, count in by.items()) or 'none'}."
    ]
    for at, field in enumerate(question.fields):
        if field.type == "choice" and done:
            counts = Counter(row.values[at] or "(empty)" for row in done).most_common()
            lines.append(f"{field.label}: {', '.join(f'{value} {count}' for value, count in counts)}.")
        elif field.type == "text" and (written := [row for row in done if row.values[at]]):
            lines.append(f"{field.label} has text in: {_in_ranges(written, question)}.")
    if edited := [row for row in done if row.edited]:
        lines.append(f"Written or changed by their owners: {_in_ranges(edited, question)}.")
    waiting = [row for row in question.rows if row.confirmed_by is None]
    for owner in dict.fromkeys(row.owner for row in waiting):
        names = _in_ranges([row for row in waiting if row.owner == owner], question)
        lines.append(f"Not confirmed by {owner.name}, so left as they were: {names}.")
    if question.sheet.unassigned:
        lines.append(f"Given to nobody, so left as they were: {listed(question.sheet.unassigned)}.")
    if done:
        lines.append("The filled-in file is already delivered with this run.")
    return "\n".join(lines)


def _in_ranges(rows: Sequence[Row], question: Question) -> str:
    """Names three or more neighbouring rows by their first and last."""
    numbers, names = {row.number for row in rows}, []
    for is_meant, neighbours in groupby(question.rows, lambda row: row.number in numbers):
        run = [row.name for row in neighbours if is_meant]
        names += [f"{run[0]} to {run[-1]}"] if run[2:] else run
    return listed(names)


def listed(names: Sequence[str]) -> str:
    more = len(names) - MAX_LISTED_ROWS
    return ", ".join(names[:MAX_LISTED_ROWS]) + (f" and {more} more" if more > 0 else "")
