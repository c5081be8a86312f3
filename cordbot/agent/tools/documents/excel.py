"""Converts Excel files to comma-separated rows, under their column letters and after their row numbers.

openpyxl's streaming reader leaves out all but values, and its full one needs many times the memory.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from openpyxl.formula.translate import Translator
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.cell import column_index_from_string, coordinate_to_tuple, get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from cordbot.agent.tools.documents.excel_formats import formatter
from cordbot.agent.tools.documents.ooxml import Element, Package, attribute, is_true, name_of
from cordbot.agent.tools.documents.tables import as_csv, plain

# Excel takes these formats from the reader's region: East Asian dates, and the local currency.
REGIONAL_FORMATS = {
    **dict.fromkeys((*range(27, 37), *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys((5, 6, 7, 8, 42, 44), '0" (local currency)"'),
}
DRAWN = {"pic": "picture", "graphicFrame": "chart or diagram"}
ESCAPED = re.compile(r"_x(00[0-9A-Fa-f]{2})_")


def read(data: bytes) -> str:
    return _Workbook(Package(data)).text()


def grids(data: bytes) -> list[dict[str, object]]:
    """Returns each tab's bare cells, with no remarks among them. It is empty for any other Office file."""
    package = Package(data)
    if not package.related(package.main, "worksheet"):
        return []
    book = _Workbook(package)
    return [
        {"name": name, "part": part, "hidden": hidden} | _Cells(book, part).grid()
        for name, part, hidden in book.tabs()
    ]


class _Workbook:
    def __init__(self, package: Package) -> None:
        self.package, self._main = package, package.main
        self._root = package.xml(self._main)
        self.strings = [
            _string(each)
            for part in package.related(self._main, "sharedStrings")
            for each in package.stream(part, "si")
        ]
        people = package.elements(self._main, "person", "person")
        self.people = {each.get("id"): each.get("displayName") for each in people}
        # A program that cannot calculate stores 0 for each formula, and asks Excel to do it.
        self.has_placeholders = is_true(attribute(self._root.find("{*}calcPr"), "fullCalcOnLoad"))
        is_1904 = is_true(attribute(self._root.find("{*}workbookPr"), "date1904"))
        self.formats = {}
        for styles in map(package.xml, package.related(self._main, "styles")):
            own = styles.iterfind("{*}numFmts/{*}numFmt")
            codes = BUILTIN_FORMATS | REGIONAL_FORMATS
            codes |= {int(each.get("numFmtId")): each.get("formatCode", "") for each in own}
            for at, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                if number := int(style.get("numFmtId", 0)):
                    code = codes.get(number, "General")
                    self.formats[str(at)] = formatter(code, MAC_EPOCH if is_1904 else WINDOWS_EPOCH)

    def tabs(self) -> Iterator[tuple[str, str, bool]]:
        """Yields each tab's name, its part of the archive, and whether it is hidden."""
        relations = self.package.relations(self._main)
        for sheet in self._root.iterfind("{*}sheets/{*}sheet"):
            if relation := relations.get(attribute(sheet, "id")):
                yield sheet.get("name"), relation.target, sheet.get("state", "visible") != "visible"

    def text(self) -> str:
        texts = [
            f"## Sheet: {name}{' (hidden)' * hidden}\n{text}"
            for name, part, hidden in self.tabs()
            if (text := _Sheet(self, part).text())
        ]
        if texts and attribute(self._root.find("{*}calcPr"), "calcMode") == "manual":
            texts.insert(0, "[Calculation is set to manual, so the results of formulas may be out of date.]")
        return "\n".join(texts)


