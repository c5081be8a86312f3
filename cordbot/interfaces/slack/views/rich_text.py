"""Defines the parts of Slack's rich text and tables, cuts them to size, and turns them into blocks."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Literal, TypeGuard

from rich.cells import cell_len, set_cell_size

from cordbot.interfaces.slack.views.splitting import stretches
from cordbot.interfaces.slack.views.text import PLACEHOLDER, URL, escape
from cordbot.tree.model import FORMER_MEMBER

Block = dict[str, Any]
# A span is text, a link or a mention. Cached ones are shared, so none is changed in place.
Span = dict[str, Any]

MAX_INDENT = 8
MAX_ROWS = 100
MAX_COLUMNS = 20
MAX_URL = 3_000
# This limit holds over all the tables of a message.
MAX_TABLE_TEXT = 10_000
# A window on a phone holds this many monospaced characters without wrapping.
MAX_ALIGNED_WIDTH = 42
# Slack cuts off what a column cannot hold unless it wraps. Dates and amounts read better unbroken.
MAX_UNWRAPPED = 12
# A paragraph, a cell or a span costs this much beside its text, so that a size also bounds the JSON.
OVERHEAD = 3


@dataclass(frozen=True)
class Paragraph:
    spans: Sequence[Span]
    kind: Literal["text", "item", "code"] = "text"
    quoted: bool = False
    indent: int = 0
    # An item without a number has a bullet.
    number: int | None = None


# A block here is a table, whose first row holds its headings.
Part = Paragraph | Block


def text(words: str, *styles: str) -> Span:
    return styled({"type": "text", "text": words}, *styles)


def styled(span: Span, *styles: str) -> Span:
    return span | {"style": span.get("style", {}) | dict.fromkeys(styles, True)} if styles else span


def mention(user_id: str) -> Span:
    """The id that stands for a forgotten person is not one of Slack's, which are alphanumeric."""
    return {"type": "user", "user_id": user_id} if user_id.isalnum() else text(FORMER_MEMBER)


def words_of(spans: Iterable[Span]) -> str:
    return "".join(span.get("text") or span.get("url", "") for span in spans)


def notification(spans: Iterable[Span]) -> str:
    """Returns the parts as the mrkdwn of a message's `text`."""
    return "".join(
        f"<@{span['user_id']}>" if span["type"] == "user" else escape(span["text"], "hidden")
        for span in spans
    )


def tables(rows: Sequence[Sequence[Sequence[Span]]], alignments: Sequence[str]) -> list[Part]:
    """Returns as many tables as these rows need, each under the first row as its headings."""
    head, *body = rows
    headings = [_cell([styled(span, "bold") for span in spans]) for spans in head]
    cells = [[_cell(spans) for spans in row] for row in body]
    widths = (max(len(words_of(cell)) for cell in column) for column in zip(*rows, strict=True))
    settings = [
        {"align": alignment, "is_wrapped": width > MAX_UNWRAPPED}
        for alignment, width in zip(alignments, widths, strict=True)
    ]
    whole = {"type": "table", "column_settings": settings, "rows": [headings, *cells]}
    if len(head) > MAX_COLUMNS:
        return [*_flattened(whole)]
    starts = range(0, max(len(cells), 1), MAX_ROWS - 1)
    return [whole | {"rows": [headings, *cells[at : at + MAX_ROWS - 1]]} for at in starts]


def _cell(spans: Sequence[Span]) -> Block:
    if any("style" in span or "url" in span for span in spans):
        return {"type": "rich_text", "elements": [_element("section", spans)]}
    return {"type": "raw_text", "text": words_of(spans) or " "}  # Slack refuses an empty cell.


def _spans(cell: Block) -> list[Span]:
    return [text(cell["text"])] if cell["type"] == "raw_text" else cell["elements"][0]["elements"]


def _flattened(table: Block) -> list[Paragraph]:
    """Stands in for a table, with aligned columns if they are narrow, or else an item for each row."""
    rows = [[_spans(cell) for cell in row] for row in table["rows"]]
    words = [[words_of(cell).strip() for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*words, strict=True)]
    is_narrow = sum(widths) + 2 * (len(widths) - 1) <= MAX_ALIGNED_WIDTH
    spans = (span for row in rows for cell in row for span in cell)
    if is_narrow and not any("url" in span or "\n" in span["text"] for span in spans):
        ruled = [words[0], ["-" * width for width in widths], *words[1:]]
        lines = ("  ".join(map(set_cell_size, row, widths)).rstrip() for row in ruled)
        return [Paragraph([text("\n".join(lines))], "code")]
    labels = [f"{heading}: " if heading else "" for heading in words[0]]
    repeated = (len(rows) - 1) * sum(map(len, labels))
    has_links = any("url" in span for cell in rows[0] for span in cell)
    if has_links or not 0 < repeated <= 4 * size(table):
        return [
            Paragraph([span for cell in row for span in (text(" | "), *cell)][1:], "item") for row in rows
        ]
    return [Paragraph(_record(labels, row), "item") for row in rows[1:]]


def _record(labels: Sequence[str], row: Sequence[Sequence[Span]]) -> list[Span]:
    spans = [styled(span, "bold") for span in (text(labels[0]), *row[0])]
    for label, cell in zip(labels[1:], row[1:], strict=True):
        spans += [text(f"\n{label}"), *cell]
    return spans


def flat(parts: Iterable[Part]) -> list[Part]:
    return [each for part in parts for each in ([part] if isinstance(part, Paragraph) else _flattened(part))]


def without_tables(blocks: Iterable[Block]) -> list[Block]:
    return [
        each
        for block in blocks
        for each in (drawn(_flattened(block)) if block["type"] == "table" else [block])
    ]


