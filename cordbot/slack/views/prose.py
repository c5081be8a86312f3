"""How much of some Markdown is shown: a headline, an excerpt, a passage, or all of it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from cordbot.slack.views.markdown import first_paragraph, translated
from cordbot.slack.views.splitting import packed, split, stretches
from cordbot.slack.views.text import Links, escape, line

# The most Markdown that is parsed in one go, since parsing holds up the event loop.
PASSAGE = 8_000
_FENCE = re.compile(r"^( *(?:[-*+] +|\d+\. +)?)(`{3,99}+(?!.*`)|~{3,99}+)(.*)", re.MULTILINE)
_UNDER_HEADINGS = re.compile(r"(?=.*\|)(?=.*-)[\s|:-]+")


def headline(markdown: str, most: int) -> str:
    """The first line that says something, without markup or links."""
    return line(first_paragraph(markdown[:4_000]), most, "hidden")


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
    for part in translated(source, links):
        room = most - len(shown)
        if len(part) > room:
            # The top of a table or a listing says nothing by itself.
            enough = shown and (room < most / 2 or part.startswith("```"))
            opening = "" if enough else _opening(part, room)
            cut = f"{shown}\n\n{opening}".strip()
            return cut + ("\n…" if cut.endswith("```") else " …"), True
        shown = f"{shown}\n\n{part}".strip()
    return shown or line(source, most, links) or "(empty)", False


def _opening(part: str, most: int) -> str:
    opening = next(iter(split(part, max(most, 20))), "").rstrip()
    opening = opening if len(opening) <= max(most, 20) else ""
    return f"{opening}\n```" if opening.count("```") % 2 else opening


def pieces(markdown: str, links: Links = "live") -> list[str]:
    """All of it, as the texts of consecutive sections."""
    parts = (part for passage in passages(markdown) for part in translated(passage, links))
    return packed(parts, "\n\n") or split(escape(markdown, links))


def passages(markdown: str) -> Iterator[str]:
    """Markdown that can be read alone: code or a table that is cut begins again in the next passage."""
    carried = ""
    for stretch in stretches(markdown, PASSAGE):
        passage = carried + stretch
        carried = _open_fence(passage) or _open_table(passage)
        if stretch.strip():
            yield passage


def _open_fence(passage: str) -> str:
    """The line that began the code in which it ends, if it does."""
    opened, indent = "", 0
    for before, mark, after in _FENCE.findall(passage):
        if not opened:
            opened, indent = mark, min(len(before), 3)  # Indented any further, it would not be a fence.
        elif mark.startswith(opened) and not after.strip():
            opened = ""
    return f"{' ' * indent}{opened}\n" if opened else ""


def _open_table(passage: str) -> str:
    """The two lines that began the table in which it ends, if it does."""
    lines = passage.rpartition("\n\n")[2].splitlines(keepends=True)
    heads = (above + under for above, under in pairwise(lines) if _UNDER_HEADINGS.fullmatch(under))
    head = next(heads, "")
    ends_with_a_row = head and passage.endswith("\n") and "|" in lines[-1]
    return head if ends_with_a_row and len(head) <= PASSAGE // 2 else ""
