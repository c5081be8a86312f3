"""Finds the table in a spreadsheet, and splits its rows among their owners."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cordbot.errors import Refused
from cordbot.tree.forms import MAX_VALUE, listed
from cordbot.tree.model import FormField, Person, Question, Row, Sheet
from cordbot.tree.text import one_line
from cordbot.tree.tool_fields import SheetRows

MAX_ROWS = 1_000
MAX_FIELDS = 20
EVERY_OTHER_ROW = "*"
RANGE = ".."


@dataclass(frozen=True)
class Grid:
    """One tab of a spreadsheet, or a whole CSV file. Rows count from 1 and columns from 0."""

    name: str
    # The cells of each row that has any. A merged cell's value is in each of its rows.
    rows: dict[int, list[str]]
    # These three say how to write the file again, and go into `Sheet`.
    part: str = ""
    encoding: str = ""
    separator: str = ""
    hidden: bool = False
    # Neither of these can be written to. `covered` has all but the first cell of each merged range.
    formulas: frozenset[tuple[int, int]] = frozenset()
    covered: frozenset[tuple[int, int]] = frozenset()

    def cell(self, number: int, column: int) -> str:
        cells = self.rows[number]
        return cells[column].strip() if column < len(cells) else ""


def split(
    question: Question, call: SheetRows, grids: Sequence[Grid], owners: Mapping[str, Person]
) -> Question:
    """Returns the question with its rows, asked of their owners. `owners` has the keys of `call.owners`."""
    wanted = [*call.show, *filter(None, (call.key, call.owner_column))]
    grid, header = _table(grids, call, wanted)
    columns = {name: _column(grid, header, name) for name in wanted}
    shown = [columns[name] for name in call.show]
    headings = [*map(_plain, grid.rows[header])]
    # A new column must not lie under a merged cell, where nobody would see it.
    merged = (column + 1 for number, column in grid.covered if number >= header)
    fields, width = [], max(*map(len, grid.rows.values()), *merged, 0)
    for field in question.fields:
        is_new = _plain(field.label) not in headings
        fields.append(replace(field, column=width if is_new else _column(grid, header, field.label)))
        width += is_new
    if overwritten := [field.label for field in fields if field.column in columns.values()]:
        raise Refused(f"{overwritten[0]!r} is a field, so it cannot also be shown, the key or the owner.")
    answered_in = [field.column for field in fields if field.column < len(headings)]
    # A long table may repeat its header, and a section's title has no cell to answer in.
    numbers = [
        number
        for number, cells in sorted(grid.rows.items())
        if number > header and any(grid.cell(number, at) for at in shown) and cells != grid.rows[header]
        if not (answered_in and all((number, column) in grid.covered for column in answered_in))
    ]
    names = {n: one_line(grid.cell(n, columns[call.key]), 80) if call.key else str(n) for n in numbers}
    if call.owner_column:
        owned = _by_column({n: grid.cell(n, columns[call.owner_column]) for n in numbers}, owners)
    else:
        owned = _by_range(names, owners)
    if not 0 < len(owned) <= MAX_ROWS:
        raise Refused(f"That gives {len(owned)} rows to fill in. A form takes 1 to {MAX_ROWS:,}.")
    if twice := [
        name for name, count in Counter(names[n].casefold() for n in owned).items() if name and count > 1
    ]:
        raise Refused(f"Several rows have the key {twice[0]!r}. Give another key, or none.")
    rows = tuple(
        Row(n, names[n] or f"({n})", _text(grid, header, n, shown), owned[n], _cells(grid, n, fields))
        for n in numbers
        if n in owned
    )
    unassigned = tuple(names[n] or f"({n})" for n in numbers if n not in owned)
    added = tuple(field.label for field in fields if _plain(field.label) not in headings)
    sheet = Sheet(call.file, header, width, grid.part, grid.encoding, grid.separator, added, unassigned)
    assignees = tuple({row.owner.id: row.owner for row in rows}.values())
    return replace(question, fields=tuple(fields), rows=rows, sheet=sheet, assignees=assignees, quorum="all")


def described(question: Question) -> str:
    """Tells the agent how its rows were split, so that it notices a mistake."""
    if question.sheet is None:
        return ""
    shares = Counter(row.owner.name for row in question.rows)
    said = f" Rows: {', '.join(f'{name} {count}' for name, count in shares.items())}."
    if question.sheet.added:
        said += f" New columns: {', '.join(question.sheet.added)}."
    if question.sheet.unassigned:
        said += f" Given to nobody: {listed(question.sheet.unassigned)}."
    return said


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _table(grids: Sequence[Grid], call: SheetRows, wanted: Sequence[str]) -> tuple[Grid, int]:
    """Returns the tab and the first row that has all the wanted headings. A title may come before it."""
    tabs = [
        grid for grid in grids if not (call.tab and grid.name) or _plain(grid.name) == _plain(call.tab or "")
    ]
    if not tabs:
        raise Refused(
            f"{call.file} has no tab {call.tab!r}. It has: {listed([each.name for each in grids])}."
        )
    headings, found = {*map(_plain, wanted)}, []
    for grid in tabs:
        fitting = (n for n, cells in sorted(grid.rows.items()) if headings <= {*map(_plain, cells)})
        if header := next(fitting, None):
            found.append((grid, header))
    found = [each for each in found if not each[0].hidden] or found
    if found[1:]:
        raise Refused(
            f"Several tabs have those headings: {listed([each.name for each, _ in found])}. Give tab."
        )
    if not found:
        rows = (cells for grid in tabs for cells in grid.rows.values())
        nearest = max(rows, key=lambda cells: len(headings & {*map(_plain, cells)}), default=[])
        raise Refused(
            f"No row of {call.file} has all the headings {', '.join(map(repr, wanted))}. "
            f"The nearest has: {listed([repr(one_line(cell, 80)) for cell in nearest if cell])}."
        )
    return found[0]


def _column(grid: Grid, header: int, name: str) -> int:
    first, *others = (at for at, cell in enumerate(grid.rows[header]) if _plain(cell) == _plain(name))
    if others:
        raise Refused(f"Several columns are headed {name!r}. Use another, or ask for one to be renamed.")
    return first


def _by_column(cells: Mapping[int, str], owners: Mapping[str, Person]) -> dict[int, Person]:
    known = {_plain(value): person for value, person in owners.items()}
    found = {n: known.get(_plain(cell)) or known.get(EVERY_OTHER_ROW) for n, cell in cells.items()}
    if unknown := dict.fromkeys(repr(one_line(cells[n], 80)) for n in cells if cells[n] and not found[n]):
        raise Refused(f'owners has nobody for {listed([*unknown])}. Add them, or "*" for all other rows.')
    return {n: person for n, person in found.items() if person}


def _by_range(names: Mapping[int, str], owners: Mapping[str, Person]) -> dict[int, Person]:
    numbers = {_plain(name): n for n, name in names.items() if name}
    owned: dict[int, Person] = {}
    for ranges, person in owners.items():
        for span in ranges.split(",") if ranges != EVERY_OTHER_ROW else ():
            ends = [numbers.get(_plain(end), 0) for end in span.split(RANGE, 1)]
            if not 0 < ends[0] <= ends[-1]:
                known = [*filter(None, names.values())] or ["none"]
                raise Refused(f"{span.strip()!r} is no range of rows. They run {known[0]}{RANGE}{known[-1]}.")
            for number in (n for n, name in names.items() if name and ends[0] <= n <= ends[-1]):
                if owned.setdefault(number, person) != person:
                    raise Refused(f"Row {names[number]} has two owners. Give it one.")
    if rest := owners.get(EVERY_OTHER_ROW):
        return {n: owned.get(n, rest) for n in names}
    return owned


def _text(grid: Grid, header: int, number: int, shown: Sequence[int]) -> str:
    if not shown[1:]:
        return grid.cell(number, shown[0])
    return "\n".join(f"{grid.cell(header, at)}: {cell}" for at in shown if (cell := grid.cell(number, at)))


def _cells(grid: Grid, number: int, fields: Sequence[FormField]) -> tuple[str, ...]:
    for field in fields:
        where = f"{field.label!r} in row {number}"
        if (number, field.column) in grid.formulas or (number, field.column) in grid.covered:
            raise Refused(f"{where} is a formula or a merged cell. Give the field a new column's label.")
        if len(grid.cell(number, field.column)) > MAX_VALUE:
            raise Refused(f"{where} has over {MAX_VALUE:,} characters. Give the field a new column's label.")
    return tuple(grid.cell(number, field.column) for field in fields)