def size(part: Part) -> int:
    if isinstance(part, Paragraph):
        return OVERHEAD + sum(map(_span_size, part.spans))
    return sum(map(_row_size, part["rows"]))


def _row_size(row: Sequence[Block]) -> int:
    return sum(_span_size(span) for cell in row for span in _spans(cell))


def _span_size(span: Span) -> int:
    return OVERHEAD + len(span.get("text", "")) + len(span.get("url", ""))


def portions(parts: Iterable[Part], most: int, max_tables: int) -> Iterator[tuple[list[Part], bool]]:
    """Yields the parts in consecutive batches of at most that size, each with whether another follows.

    No link is ever cut, so only the first lot may be taken unless `most` holds the longest.
    """
    waiting = deque(parts)
    while waiting:
        lot: list[Part] = []
        room, tables_left = most, max_tables
        while waiting:
            part = waiting[0]
            is_table = not isinstance(part, Paragraph)
            if is_table and not tables_left:
                break
            if (needed := size(part)) <= room:
                lot.append(waiting.popleft())
                room, tables_left = room - needed, tables_left - is_table
                continue
            if lot and room < most / 2:
                break
            head, rest = _cut(part, room) if isinstance(part, Paragraph) else _cut_table(part, room)
            waiting.popleft()
            waiting.extendleft(reversed(rest))
            if head:
                lot.append(head)
                break
        yield lot, bool(waiting)


def _cut_table(table: Block, room: int) -> tuple[Part | None, Sequence[Part]]:
    rows, count = table["rows"], 0
    while (room := room - _row_size(rows[count])) >= 0:
        count += 1
    if count < 2:
        return None, _flattened(table)
    return table | {"rows": rows[:count]}, [table | {"rows": [rows[0], *rows[count:]]}]


def _cut(paragraph: Paragraph, room: int) -> tuple[Part, Sequence[Part]]:
    spans, count = paragraph.spans, 0
    room -= OVERHEAD
    while (needed := _span_size(spans[count])) <= room:
        room, count = room - needed, count + 1
    head, (span, *rest) = list(spans[:count]), spans[count:]
    words = span.get("text", "")
    if "url" in span or (len(words) <= MAX_URL and URL.fullmatch(words)):
        head, rest = head or [text(PLACEHOLDER)], [span, *rest]
    else:
        first = next(stretches(words, max(room - OVERHEAD, 1)))
        if head and room < 40:
            first = ""  # A few letters are not worth a broken word.
        head.append(span | {"text": first.rstrip("\n" if paragraph.kind == "code" else None)})
        rest.insert(0, span | {"text": words[len(first) :]})
    kind = "text" if paragraph.kind == "item" else paragraph.kind
    return replace(paragraph, spans=head), [replace(paragraph, spans=rest, kind=kind)]


def drawn(parts: Sequence[Part], lead: Sequence[Span] = ()) -> list[Block]:
    """`lead` opens the first paragraph, or stands above whatever else comes first."""
    if lead and parts and is_prose(first := parts[0]):
        parts = [Paragraph([*lead, text(" "), *first.spans]), *parts[1:]]
    elif lead:
        parts = [Paragraph(lead), *parts]
    blocks: list[Block] = []
    for is_table, alike in groupby(parts, lambda part: isinstance(part, dict)):
        if is_table:
            blocks += [dict(part) for part in alike if isinstance(part, dict)]
        else:
            paragraphs = [part for part in alike if isinstance(part, Paragraph)]
            blocks.append({"type": "rich_text", "elements": _elements(paragraphs)})
    return blocks


def is_prose(part: Part) -> TypeGuard[Paragraph]:
    return isinstance(part, Paragraph) and part.kind == "text" and not part.quoted


def _elements(paragraphs: Sequence[Paragraph]) -> list[Block]:
    elements: list[Block] = []
    for _, group in groupby(enumerate(paragraphs), lambda numbered: _grouping(*numbered)):
        alike = [paragraph for _, paragraph in group]
        first = alike[0]
        border = {"border": 1} if first.quoted else {}
        if first.kind == "code":
            elements.append(_element("preformatted", first.spans) | border)
        elif first.kind == "item":
            style = {"style": "bullet" if first.number is None else "ordered", "indent": first.indent}
            offset = {"offset": first.number - 1} if first.number and first.number > 1 else {}
            items = [_element("section", each.spans) for each in alike]
            elements.append({"type": "rich_text_list", "elements": items} | style | offset | border)
        else:
            spans = [span for each in alike for span in (text("\n\n"), *each.spans)][1:]
            if not first.quoted and elements and elements[-1]["type"] == "rich_text_list":
                spans.insert(0, text("\n"))  # Slack leaves no gap under a list.
            elements.append(_element("quote" if first.quoted else "section", spans))
    return elements


def _grouping(position: int, paragraph: Paragraph) -> object:
    """Neighbours with equal keys share an element."""
    if paragraph.kind == "item":
        count = None if paragraph.number is None else paragraph.number - position
        return paragraph.quoted, paragraph.indent, count
    return position if paragraph.kind == "code" else str(paragraph.quoted)


def _element(kind: str, spans: Iterable[Span]) -> Block:
    """Slack refuses empty text, and an element without any."""
    return {"type": f"rich_text_{kind}", "elements": merged(spans) or [text(" ")]}


def merged(spans: Iterable[Span]) -> list[Span]:
    """Joins neighbouring text of one style."""
    joined: list[Span] = []
    for (kind, _), alike in groupby(spans, lambda span: (span["type"], span.get("style"))):
        run = list(alike)
        if kind != "text":
            joined += run
        elif words := "".join(span["text"] for span in run):
            joined.append(run[0] | {"text": words})
    return joined
