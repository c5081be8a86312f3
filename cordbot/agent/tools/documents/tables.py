"""Turns CSV, and any other table, into comma-separated rows, with each value as it was written."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, time
from itertools import islice

from cordbot.agent.tools.documents.content import MAX_CHARACTERS
from cordbot.tree.text import SEPARATOR_HINT, csv_records

SUFFIXES = (".csv", ".tsv")
SEPARATORS = "\t;,|"
SAMPLE_ROWS = 200
NO_FIT = (0, 0)


def read_csv(text: str) -> str:
    csv.field_size_limit(MAX_CHARACTERS)
    try:
        return as_csv(csv_records(text, separator_of(text)))
    except csv.Error:  # With a stray quote any parse is a guess, so the model gets the text itself.
        return text


def as_csv(rows: Iterable[list[str]]) -> str:
    """Leaves out empty rows, and the empty cells that pad a row's end."""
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
        return f"{value:.15g}"  # This is Excel's own precision.
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)


def separator_of(text: str) -> str:
    if hint := SEPARATOR_HINT.match(text):
        return hint[1]
    fits = {each: _fit(text, each) for each in SEPARATORS}
    best = max(fits, key=lambda each: fits[each])
    return best if fits[best] != NO_FIT else ","


def _fit(text: str, separator: str) -> tuple[int, int]:
    """Returns how many rows split into the commonest number of cells, and that number."""
    try:
        rows = (row for row in csv_records(text, separator) if any(row))
        widths = Counter(map(len, islice(rows, SAMPLE_ROWS)))
    except csv.Error:
        return NO_FIT
    count, width = max(((count, width) for width, count in widths.items() if width > 1), default=NO_FIT)
    return (count, width) if 2 * count >= widths[1] else NO_FIT
