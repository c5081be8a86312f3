"""Splits a window of any length into pages, and draws only the one that is asked for."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from cordbot.interfaces.slack.views.blocks import (
    Block,
    Ref,
    actions,
    as_typed,
    button,
    context,
    fits_a_view,
    modal,
)
from cordbot.interfaces.slack.views.prose import passages, whole
from cordbot.interfaces.slack.views.rich_text import drawn, flat

# Content is a block, or Markdown that has yet to be drawn.
Content = Block | str
# A page of this many characters fits a view even if each takes the most bytes that one can in JSON.
PAGE = 18_000
MAX_BYTES_PER_CHARACTER = 12
# The shortest content counts as this many characters, which limits the blocks on a page.
LEAST = 400


def paged(title: str, contents: Sequence[Content], action: str, ref: Ref, page: int) -> Block:
    """`action` names the listener that turns the pages."""
    pages = _pages(contents)
    last = len(pages) - 1
    page = max(0, min(page, last))
    blocks = _drawn(pages[page], lambda markdown: drawn(flat(whole(markdown))))
    turns = [
        button(label, f"{action}:{to}", replace(ref, extra=str(to)))
        for label, to in (("Previous page", page - 1), ("Next page", page + 1))
        if 0 <= to <= last
    ]
    footer = [context(f"Page {page + 1} of {last + 1}"), actions(*turns)] if turns else []
    if not fits_a_view([*blocks, *footer]):
        blocks = _drawn(pages[page], as_typed)  # Some Markdown takes many times its size as blocks.
    return modal(title, [*blocks, *footer])


def _pages(contents: Sequence[Content]) -> list[list[Content]]:
    pages: list[list[Content]] = [[]]
    room = PAGE
    for content in contents:
        for part in passages(content) if isinstance(content, str) else [content]:
            if (size := _size(part)) > room:
                follows_its_title = isinstance(part, str) and not isinstance(pages[-1][-1], str)
                pages.append([pages[-1].pop()] if follows_its_title else [])
                room = PAGE - sum(map(_size, pages[-1]))
            pages[-1].append(part)
            room -= size
    return pages


def _size(part: Content) -> int:
    return max(
        LEAST, len(part) if isinstance(part, str) else len(json.dumps(part)) // MAX_BYTES_PER_CHARACTER
    )


def _drawn(page: Sequence[Content], draw: Callable[[str], list[Block]]) -> list[Block]:
    return [block for part in page for block in (draw(part) if isinstance(part, str) else [part])]