class _Sheet:
    def __init__(self, book: _Workbook, part: str) -> None:
        self._book, self._package, self._part = book, book.package, part
        self._rows: defaultdict[int, list[str]] = defaultdict(list)
        self._hidden_rows: set[int] = set()
        self._hidden_columns: list[range] = []
        self._shared_formulas: dict[str, Translator] = {}
        self._remarks: list[str] = []

    def text(self) -> str:
        self._read()
        self._add_comments()
        remarks = "".join(f"[{remark}]\n" for remark in (*self._remarks, *self._drawings()))
        if not self._rows:
            return remarks
        letters = [
            get_column_letter(at) + " (hidden)" * any(at in span for span in self._hidden_columns)
            for at in range(1, max(map(len, self._rows.values())) + 1)
        ]
        rows = (
            [f"{number} (hidden)" if number in self._hidden_rows else str(number), *self._rows[number]]
            for number in sorted(self._rows)
        )
        return remarks + as_csv(chain([["Row", *letters]], rows))

    def _read(self) -> None:
        relations, number = self._package.relations(self._part), 0
        names = "row", "col", "mergeCell", "hyperlink", "dataValidation", "oddHeader", "oddFooter"
        for element in self._package.stream(self._part, *names):
            match name := name_of(element):
                case "row" if name_of(element.getparent()) == "sheetData":
                    number = int(element.get("r", number + 1))
                    self._read_row(number, element)
                case "col" if is_true(element.get("hidden")):
                    self._hidden_columns.append(range(int(element.get("min")), int(element.get("max")) + 1))
                case "mergeCell":
                    self._mark(element.get("ref"), f"merged {element.get('ref')}")
                case "hyperlink":
                    relation = relations.get(attribute(element, "id"))
                    target = "#".join(filter(None, (relation and relation.target, element.get("location"))))
                    self._mark(element.get("ref"), f"link: {target}")
                case "dataValidation" if element.get("type") == "list":
                    cells = element.get("sqref") or element.findtext("{*}sqref")
                    choices = "".join(t for each in element.iterfind("{*}formula1") for t in each.itertext())
                    self._remarks.append(f"drop-down in {cells}: {choices}")
                case "oddHeader" | "oddFooter":
                    if words := re.sub(r'&("[^"]*"|K\w{6}|\d+|[A-Z])', " ", element.text or "").strip():
                        self._remarks.append(f"page {name[3:].lower()}: {words}")

    def _read_row(self, number: int, row: Element) -> None:
        cells: list[str] = []
        column, space = 0, row.tag.removesuffix("row")
        for cell in row:
            address = cell.get("r")
            column = column_index_from_string(address.rstrip("0123456789")) if address else column + 1
            if len(cell) and (text := self._value(cell, space)):
                if column > len(cells) + 1:
                    cells += [""] * (column - 1 - len(cells))
                cells[column - 1 : column] = [text]
        if cells:
            self._rows[number] = cells
        if is_true(row.get("hidden")):
            self._hidden_rows.add(number)

    def _value(self, cell: Element, space: str) -> str:
        kind, stored, formula = cell.get("t", "n"), "", None
        for child in cell:
            match child.tag.removeprefix(space):
                case "v":
                    stored = child.text or ""
                case "f":
                    formula = child
                case "is":
                    return _string(child)
        if formula is not None:
            is_missing = (not stored and kind != "str") or (stored == "0" and self._book.has_placeholders)
            if formula.get("t") == "shared" and formula.text:
                self._shared_formulas[formula.get("si")] = Translator(f"={formula.text}", cell.get("r", "A1"))
            if is_missing:
                shared = None if formula.text else self._shared_formulas.get(formula.get("si"))
                text = shared.translate_formula(cell.get("r")) if shared else f"={formula.text or ''}"
                return f"{text} (not calculated)"
        if not stored:
            return ""
        if kind == "n":
            return self._book.formats.get(cell.get("s"), plain)(float(stored))
        if kind == "s":
            return self._book.strings[int(stored)]
        if kind == "e" and cell.get("vm"):
            return "[picture or linked data, not shown]"
        return plain(is_true(stored)) if kind == "b" else stored

    def _add_comments(self) -> None:
        threaded = self._package.elements(self._part, "threadedComment", "threadedComment")
        for each in threaded:
            author = self._book.people.get(each.get("personId"), "someone")
            resolved = "resolved " * is_true(each.get("done"))
            self._mark(each.get("ref"), f"{resolved}comment by {author}: {each.findtext('{*}text')}")
        # Excel repeats each thread as a note, for its older versions.
        repeated = {each.get("ref") for each in threaded}
        for root in map(self._package.xml, self._package.related(self._part, "comments")):
            authors = {str(at): each.text for at, each in enumerate(root.iter("{*}author"))}
            for each in root.iter("{*}comment"):
                if each.get("ref") not in repeated:
                    author, text = authors.get(each.get("authorId")), _string(each.find("{*}text"))
                    self._mark(each.get("ref"), f"comment by {author or 'someone'}: {text}")

    def _drawings(self) -> Iterator[str]:
        for root in map(self._package.xml, self._package.related(self._part, "drawing")):
            for shape in root.iter("{*}sp", "{*}pic", "{*}graphicFrame"):
                if kind := DRAWN.get(name_of(shape)):
                    about = shape.find(".//{*}cNvPr")
                    yield f"{kind}, not shown: {attribute(about, 'descr') or attribute(about, 'name')}"
                elif words := " ".join(map(_string, shape.iter("{*}p"))).strip():
                    yield f"text box: {words}"

    def _mark(self, cells: str, remark: str) -> None:
        """Writes the remark in the first of the cells."""
        number, column = coordinate_to_tuple(cells.partition(":")[0])
        row = self._rows[number]
        row += [""] * (column - len(row))
        row[column - 1] = f"{row[column - 1]} [{remark}]".lstrip()


class _Cells(_Sheet):
    def grid(self) -> dict[str, object]:
        formulas: list[tuple[int, int]] = []
        covered: list[tuple[int, int]] = []
        number = 0
        for element in self._package.stream(self._part, "row", "mergeCell"):
            if name_of(element) == "mergeCell":
                covered.extend(self._spread(element.get("ref")))
            elif name_of(element.getparent()) == "sheetData":
                number = int(element.get("r", number + 1))
                self._read_row(number, element)
                for cell in element.iterfind("{*}c/{*}f/.."):
                    column = (
                        coordinate_to_tuple(cell.get("r"))[1] - 1 if cell.get("r") else element.index(cell)
                    )
                    formulas.append((number, column))
        return {"rows": self._rows, "formulas": formulas, "covered": covered}

    def _spread(self, merged: str) -> Iterator[tuple[int, int]]:
        """Repeats a merged cell's value in each of its rows, and yields the cells that it covers."""
        first, _, last = merged.partition(":")
        (top, left), (bottom, right) = coordinate_to_tuple(first), coordinate_to_tuple(last or first)
        value = self._rows.get(top, [])[left - 1 : left]
        for number in filter(self._rows.__contains__, range(top, bottom + 1)):
            if value:
                self._rows[number] += [""] * (left - len(self._rows[number]))
                self._rows[number][left - 1] = value[0]
            yield from ((number, at) for at in range(left - 1 + (number == top), right))


def _string(element: Element) -> str:
    """Leaves out the phonetic guide that Japanese Excel stores beside what was typed."""
    texts = (each.text or "" for each in element.iter("{*}t") if not each.getparent().tag.endswith("rPh"))
    text = "".join(texts)
    return ESCAPED.sub(lambda match: chr(int(match[1], 16)).strip("\r"), text) if "_x" in text else text
