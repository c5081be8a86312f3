"""Turns anyone's Markdown into mrkdwn that mentions nobody and fits Slack's limits."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from semantic_text_splitter import TextSplitter

from cordbot.tree.record import one_line

# An edit cannot switch unfurling off, so it gets "inert" links: readable, but not links.
Links = Literal["live", "inert", "hidden"]

# A section holds 3,000 characters. This leaves room for a fence, and for a link that is kept whole.
PIECE = 2_400
LONGEST_LINK = 550
LONGEST_BOLD = 320
# What a thread's pane holds without wrapping.
WIDEST_TABLE = 42
_MARKDOWN = MarkdownIt("js-default").disable("reference")
_URL = re.compile(r"(?i)https?://\S*")
_UNFINISHED = re.compile(r"(&[a-z]{0,3}|<[^>]*|(?<!`)``?)\Z")
_WORD = re.compile(r"[^\W_]+")
# A fence's language, an entity's name and a link's target.
_UNSHOWN = re.compile(r"(?:```|~~~)[\w+#-]+|&#?\w+;|\]\([^\s\]]*")
_EMPHASIS = {"strong": "*", "em": "_", "s": "~"}


def escape(text: str, links: Links = "inert") -> str:
    """Plain text as mrkdwn."""
    return _unlinked(text, links).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _unlinked(text: str, links: Links) -> str:
    if links == "inert":
        return _URL.sub(lambda url: url[0].replace("://", "[:]//"), text)
    return _URL.sub("[link]", text) if links == "hidden" else text


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def line(text: str, most: int, links: Links = "inert") -> str:
    """Plain text as one line of at most `most` characters of mrkdwn, ending in … if it was cut."""
    short = one_line(text, most)
    while len(escaped := escape(short, links)) > most:
        short = one_line(short, max(2, len(short) * most // len(escaped) - 1))
    return escaped


def bold(mrkdwn: str) -> str:
    """Unless it is long or has markup of its own, which Slack would not nest."""
    return mrkdwn if len(mrkdwn) > LONGEST_BOLD or re.search(r"[*\n`]|^>", mrkdwn) else f"*{mrkdwn}*"


def headline(markdown: str, most: int) -> str:
    """The first line that says something, without markup or links."""
    blocks = SyntaxTreeNode(_MARKDOWN.parse(markdown[:4_000])).children
    first = next((block for block in blocks if block.type == "paragraph"), blocks[0] if blocks else None)
    return line(_words(first) if first else markdown, most, "hidden")


def pieces(markdown: str, links: Links = "live") -> list[str]:
    """All of it, as the texts of consecutive sections."""
    return packed(_parts(markdown, links), "\n\n") or split(escape(markdown, links))


def excerpt(markdown: str, most: int, links: Links = "live") -> tuple[str, bool]:
    """Its opening in about `most` characters, and whether anything was left out."""
    # Much more than is shown is parsed, so that the cut does not fall inside markup.
    source = markdown[: 4 * most + 2_000]
    shown, cut = _excerpt(source, most, links)
    return shown, cut or len(source) < len(markdown)


# Every edit of a message, and every App Home, shows the same results again.
@lru_cache(256)
def _excerpt(source: str, most: int, links: Links) -> tuple[str, bool]:
    shown = ""
    for part in _parts(source, links):
        room = most - len(shown)
        if len(part) > room:
            # The top of a table or a listing says nothing by itself.
            enough = shown and (room < most / 2 or part.startswith("```"))
            opening = "" if enough else _opening(part, room)
            cut = f"{shown}\n\n{opening}".strip()
            return cut + ("\n…" if cut.endswith("```") else " …"), True
        shown = f"{shown}\n\n{part}".strip()
    return shown or line(source, most, links) or "(empty)", False


def packed(parts: Iterable[str], separator: str = "\n") -> list[str]:
    """Join neighbours as far as a section holds them."""
    texts: list[str] = []
    for part in parts:
        if texts and len(texts[-1]) + len(part) <= PIECE:
            texts[-1] += separator + part
        elif part.strip():
            texts.append(part)
    return texts


def chunks(text: str, most: int = PIECE) -> list[str]:
    """Split at natural breaks. Joined, the chunks are the text again."""
    return [text] if 0 < len(text) <= most else TextSplitter(most, trim=False).chunks(text)


def split(mrkdwn: str, most: int = PIECE) -> list[str]:
    """Like `chunks`, but never inside an entity, a link or a fence's mark."""
    texts, carried = [], ""
    for chunk in chunks(mrkdwn, most):
        text = carried + chunk
        carried = unfinished[0] if (unfinished := _UNFINISHED.search(text)) else ""
        texts.append(text.removesuffix(carried))
    if carried:
        texts[-1] += carried
    return [text for text in texts if text.strip()]


