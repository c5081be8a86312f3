"""Translates Markdown into mrkdwn, and loses no word of it."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from cordbot.slack.views.splitting import split
from cordbot.slack.views.text import Links, escape, link, unlinked

# What a thread's pane holds without wrapping.
WIDEST_TABLE = 42
# The characters that a table may gain by repeating its headings in each row.
MOST_REPEATED = 50_000
# Each row is filled up to its table's width, so a short text could make a vast table.
MOST_CELLS = 12_000
# Parsing takes as many times longer as it may nest. What is deeper is shown as it was typed.
_OPTIONS = {"maxNesting": 20}
_MARKDOWN = MarkdownIt("js-default", _OPTIONS).disable("reference")
_WITHOUT_TABLES = MarkdownIt("js-default", _OPTIONS).disable(["reference", "table"])
_WORD = re.compile(r"[^\W_]+")
# A fence's language, an entity's name and a link's target.
_UNSHOWN = re.compile(r"(?:```|~~~)[\w+#-]+|&#?\w+;|\]\([^\s\]]*")
_EMPHASIS = {"strong": "*", "em": "_", "s": "~"}


def translated(markdown: str, links: Links) -> Iterator[str]:
    """Its paragraphs, lists and so on, each in as many parts as sections need."""
    lines = re.split(r"\r\n?|\n", markdown)
    for block in _parsed(markdown):
        text, source = _block(block, links), "\n".join(lines[slice(*block.map or (0, 0))])
        if links != "hidden" and _drops_words(source, text):
            text = escape(source, links)
        text = unlinked(text, links)  # Markup that vanishes can join the halves of a URL.
        if text.startswith("```\n") and text.endswith("\n```") and text.count("```") == 2:
            yield from ("```\n" + part.strip("\n") + "\n```" for part in split(text[4:-4]))
        else:
            yield from _refenced(split(text))


def first_paragraph(markdown: str) -> str:
    """As plain text. Without one, whatever comes first."""
    blocks = _parsed(markdown)
    if not blocks:
        return markdown
    return _words(next((block for block in blocks if block.type == "paragraph"), blocks[0]))


def _parsed(markdown: str) -> list[SyntaxTreeNode]:
    paragraphs = (paragraph.splitlines() for paragraph in markdown.split("\n\n") if "|" in paragraph)
    cells = sum(len(rows) * max(row.count("|") for row in rows) for rows in paragraphs)
    parser = _MARKDOWN if cells <= MOST_CELLS else _WITHOUT_TABLES
    return SyntaxTreeNode(parser.parse(markdown)).children


def _drops_words(source: str, rendered: str) -> bool:
    """Markdown discards a row's extra cells, and whatever is nested too deep."""
    missing = set(_WORD.findall(_UNSHOWN.sub(" ", source))) - set(_WORD.findall(rendered))
    return any(word not in rendered for word in missing)


def _refenced(texts: list[str]) -> Iterator[str]:
    """Code inside a list or a quotation is closed at a split, and opened again after it."""
    is_open = False
    for text in texts:
        reopened = f"```\n{text}" if is_open else text
        is_open = reopened.count("```") % 2 == 1
        yield f"{reopened}\n```" if is_open else reopened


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


def _words(node: SyntaxTreeNode) -> str:
    if not node.children:
        return " " if node.type in ("softbreak", "hardbreak") else node.content
    is_inline = node.type in ("inline", "link", *_EMPHASIS)
    return ("" if is_inline else " ").join(map(_words, node.children))


def _fenced(code: str, links: Links) -> str:
    # Slack has no way to escape a fence inside a fence.
    return "```\n" + escape(code, links).replace("```", "`\u200b`\u200b`") + "\n```"


def _table(table: SyntaxTreeNode, links: Links) -> str:
    """Aligned if it is narrow, else a line for each row."""
    rows = [row.children for part in table.children for row in part.children]
    words = [[_words(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*words, strict=True)]
    is_narrow = sum(widths) + 2 * len(widths) <= WIDEST_TABLE
    if len(rows) == 1 or (is_narrow and not any(node.type in ("link", "image") for node in table.walk())):
        head, *body = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in words)
        return _fenced("\n".join([head, "  ".join("-" * width for width in widths), *body]), links)
    labels = [f"_{escape(heading, links)}:_ " if heading else "" for heading in words[0]]
    if len(rows) * sum(map(len, labels)) > MOST_REPEATED:
        return "\n".join("• " + " · ".join(_inline(cell, links) for cell in row) for row in rows)
    return "\n".join(
        "• " + " · ".join(label + _inline(cell, links) for label, cell in zip(labels, row, strict=True))
        for row in rows[1:]
    )
