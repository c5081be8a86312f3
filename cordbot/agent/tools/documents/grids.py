"""Reads a spreadsheet as cells, for splitting its rows among people. It runs in the converting process."""

import csv
import io
import json
import zipfile
from typing import Any

from cordbot.agent.tools.documents import tables
from cordbot.agent.tools.documents.content import Unreadable
from cordbot.agent.tools.documents.decoding import decoded
from cordbot.tree.text import csv_records, numbered_records

# The filled-in copy is written inside a transaction, which must stay short.
MAX_BYTES = 10 * 2**20
TOO_LARGE = f"holds more than {MAX_BYTES // 2**20} MB, too much to hand back filled in. Send a part of it."


def read(data: bytes, suffix: str) -> str:
    """Returns a JSON array, with the fields of a `tree.sheet_rows.Grid` for each tab."""
    if data.startswith(b"PK\3\4"):
        from cordbot.agent.tools.documents import excel

        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                raise Unreadable(TOO_LARGE)
            if archive.testzip() is None and (tabs := excel.grids(data)):
                return json.dumps(tabs)
    elif len(data) > MAX_BYTES:
        raise Unreadable(TOO_LARGE)
    elif suffix in (*tables.SUFFIXES, ".txt") and (found := decoded(data)):
        return json.dumps([_csv(found.text, found.encoding)])
    raise Unreadable("is not a spreadsheet that Cord can fill in. Save it as .xlsx or CSV.")


def _csv(text: str, encoding: str) -> dict[str, Any]:
    separator = tables.separator_of(text)
    try:
        rows = numbered_records(csv_records(text, separator))
    except csv.Error as error:
        raise Unreadable(
            f"has a stray quote ({error}), so its cells are unclear. Save it as .xlsx."
        ) from None
    return {"name": "", "rows": rows, "encoding": encoding, "separator": separator}
