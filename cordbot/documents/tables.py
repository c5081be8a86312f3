"""CSV and Excel. Both come out as comma-separated rows, with each value as it was written."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from itertools import islice
from typing import Any

from cordbot.documents.content import MAX_CHARACTERS

SUFFIXES = (".csv", ".tsv")
SEPARATORS = "\t;,|"
SAMPLE_ROWS = 200
NO_FIT = (0, 0)


def separated(text: str) -> str:
    csv.field_size_limit(MAX_CHARACTERS)
    if hint := re.match(r'"?sep=(.)"?\n', text):  # How a file tells Excel its separator.
        body, separator = text[hint.end() :], hint[1]
    else:
        body, separator = text, _separator(text)
    try:
        return as_csv(_rows(body, separator))
    except csv.Error:  # With a stray quote any parse is a guess, so the model gets the text itself.
        return text


def excel(data: bytes) -> str:
    from openpyxl import load_workbook

    written, calculated = (
        load_workbook(io.BytesIO(data), read_only=True, data_only=d) for d in (False, True)
    )
    sheets = []
    for sheet, results in zip(written.worksheets, calculated.worksheets, strict=True):
        if rows := as_csv(_sheet_rows(sheet, results)):
            hidden = "" if sheet.sheet_state == "visible" else " (hidden)"
            sheets.append(f"## Sheet: {sheet.title}{hidden}\n{rows}")
    return "\n".join(sheets)


def as_csv(rows: Iterable[list[str]]) -> str:
    """Without empty rows, or the empty cells that pad a row's end."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
        if row:
            writer.writerow(row)
    return out.getvalue()


def plain(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's own precision.
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)


def _separator(text: str) -> str:
    fits = {each: _fit(text, each) for each in SEPARATORS}
    best = max(fits, key=lambda each: fits[each])
    return best if fits[best] != NO_FIT else ","


def _fit(text: str, separator: str) -> tuple[int, int]:
    """How many rows split into the same number of cells, and that number. A title row spoils nothing."""
    try:
        rows = (row for row in _rows(text, separator) if any(row))
        widths = Counter(map(len, islice(rows, SAMPLE_ROWS)))
    except csv.Error:
        return NO_FIT
    count, width = max(((count, width) for width, count in widths.items() if width > 1), default=NO_FIT)
    return (count, width) if 2 * count >= widths[1] else NO_FIT


def _sheet_rows(sheet: Any, results: Any) -> Iterator[list[str]]:
    """openpyxl gives formulas or their results, so the sheet is parsed twice, as far as its last formula."""
    for each in (sheet, results):
        each.reset_dimensions()  # Some programs declare a smaller range than they fill.
    calculated = enumerate(results.rows)
    for number, written in enumerate(sheet.rows):
        shown = written
        if any(cell.data_type == "f" for cell in written):
            shown = next(row for at, row in calculated if at == number)
        yield [_cell(cell, source) for cell, source in zip(shown, written, strict=True)]


def _cell(cell: Any, source: Any) -> str:
    """The value, with as much of its format as changes its meaning."""
    value = cell.value
    if value is None and source.data_type == "f" and cell.data_type != "str":
        return f"{getattr(source.value, 'text', source.value)} (not calculated)"
    if type(value) not in (int, float):
        return plain(value)
    shape = (cell.number_format or "").partition(";")[0]
    if re.fullmatch("00+", shape) and isinstance(value, int):
        return str(value).zfill(len(shape))
    if re.search(r"[0#] ?%", shape):
        return f"{plain(value * 100.0)}%"
    currency = re.search(r"\[\$([^-\]]+)|(?<!\[)([$€£¥₹])", shape)
    return plain(value) + (f" {currency[1] or currency[2]}" if currency else "")
