"""Hands a spreadsheet back with its confirmed rows filled in, in the command that ends their question.

A workbook is patched cell by cell, because loading and saving it with openpyxl drops its charts, some of its
drop-downs and the results of its formulas. The file was already parsed, in isolation, when it was split.
"""

import csv
import io
import re
import zipfile
from collections import defaultdict
from datetime import datetime
from pathlib import PurePath
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from cordbot.records import File, named_apart
from cordbot.store import files
from cordbot.tree import forms
from cordbot.tree.model import Question, Sheet
from cordbot.tree.text import SEPARATOR_HINT, csv_records, numbered_records
from cordbot.tree.tree import Tree

CONFIRMATION_HEADINGS = ("Confirmed by", "Confirmed on")
# A spreadsheet program runs a CSV cell that begins like this, including in full-width characters.
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# The new values by row and column, each with whether it is a number.
Cells = dict[int, dict[int, tuple[str, bool]]]


def hand_back(connection: Connection, tree: Tree) -> None:
    for node in tree.each({each.node: None for each in tree.changes.events if each.kind == "ended"}):
        question = node.question
        if not (question and question.sheet and any(row.confirmed_by for row in question.rows)):
            continue
        if node.files or (original := files.load(connection, tree.run.id, question.sheet.file)) is None:
            continue
        data, fill = original.data, _workbook if question.sheet.part else _csv
        # The copy also holds the workbook's other tabs that have been filled in, so the last one is whole.
        tabs = {
            each.sheet.part: (each.sheet, _cells(each, each.sheet, tree.run.timezone))
            for each in (*(other.question for other in tree.nodes.values() if other.files), question)
            if each and each.sheet and each.sheet.file == question.sheet.file
        }
        for sheet, cells in tabs.values():
            data = fill(data, sheet, cells)
        path = PurePath(original.name)
        filled = File(f"{path.stem} (filled in){path.suffix}", original.media_type, data)
        [filled] = named_apart([filled], tree.run.files)
        files.add(connection, tree.run.id, filled)
        tree.change_run(files=(*tree.run.files, filled.name))
        tree.change(node, files=(filled.name,))


def _cells(question: Question, sheet: Sheet, timezone: str) -> Cells:
    cells: Cells = defaultdict(dict)
    headings = {field.column: field.label for field in question.fields if field.label in sheet.added}
    headings |= dict(enumerate(CONFIRMATION_HEADINGS, start=sheet.width))
    cells[sheet.header] = {column: (text, False) for column, text in headings.items()}
    for row in question.rows:
        if row.confirmed_by:
            for field, value, was in zip(question.fields, row.values, row.cells, strict=True):
                # A cell that the form could not show is kept, unless its owner replaced it.
                if value != was and (value or forms.fits(field, was)):
                    cells[row.number][field.column] = value, field.type == "number" and bool(value)
            day = datetime.fromtimestamp(row.confirmed_at, ZoneInfo(timezone)).date().isoformat()
            cells[row.number] |= {sheet.width: (row.confirmed_by.name, False), sheet.width + 1: (day, False)}
    return cells


def _csv(data: bytes, sheet: Sheet, cells: Cells) -> bytes:
    text = data.decode(sheet.encoding, errors="replace")
    mark = "\ufeff" * text.startswith("\ufeff")
    text = text.removeprefix(mark)
    hint = found[0] if (found := SEPARATOR_HINT.match(text)) else ""
    records = list(csv_records(text, sheet.separator))
    for number, record in numbered_records(records).items():
        if number >= sheet.header:
            record += [""] * (sheet.width + len(CONFIRMATION_HEADINGS) - len(record))
        for column, (value, _) in cells.get(number, {}).items():
            is_formula = _FORMULA.match(value) and not forms.NUMBER.fullmatch(value)
            record[column] = f"'{value}" if is_formula else value
    out = io.StringIO()
    csv.writer(out, delimiter=sheet.separator, lineterminator="\r\n" if "\r" in text else "\n").writerows(
        records
    )
    try:
        return (mark + hint + out.getvalue()).encode(sheet.encoding)
    except UnicodeEncodeError:  # Excel takes a file for UTF-8 only if it begins with a byte order mark.
        return (hint + out.getvalue()).encode("utf-8-sig")


def _workbook(data: bytes, sheet: Sheet, cells: Cells) -> bytes:
    from lxml import etree  # type: ignore[import-untyped]

    out = io.BytesIO()
    # Every other command waits for this one, and packing tightly would take most of its time.
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for entry in old.infolist():
            content, name = old.read(entry), entry.filename.replace("\\", "/").lower()
            if name in (sheet.part.lower(), "xl/workbook.xml"):
                root = etree.fromstring(content, etree.XMLParser(resolve_entities=False))
                _fill_rows(root, cells)
                # Formulas that count or score the answers are out of date now.
                for settings in root.iterfind("{*}calcPr"):
                    settings.set("fullCalcOnLoad", "1")
                content = etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True)
            new.writestr(entry.filename, content)
    return out.getvalue()


def _fill_rows(root: Any, cells: Cells) -> None:
    from openpyxl.utils.cell import column_index_from_string, get_column_letter

    # Both are optional hints of where the cells end, and readers that trust them would miss new columns.
    for dimension in root.findall("{*}dimension"):
        root.remove(dimension)
    number = 0
    for row in root.iterfind("{*}sheetData/{*}row"):
        number = int(row.get("r", number + 1))
        if number not in cells:
            continue
        row.attrib.pop("spans", None)
        space, present, column = row.tag.removesuffix("row"), {}, -1
        for cell in row.findall("{*}c"):
            letters = cell.get("r", "").rstrip("0123456789")
            column = column_index_from_string(letters) - 1 if letters else column + 1
            present[column] = cell
        # A new heading is styled like the last one, since the header is the first row written to.
        style = present[column].get("s") if present and number == min(cells) else None
        for column, (value, is_number) in cells[number].items():
            cell = present.setdefault(column, row.makeelement(f"{space}c", {"s": style} if style else {}))
            _write(cell, space, value, is_number)
        for at, (column, cell) in enumerate(sorted(present.items())):
            cell.set("r", f"{get_column_letter(column + 1)}{number}")
            row.insert(at, cell)


def _write(cell: Any, space: str, value: str, is_number: bool) -> None:
    """Text is stored as an inline string, which no program reads as a formula."""
    from lxml import etree

    del cell[:]
    cell.attrib.pop("t", None)
    if is_number:
        etree.SubElement(cell, f"{space}v").text = value
    elif value:
        cell.set("t", "inlineStr")
        text = etree.SubElement(etree.SubElement(cell, f"{space}is"), f"{space}t")
        # XML cannot hold some characters, and Excel would read "_x0041_" as an escaped "A".
        legal = re.sub("[\x00-\x08\x0b-\x1f\ufffe\uffff]", "\ufffd", value)
        text.text = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", legal)
