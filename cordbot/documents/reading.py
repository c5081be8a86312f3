"""How files reach agents: `read_file` for all of them, and short texts in the root's background."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from cordbot.agent.tools import Output, Tool
from cordbot.documents.converting import content_of
from cordbot.store import files
from cordbot.store.database import Database
from cordbot.store.files import File
from cordbot.tree.model import Refused, Run
from cordbot.tree.reading import PAGE, page

MOST_BACKGROUND = 2 * PAGE


def read_file(database: Database) -> Tool:
    async def read(run: Run, arguments: dict[str, Any]) -> Output:
        name, offset = arguments["name"], int(arguments.get("offset", 0))
        file = None
        if name in run.files:
            file = await database.read(lambda connection: files.load(connection, run.id, name))
        if file is None:
            nearest = ", ".join(get_close_matches(name[:300], run.files, n=30, cutoff=0)) or "none"
            raise Refused(f"This run has no file of that name. Its nearest: {nearest}.")
        return await _read(file, offset)

    return Tool(
        "read_file",
        "Read one of this run's files: PDF, image, Word, Excel, PowerPoint, CSV, HTML or text. "
        "A long file comes a part at a time, and each part gives the offset of the next.",
        {
            "type": "object",
            "properties": {
                "name": {"type": "string"},
                "offset": {
                    "type": "integer",
                    "minimum": 0,
                    "description": "How much to skip: pages of a PDF or an image, characters of any other.",
                },
            },
            "required": ["name"],
            "additionalProperties": False,
        },
        read,
    )


async def background(attached: Sequence[File]) -> str:
    """Short texts in full, so that a plan needs no turn to read. Every other file is named."""
    room, parts = MOST_BACKGROUND, []
    for file in attached:
        try:
            content = await content_of(file)
        except Refused as refusal:
            parts.append(str(refusal))
            continue
        if content.media or len(content.text) > room:
            size = f"{content.pages:,} page(s)" if content.media else f"{len(content.text):,} characters"
            parts.append(f"{file.name} has {size} and is not shown here. Open it with read_file.")
        else:
            room -= len(content.text)
            parts.append(f"{file.name}, in full:\n{content.text}")
    return "\n\n".join(parts)


async def _read(file: File, offset: int) -> Output:
    content = await content_of(file)
    if not content.media:
        return Output(page(content.text, offset))
    if offset >= content.pages:
        raise Refused(f"There is nothing at offset {offset}: {file.name} has {content.pages} page(s).")
    if offset:
        content = await content_of(file, offset)
    lines = [
        f"{file.name}, pages {offset + 1} to {content.end} of {content.pages}." * (content.pages > 1),
        content.text,
        f"[{content.pages - content.end} more pages: continue with offset={content.end}]"
        * (content.end < content.pages),
    ]
    return Output(
        "\n".join(filter(None, lines)) or f"{file.name}, in full.",
        shown=(File(file.name, content.media_type, content.media),),
        shown_tokens=content.tokens,
    )
