"""CSV and Excel. Both come out as comma-separated rows, with each value as it was written."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import islice
from typing import Any

from cordbot.documents.content import MAX_CHARACTERS

SUFFIXES = (".csv", ".tsv")
SEPARATORS = "\t;,|"
SAMPLE_ROWS = 200


def separated(text: str) -> str:
    csv.field_size_limit(MAX_CHARACTERS)
    hint = re.match(r'"?sep=(.)"?\n', text)
    body = text[hint.end() :] if hint else text
    separator = hint[1] if hint else max(SEPARATORS, key=lambda each: _fit(body, each))
    if not (hint or _fit(body, separator)[0]):
        separator = ","
    try:
        return as_csv(_rows(body, separator))
    except csv.Error:  # With a stray quote any parse is a guess, so the model gets the text itself.
        return text


def excel(data: bytes) -> str:
    from openpyxl import load_workbook

    values, formulas = (load_workbook(io.BytesIO(data), read_only=True, data_only=d) for d in (True, False))
    sheets = []
    for sheet, source in zip(values.worksheets, formulas.worksheets, strict=True):
        for each in (sheet, source):
            each.reset_dimensions()  # Some programs declare a smaller range than they fill.
        if rows := as_csv(list(map(_cell, *pair)) for pair in zip(sheet.rows, source.rows, strict=True)):
            sheets.append(f"## Sheet: {sheet.title}{' (hidden)' * (sheet.sheet_state != 'visible')}\n{rows}")
    return "\n".join(sheets)


def as_csv(rows: Iterable[Sequence[str]]) -> str:
    """Without empty rows, or the empty cells that pad a row's end."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    for row in rows:
        if filled := [at for at, cell in enumerate(row) if cell.strip()]:
            writer.writerow(row[: filled[-1] + 1])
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


def _fit(text: str, separator: str) -> tuple[int, int]:
    """How many rows split into the same number of cells, and that number. A title row spoils nothing."""
    try:
        rows = (row for row in _rows(text, separator) if any(row))
        widths = Counter(map(len, islice(rows, SAMPLE_ROWS)))
    except csv.Error:
        return 0, 0
    count, width = max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
    return (count, width) if 2 * count >= widths[1] else (0, 0)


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
