"""Converts Word files to Markdown. What Word shows by colour or in the margin goes in square brackets."""

import re
from collections.abc import Iterator
from itertools import groupby

from cordbot.agent.tools.documents import mail, web
from cordbot.agent.tools.documents.decoding import decoded
from cordbot.agent.tools.documents.ooxml import Element, Package, attribute, is_true, name_of, setting
from cordbot.agent.tools.documents.word_numbering import Numbering

CHANGES = {"ins": "inserted", "del": "deleted", "moveFrom": "moved away", "moveTo": "moved here"}
CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
NOTES = {"footnoteReference": "footnote", "endnoteReference": "endnote", "commentReference": "comment"}
# These marks are written around text that has each look.
LOOKS = {
    "superscript": "^{}",
    "subscript": "_{}",
    "i": "*{}*",
    "b": "**{}**",
    "strike": "~~{}~~",
    "dstrike": "~~{}~~",
    "vanish": "[hidden text: {}]",
}
SCRIPTS = {"sup": "^", "sub": "_", "den": "/", "lim": "_"}
PICTURES = {"blip": "picture", "imagedata": "picture", "chart": "chart", "OLEObject": "embedded file"}
UNSEEN = {"pPr", "rPr", "sdtPr", "sectPr", "Fallback", "rt"}


def read(data: bytes) -> str:
    return _Document(Package(data)).text()


