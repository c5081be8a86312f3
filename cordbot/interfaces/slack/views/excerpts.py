"""Shows more or less of some Markdown: a headline, an excerpt, a passage, or all of it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from cordbot.interfaces.slack.views.markdown import first_paragraph, parsed
from cordbot.interfaces.slack.views.rich_text import Paragraph, Part, flat, portions, text
from cordbot.interfaces.slack.views.splitting import stretches
from cordbot.interfaces.slack.views.text import Links, line

# No more Markdown than this is parsed in one go, since parsing holds up the event loop.
PASSAGE = 8_000
# A table takes a block of its own, and a message of many short excerpts has none to spare.
MIN_ROOM_FOR_A_TABLE = 400
ROOM_PER_FURTHER_TABLE = 2_000
_FENCE = re.compile(r"^( *(?:[-*+] +|\d+\. +)?)(`{3,99}+(?!.*`)|~{3,99}+)(.*)", re.MULTILINE)
_UNDER_HEADINGS = re.compile(r"(?=.*\|)(?=.*-)[\s|:-]+")


def headline(markdown: str, most: int, links: Links | Literal["hidden"] = "hidden") -> str:
    """Returns the first line that says something, as mrkdwn without its markup."""
    return line(first_paragraph(markdown[:4_000]), most, links)


def excerpt(markdown: str, most: int, links: Links = "live") -> tuple[list[Part], bool]:
    """Returns the text's opening in about `most` characters, and whether anything was left out."""
    # Much more than is shown is parsed, so that the cut does not fall inside markup.
    source = next(stretches(markdown, 4 * most + 2_000), "")
    shown, cut = _excerpt(source, most, links)
    if not (cut or len(source) < len(markdown)):
        return list(shown), False
    *before, last = shown
    if isinstance(last, Paragraph) and last.kind != "code":
        return [*before, replace(last, spans=[*last.spans, text(" …")])], True
    return [*shown, Paragraph([text("…")])], True


# Every edit of a message, and every App Home, shows the same results again.
@lru_cache(256)
def _excerpt(source: str, most: int, links: Links) -> tuple[list[Part], bool]:
    parts = whole(source, links)
    max_tables = 1 + most // ROOM_PER_FURTHER_TABLE
    return next(portions(parts if most >= MIN_ROOM_FOR_A_TABLE else flat(parts), most, max_tables))


def whole(markdown: str, links: Links = "live") -> list[Part]:
    parts = [part for passage in passages(markdown) for part in parsed(passage, links)]
    return parts or [Paragraph([text(markdown.strip() or "(empty)")])]


def passages(markdown: str) -> Iterator[str]:
    """Splits Markdown into passages that read alone: code or a table that is cut begins again in the next."""
    carried = ""
    for stretch in stretches(markdown, PASSAGE):
        passage = carried + stretch
        carried = open_fence(passage) or _open_table(passage)
        if stretch.strip():
            yield passage


def open_fence(passage: str) -> str:
    """Returns the opening fence, if the passage ends inside a code block."""
    opened, indent = "", 0
    for before, mark, after in _FENCE.findall(passage):
        if not opened:
            opened, indent = mark, min(len(before), 3)  # Indented any further, it would not be a fence.
        elif mark.startswith(opened) and not after.strip():
            opened = ""
    return f"{' ' * indent}{opened}\n" if opened else ""


def _open_table(passage: str) -> str:
    """Returns the table's first two lines, if the passage ends inside a table."""
    lines = passage.rpartition("\n\n")[2].splitlines(keepends=True)
    heads = (above + under for above, under in pairwise(lines) if _UNDER_HEADINGS.fullmatch(under))
    head = next(heads, "")
    ends_with_a_row = head and passage.endswith("\n") and "|" in lines[-1]
    return head if ends_with_a_row and len(head) <= PASSAGE // 2 else ""
