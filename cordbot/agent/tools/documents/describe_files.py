"""Describes a request's files for the root agent's first message."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from cordbot.agent.tools.documents.content import Content, Selection
from cordbot.agent.tools.documents.isolated_conversion import (
    FROM_THE_START,
    LARGE_BYTES,
    MAX_PROCESSES,
    content_of,
)
from cordbot.errors import Refused
from cordbot.records import AnyFile
from cordbot.tree.text import PAGE

MAX_BACKGROUND = 2 * PAGE


@dataclass(frozen=True)
class Background:
    text: str
    # Each sentence tells the sender about one file that no agent could read.
    problems: list[str]


async def background(attached: Sequence[AnyFile]) -> Background:
    """Quotes short texts in full, which saves the agent a turn, and names every other file.

    The files must already have the names that the run will know them by: see `records.named_apart`.
    """
    room, parts, problems = MAX_BACKGROUND, [], []
    async for file, content in _converted(attached):
        if isinstance(content, Refused):
            problems.append(str(content))
            continue
        length = content.characters or len(content.text)
        if content.media or length > room:
            size = f"{content.pages:,} page(s)" if content.media else f"{length:,} characters"
            parts.append(f"{file.name} has {size} and is not shown here. Open it with read_file.")
        else:
            room -= length
            parts.append(f"{file.name}, in full:\n{content.caveat}{content.text}")
    return Background("\n\n".join(parts), problems)


async def _converted(attached: Sequence[AnyFile]) -> AsyncIterator[tuple[AnyFile, Content | Refused]]:
    """Asks for only as many as can be converted at once, so that other people's files get their turn."""

    async def convert(file: AnyFile) -> tuple[AnyFile, Content | Refused]:
        # A small file's text is cached for the agent's first read. A large one's would fill the memory.
        wanted = Selection(max_text=MAX_BACKGROUND) if file.size > LARGE_BYTES else FROM_THE_START
        try:
            return file, await content_of(file, wanted)
        except Refused as refusal:
            return file, refusal

    for start in range(0, len(attached), MAX_PROCESSES):
        for outcome in await asyncio.gather(*map(convert, attached[start : start + MAX_PROCESSES])):
            yield outcome