def _opening(part: str, most: int) -> str:
    opening = next(iter(split(part, max(most, 20))), "").rstrip()
    opening = opening if len(opening) <= max(most, 20) else ""
    return f"{opening}\n```" if opening.count("```") % 2 else opening


def _parts(markdown: str, links: Links) -> Iterator[str]:
    lines = re.split(r"\r\n?|\n", markdown)
    for block in SyntaxTreeNode(_MARKDOWN.parse(markdown)).children:
        text, source = _block(block, links), "\n".join(lines[slice(*block.map or (0, 0))])
        if links != "hidden" and _drops_words(source, text):
            text = escape(source, links)
        text = _unlinked(text, links)  # Markup that vanishes can join the halves of a URL.
        if text.startswith("```\n") and text.endswith("\n```") and text.count("```") == 2:
            yield from (f"```\n{part.strip(chr(10))}\n```" for part in split(text[4:-4]))
        else:
            yield from _refenced(split(text))


def _drops_words(source: str, rendered: str) -> bool:
    """Markdown discards a row's extra cells, and whatever is nested too deep."""
    missing = set(_WORD.findall(_UNSHOWN.sub(" ", source))) - set(_WORD.findall(rendered))
    return any(word not in rendered for word in missing)


def _refenced(texts: list[str]) -> Iterator[str]:
    """Code inside a list or a quotation is closed at a split, and opened again after it."""
    is_open = False
    for text in texts:
        text = "```\n" * is_open + text
        is_open = text.count("```") % 2 == 1
        yield text + "\n```" * is_open


def _block(node: SyntaxTreeNode, links: Links, depth: int = 0) -> str:
    match node.type:
        case "heading":
            return f"*{escape(_words(node), links)}*" if _words(node) else ""
        case "fence" | "code_block":
            return _fenced(node.content.rstrip("\n"), links)
        case "hr":
            return "———"
        case "table":
            return _table(node, links)
        case "blockquote":
            quoted = "\n".join(_block(child, links) for child in node.children)
            return "\n".join(f"> {each}" for each in quoted.split("\n"))
        case "bullet_list" | "ordered_list":
            return "\n".join(
                "    " * depth
                + (f"{item.info}. " if node.type == "ordered_list" else "• ")
                + "\n".join(_block(child, links, depth + 1) for child in item.children)
                for item in node.children
            )
    return _inline(node, links)


def _inline(node: SyntaxTreeNode, links: Links) -> str:
    inside = "".join(_inline(child, links) for child in node.children)
    match node.type:
        case "text":
            return escape(node.content, links)
        case "code_inline":
            return f"`{escape(node.content, links)}`"
        case "softbreak" | "hardbreak":
            return "\n"
        case "link" | "image":
            return _link(str(node.attrs.get("href") or node.attrs.get("src", "")), _words(node), links)
    mark = _EMPHASIS.get(node.type, "")
    return f"{mark}{inside}{mark}"


def _link(url: str, label: str, links: Links) -> str:
    if links == "hidden":
        return escape(label, links)
    if links == "live" and (live := link(url, label)):
        return live
    return escape(url if label in ("", url) else f"{label} ({url})", links)


def link(url: str, label: str) -> str | None:
    """None unless it is a web address that a link can hold."""
    token = f"<{escape(url, 'live')}|{escape(' '.join(label.split()) or url, 'live')}>"
    return token if re.fullmatch(r"https?://[^\s|<>]+", url) and len(token) <= LONGEST_LINK else None


def _words(node: SyntaxTreeNode) -> str:
    if node.children:
        return ("" if node.type == "inline" or node.tag in ("strong", "em", "s", "a") else " ").join(
            map(_words, node.children)
        )
    return " " if node.type in ("softbreak", "hardbreak") else node.content


def _fenced(code: str, links: Links) -> str:
    # Slack has no way to escape a fence inside a fence.
    return "```\n" + escape(code, links).replace("```", "`\u200b`\u200b`") + "\n```"


def _table(table: SyntaxTreeNode, links: Links) -> str:
    """Aligned if it is narrow, else a line for each row."""
    rows = [row.children for part in table.children for row in part.children]
    words = [[_words(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*words, strict=True)]
    has_links = any(node.type in ("link", "image") for node in table.walk())
    if len(rows) == 1 or (sum(widths) + 2 * len(widths) <= WIDEST_TABLE and not has_links):
        aligned = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in words]
        return _fenced(
            "\n".join([aligned[0], "  ".join("-" * width for width in widths), *aligned[1:]]), links
        )
    headings = [f"_{escape(heading, links)}:_ " if heading else "" for heading in words[0]]
    return "\n".join(
        "• " + " · ".join(heading + _inline(cell, links) for heading, cell in zip(headings, row, strict=True))
        for row in rows[1:]
    )
