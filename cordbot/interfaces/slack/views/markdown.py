"""Reads Markdown into the parts of Slack's rich text, and loses no word of it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from unicodedata import east_asian_width

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

from cordbot.interfaces.slack.views import rich_text
from cordbot.interfaces.slack.views.rich_text import (
    MAX_INDENT,
    MAX_URL,
    Paragraph,
    Part,
    Span,
    styled,
    text,
    words_of,
)
from cordbot.interfaces.slack.views.text import URL, Links, is_linked

# Each row is filled up to its table's width, so a short text could make a vast table.
MAX_CELLS = 12_000
# A link is never cut, so a longer label stands before its address instead.
MAX_LABEL = 300
# Parsing takes as many times longer as it may nest. What is deeper is shown as it was typed.
MAX_NESTING = 20
_WORD = re.compile(r"[^\W_]+")
# These are not shown as words: fence languages, entities, link targets, item numbers, ticks and <br>.
_UNSHOWN = re.compile(
    r"(?:```|~~~)[\w+#-]+|&#?\w+;|\]\([^\s\]]*(?: \"[^\"\n]*\")?|\b\d{1,9}[.)](?!\S)|\[[xX]\]|<br ?/?>"
)
_BREAK = re.compile(r"<br ?/?>")
_MARKUP = re.compile(r"[*_~`\[#]")
_HEADING_MARK = re.compile(r"^#{1,6} +", re.MULTILINE)
_LINKABLE = re.compile(r"(?:https?://[^\s/]|mailto:\S)\S*", re.IGNORECASE)
_SCHEME = re.compile(r"https?\Z", re.IGNORECASE)
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


class _Parser(MarkdownIt):
    def __init__(self, *disabled: str) -> None:
        super().__init__("js-default", {"maxNesting": MAX_NESTING})
        self.disable(["reference", *disabled])
        self.inline.ruler.at("emphasis", _emphasis)
        self.inline.ruler.after("text", "address", _address)

    def normalizeLink(self, url: str) -> str:
        """An address stays as it was written, so that a person's own is recognised."""
        return url.replace(" ", "%20")

    def normalizeLinkText(self, link: str) -> str:
        return link


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark leaves `**「この」**形` as it is, since it expects spaces, and makes 2*3*4 into 234."""
    start, first = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    mark, around = (
        state.src[start : state.pos],
        state.src[start - 1 : start] + state.src[state.pos : state.pos + 1],
    )
    if mark[0] == "*" and len(around) == 2:
        in_cjk = around.split() == [around] and any(east_asian_width(each) in ("W", "F") for each in around)
        multiplies = around.isascii() and (around.isdigit() or (mark == "*" and around.isalnum()))
        if in_cjk or multiplies:
            for delimiter in state.delimiters[first:]:
                delimiter.open = delimiter.close = in_cjk
    return True


def _address(state: StateInline, silent: bool) -> bool:
    """Takes a bare address in one piece, before its `_` and `*` can pass for emphasis."""
    if silent or not state.src.startswith("://", state.pos):
        return False
    scheme = _SCHEME.search(state.pending[-5:])
    found = scheme and URL.match(state.src, state.pos - len(scheme[0]), state.posMax)
    if not (scheme and found):
        return False
    state.pending = state.pending.removesuffix(scheme[0])
    # An address may end in `_`, unless that closes emphasis around it.
    url = found[0].rstrip("_") if state.src[found.start() - 1 : found.start()] == "_" else found[0]
    state.push("address", "", 0).content = url
    state.pos = found.start() + len(url)
    return True


_MARKDOWN, _WITHOUT_TABLES = _Parser(), _Parser("table")


def parsed(markdown: str, links: Links) -> Iterator[Part]:
    lines = re.split(r"\r\n?|\n", markdown)
    for tokens in _top_level(markdown):
        parts, source = _parts(tokens, links), "\n".join(lines[slice(*tokens[0].map or (0, 0))])
        yield from [Paragraph(_as_typed(source, links))] if _drops_words(source, tokens) else parts


def first_paragraph(markdown: str) -> str:
    """Returns the first paragraph as plain text or, if there is none, whatever comes first."""
    blocks = list(_top_level(markdown))
    chosen = next((each for each in blocks if each[0].type == "paragraph_open"), blocks[0] if blocks else [])
    said = (words_of(_spans(each.children, "live")) if each.children else each.content for each in chosen)
    return " ".join(filter(None, said)) or markdown


def unmarked(markdown: str) -> str:
    """Returns a title's words without their markup."""
    return _unmarked(markdown) if _MARKUP.search(markdown) else markdown


# Every edit of a card shows the same titles again.
@lru_cache(1024)
def _unmarked(markdown: str) -> str:
    (inline,) = _MARKDOWN.parseInline(_HEADING_MARK.sub("", markdown))
    return words_of(_spans(inline.children or [], "live")).strip() or markdown


def _top_level(markdown: str) -> Iterator[list[Token]]:
    """Groups the tokens of each paragraph, list, table and so on."""
    paragraphs = (paragraph.splitlines() for paragraph in markdown.split("\n\n") if "|" in paragraph)
    cells = sum(len(rows) * max(row.count("|") for row in rows) for rows in paragraphs)
    tokens, start = (_MARKDOWN if cells <= MAX_CELLS else _WITHOUT_TABLES).parse(markdown), 0
    for end, token in enumerate(tokens, start=1):
        if token.level == 0 and token.nesting <= 0:
            yield tokens[start:end]
            start = end