class _Document:
    def __init__(self, package: Package) -> None:
        self._package, self._main = package, package.main
        self._relations = package.relations(self._main)
        self._numbering = Numbering(package, self._main)
        styles = package.elements(self._main, "styles", "style")
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self._notes: dict[tuple[str, str], int] = {}
        self._note_counts = dict.fromkeys(NOTES.values(), 0)

    def text(self) -> str:
        body = self._blocks(self._package.xml(self._main))
        headers, footers = self._margins("header"), self._margins("footer")
        notes = [note for kind in NOTES.values() for note in self._note_texts(kind)]
        return "\n\n".join(filter(None, [*headers, body, *footers, *notes]))

    def _parts(self, kind: str) -> Iterator[Element]:
        for part in self._package.related(self._main, kind):
            self._relations = self._package.relations(part)
            yield self._package.xml(part)

    def _margins(self, kind: str) -> list[str]:
        texts = dict.fromkeys(map(self._blocks, self._parts(kind)))
        return [f"[page {kind}: {text}]" for text in texts if text]

    def _note_texts(self, kind: str) -> list[str]:
        texts = {}
        for note in (note for root in self._parts(f"{kind}s") for note in root):
            key = kind, attribute(note, "id")
            if key in self._notes or kind == "comment":
                number, author = self._number(*key), attribute(note, "author")
                texts[number] = f"[{kind} {number}{author and f', by {author}'}]: {self._blocks(note)}"
        return [texts[number] for number in sorted(texts)]

    def _number(self, kind: str, key: str) -> int:
        if (kind, key) not in self._notes:
            self._note_counts[kind] += 1
            self._notes[kind, key] = self._note_counts[kind]
        return self._notes[kind, key]

    def _blocks(self, parent: Element, between: str = "\n\n") -> str:
        texts = []
        for child in parent:
            match name_of(child):
                case "p":
                    texts.append(self._paragraph(child))
                case "tbl":
                    texts.append(self._table(child))
                case "altChunk":
                    texts.append(self._imported(self._target(child)))
                case name if name in CHANGES:
                    texts.append(_changed(child, self._blocks(child, between)))
                case name if name not in UNSEEN and not name.endswith("Pr"):
                    texts.append(self._blocks(child, between))
        return between.join(text for text in texts if text.strip())

    def _paragraph(self, paragraph: Element) -> str:
        own = paragraph.find("{*}pPr")
        text = self._inline(paragraph).strip()
        if own is None:
            return text
        styles = self._lineage(setting(own, "pStyle"))
        inherited = [own, *(style.find("{*}pPr") for style in styles)]
        lists = [each.find("{*}numPr") for each in inherited if each is not None]
        key, depth = (
            next(filter(None, (setting(each, name) for each in lists)), "0") for name in ("numId", "ilvl")
        )
        # A clause that a tracked change removes gives its number to the next.
        is_gone = any(own.find(f"{{*}}rPr/{{*}}{name}") is not None for name in ("del", "moveFrom"))
        label = "" if is_gone else self._numbering.next_label(key, int(depth))
        # Word stores its own styles' names in English, whatever language it shows them in.
        names = (re.fullmatch(r"title|heading (\d)", setting(style, "name").lower()) for style in styles)
        heading = next(filter(None, names), None)
        return ("#" * int(heading[1] or 1) + " " if heading and text else "") + label + text

    def _lineage(self, key: str) -> list[Element]:
        styles: dict[str, Element] = {}
        while key in self._styles and key not in styles:
            styles[key] = self._styles[key]
            key = setting(styles[key], "basedOn")
        return list(styles.values())

    def _inline(self, parent: Element) -> str:
        """Word splits text into runs at will, so neighbours of one look are joined before they are marked."""
        pieces = ((self._looks(child), text) for child in parent if (text := self._piece(child)))
        texts = []
        for looks, group in groupby(pieces, key=lambda piece: piece[0]):
            text = "".join(text for _, text in group)
            if looks and (core := text.strip()):
                marked = _grouped(core) if looks[0].endswith("script") else core
                for look in looks:
                    marked = LOOKS[look].format(marked)
                text = text.replace(core, marked, 1)
            texts.append(text)
        return "".join(texts)

    def _looks(self, run: Element) -> list[str]:
        if not len(run) or name_of(own := run[0]) != "rPr":
            return []
        if any(name_of(child) in NOTES or name_of(child).endswith("Ref") for child in run):
            return []
        layers = [style.find("{*}rPr") for style in self._lineage(setting(own, "rStyle"))[::-1]]
        values = {
            name_of(each): attribute(each, "val", "1")
            for layer in (*layers, own)
            if layer is not None
            for each in layer
        }
        return [look for look in LOOKS if is_true(values.get(look)) or values.get("vertAlign") == look]

    def _piece(self, element: Element) -> str:
        match name := name_of(element):
            case "t" | "delText":
                return element.text or ""
            case "r":
                return "".join(map(self._piece, element))
            case _ if name in UNSEEN:
                return ""
            case _ if name in CHARACTERS:
                return CHARACTERS[name]
            case _ if name in CHANGES:
                return _changed(element, self._inline(element))
            case _ if name in NOTES:
                return f"[{NOTES[name]} {self._number(NOTES[name], attribute(element, 'id'))}]"
            case "hyperlink" if target := self._target(element):
                anchor = attribute(element, "anchor")
                return f"[{self._inline(element)}]({target}{anchor and f'#{anchor}'})"
            case "instrText" if link := re.match(r'\s*HYPERLINK\s+"([^"]+)"', element.text or ""):
                return f"<{link[1]}> "
            case "sym":
                return _symbol(attribute(element, "font"), int(attribute(element, "char", "0"), 16))
            case "checkBox":
                checked = element.find("{*}checked")
                state = setting(element, "default") if checked is None else attribute(checked, "val", "1")
                return "☒" if is_true(state) else "☐"
            case "ddList" if entries := element.findall("{*}listEntry"):
                return attribute(entries[int(setting(element, "result", "0"))], "val")
            case "sdt" if element.find("{*}sdtPr/{*}showingPlcHdr") is not None:
                return f"[not filled in: {self._inline(element)}]"
            case "txbxContent":
                return f"[text box: {self._blocks(element, ' ')}]"
            case "textpath" if words := attribute(element, "string"):
                return f"[watermark or WordArt: {words}]"
            case "relIds" if target := self._target(element, "dm"):
                labels = (each.text for each in self._package.xml(target).iter("{*}t") if each.text)
                return f"[diagram, with only its words shown: {'; '.join(labels)}]"
            case _ if name in PICTURES:
                about = element.xpath("ancestor::*/*[local-name()='docPr']/@descr")
                return f"[{PICTURES[name]}, not shown: {about[-1] if about else 'no description'}]"
            case "oMath":
                return f"[equation: {self._inline(element)}]"
            case _ if name in SCRIPTS:
                text = self._inline(element)
                return text and SCRIPTS[name] + _grouped(text)
            case "num":
                return _grouped(self._inline(element))
            case "rad":
                degree = "".join(map(self._inline, element.iterfind("{*}deg")))
                return f"{degree and f'[{degree}]'}√({self._inline(element.find('{*}e'))})"
            case "d" | "mr":
                shape = element.find("{*}dPr")
                terms = ", ".join(map(self._inline, element.iterfind("{*}e")))
                return setting(shape, "begChr", "(") + terms + setting(shape, "endChr", ")")
            case "nary":
                limits = "".join(self._piece(each) for each in element if name_of(each) in SCRIPTS)
                sign = setting(element.find("{*}naryPr"), "chr", "∫")
                return f"{sign}{limits} {self._inline(element.find('{*}e'))}"
        return self._inline(element) if len(element) else ""

    def _table(self, table: Element) -> str:
        rows: list[list[str]] = []
        for row in _within(table, "tr"):
            shape = row.find("{*}trPr")
            cells = [""] * web.span(setting(shape, "gridBefore"), least=0)
            for cell in _within(row, "tc"):
                own, text = cell.find("{*}tcPr"), self._blocks(cell, "\n")
                merge = None if own is None else own.find("{*}vMerge")
                if merge is not None and attribute(merge, "val") != "restart" and not text:
                    text = web.MERGED_UP
                cells += [text, *[web.MERGED_LEFT] * (web.span(setting(own, "gridSpan")) - 1)]
            for change in () if shape is None or not cells else shape.iterchildren("{*}ins", "{*}del"):
                cells[0] = f"[row {CHANGES[name_of(change)]} by {attribute(change, 'author')}] {cells[0]}"
            rows.append([text.replace("|", r"\|").replace("\n", "<br>") for text in cells])
        if rows:
            rows[0] += [""] * (max(map(len, rows)) - len(rows[0]))
            rows.insert(1, ["---"] * len(rows[0]))
        return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)

    def _imported(self, part: str) -> str:
        """Web apps export a document as a page that Word converts when it opens the file."""
        data, suffix = self._package.open(part).read(), part.rpartition(".")[2].lower()
        if suffix in ("mht", "mhtml"):
            return mail.body(mail.parsed(data))
        if suffix in ("htm", "html", "xhtml") and (found := decoded(data)):
            return web.markdown(web.visible(found.text))
        return f"[imported .{suffix} content, not shown: saving the file again in Word makes it readable]"

    def _target(self, element: Element, key: str = "id") -> str:
        relation = self._relations.get(attribute(element, key))
        return relation.target if relation else ""


def _within(parent: Element, name: str) -> Iterator[Element]:
    """Yields a table's rows or a row's cells, which content controls may wrap."""
    for child in parent:
        yield from [child] if name_of(child) == name else _within(child, name)


def _changed(change: Element, text: str) -> str:
    return text and f"[{CHANGES[name_of(change)]} by {attribute(change, 'author', 'someone')}: {text}]"


def _grouped(text: str) -> str:
    return text if text.isalnum() else f"({text})"


def _symbol(font: str, code: int) -> str:
    from mammoth.docx.dingbats import dingbats  # type: ignore[import-untyped]

    known = dingbats.get((font, code & 0xFF))
    return chr(known) if known else f"[symbol {code:X} of the font {font}]"