def _drops_words(source: str, tokens: Sequence[Token]) -> bool:
    """Markdown discards a row's extra cells, a fence's first line, and whatever is nested too deep."""
    if tokens[0].type in ("paragraph_open", "heading_open"):
        return False
    kept = " ".join(token.content for token in tokens)
    missing = set(_WORD.findall(_UNSHOWN.sub(" ", source))) - set(_WORD.findall(kept))
    return any(word not in kept for word in missing)


def _parts(tokens: Sequence[Token], links: Links) -> list[Part]:
    parts: list[Part] = []
    # This holds the number of each open list's current item.
    numbers: list[int | None] = []
    quotes, in_item = 0, False
    remaining = iter(tokens)
    for token in remaining:
        match token.type:
            case "blockquote_open" | "blockquote_close":
                quotes, in_item = quotes + token.nesting, False
            case "bullet_list_open":
                numbers.append(None)
            case "ordered_list_open":
                numbers.append(int(token.attrs.get("start", 1)) - 1)
            case "bullet_list_close" | "ordered_list_close":
                numbers.pop()
                in_item = False
            case "list_item_open":
                numbers[-1] = number = None if numbers[-1] is None else numbers[-1] + 1
                indent = min(len(numbers) - 1, MAX_INDENT)
                # Slack counts from 1, so an item 0 gets a bullet and keeps its number as text.
                label = [text("0.")] if number == 0 else []
                parts.append(Paragraph(label, "item", quotes > 0, indent, number or None))
                in_item = True
            case "paragraph_open" | "heading_open":
                spans = _spans(next(remaining).children or [], links)
                if token.type == "heading_open":
                    spans = [styled(span, "bold") for span in spans]
                if in_item and isinstance(item := parts[-1], Paragraph):
                    before = [*item.spans, text("\n")] if item.spans else []
                    parts[-1] = replace(item, spans=[*before, *_ticked(spans)])
                elif spans:
                    parts.append(Paragraph(spans, quoted=quotes > 0))
            case "fence" | "code_block":
                parts.append(Paragraph([text(token.content.rstrip("\n"))], "code", quotes > 0))
                in_item = False
            case "hr":
                parts.append(Paragraph([text("———")], quoted=quotes > 0))
                in_item = False
            case "table_open":
                parts += _table(remaining, links)
                in_item = False
    return parts


def _ticked(spans: list[Span]) -> list[Span]:
    """A task list's item begins with its box."""
    opening = spans[0].get("text", "") if spans else ""
    box = _BOXES.get(opening[:4])
    return [spans[0] | {"text": box + opening[4:]}, *spans[1:]] if box else spans


def _table(tokens: Iterator[Token], links: Links) -> list[Part]:
    rows: list[list[list[Span]]] = []
    alignments = []
    while (token := next(tokens)).type != "table_close":
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "th_open":
            alignments.append(str(token.attrs.get("style", "left")).removeprefix("text-align:"))
        elif token.type == "inline":
            for child in token.children or []:
                child.content = _BREAK.sub("\n", child.content) if child.type == "text" else child.content
            rows[-1].append(_spans(token.children or [], links))
    return rich_text.tables(rows, alignments)


def _spans(tokens: Iterable[Token], links: Links) -> list[Span]:
    spans: list[Span] = []
    styles: list[str] = []
    remaining = iter(tokens)
    for token in remaining:
        match token.type:
            case "text" | "text_special":
                spans.append(text(token.content, *styles))
            case "code_inline":
                spans.append(text(token.content, *styles, "code"))
            case "softbreak" | "hardbreak":
                spans.append(text("\n"))
            case "address":
                spans += _link(token.content, "", links, styles)
            case "image":
                spans += _link(str(token.attrs["src"]), token.content, links, styles)
            case "link_open":
                spans += _link(str(token.attrs["href"]), _label(remaining), links, styles)
            case _ if token.nesting > 0:
                styles.append(_STYLES[token.tag])
            case _:
                styles.pop()
    return rich_text.merged(spans) if len(spans) > 1 else [span for span in spans if span.get("text") != ""]


def _label(tokens: Iterator[Token]) -> str:
    """Returns the words up to the end of the link. An address in angle brackets opens another inside it."""
    words, depth = [], 1
    for token in tokens:
        if not (depth := depth + (token.nesting if token.tag == "a" else 0)):
            break
        words.append(" " if token.tag == "br" else token.content)
    return "".join(words)


def _link(url: str, label: str, links: Links, styles: Sequence[str] = ()) -> list[Span]:
    label = "" if label == url or not label.strip() else label
    address = text(url, "code")
    if is_linked(url, links) and len(url) <= MAX_URL and _LINKABLE.fullmatch(url):
        address = styled({"type": "link", "url": url}, *styles)
        if 0 < len(label) <= MAX_LABEL:
            return [address | {"text": label}]
    if not (label and url):
        return [address if url else text(label, *styles)]
    return [text(f"{label} (", *styles), address, text(")", *styles)]


def _as_typed(source: str, links: Links) -> list[Span]:
    spans, end = [], 0
    for found in URL.finditer(source):
        spans += [text(source[end : found.start()]), *_link(found[0], "", links)]
        end = found.end()
    return rich_text.merged([*spans, text(source[end:])])
