"""`read_file`: a run's file, as a page of text or a few pages to look at."""

from typing import Any
from weakref import WeakValueDictionary

from cordbot.agent.tools.documents.content import Content, Selection
from cordbot.agent.tools.documents.describe_files import MAX_BACKGROUND
from cordbot.agent.tools.documents.isolated_conversion import content_of
from cordbot.agent.tools.tool import Output, Tool, ToolContext
from cordbot.errors import Refused
from cordbot.records import File
from cordbot.tree.model import Reading, Run
from cordbot.tree.text import PAGE, page

DESCRIPTION = "Read a file of this run, in any format."
SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "offset": {"type": "integer", "minimum": 0, "description": "In pages or characters."},
        "encoding": {"type": "string"},
    },
    "required": ["name"],
    "additionalProperties": False,
}


def tool(kit: ToolContext) -> Tool:
    # A stored file never changes, so it need not be loaded again while the converter remembers its content.
    known: WeakValueDictionary[tuple[str, str, Selection], Content] = WeakValueDictionary()

    async def content(run: Run, name: str, wanted: Selection) -> Content:
        key = run.id, name, wanted
        if (found := known.get(key)) is None:
            found = known[key] = await content_of(await kit.file(run, name), wanted)
        return found

    async def read(run: Run, arguments: dict[str, Any]) -> Output:
        name, offset = arguments["name"], int(arguments.get("offset", 0))
        opening = await content(run, name, Selection(encoding=_checked(arguments.get("encoding", ""))))
        if not opening.media:
            return _text(name, offset, opening)
        if offset >= opening.pages:
            raise Refused(f"There is nothing at offset {offset}: {name} has {opening.pages} page(s).")
        return _shown(name, offset, await content(run, name, Selection(offset)))

    return Tool("read_file", DESCRIPTION, SCHEMA, read)


def _checked(encoding: str) -> str:
    try:
        b"a".decode(encoding or "utf-8", errors="replace")
    except (LookupError, ValueError):
        raise Refused(f'{encoding[:50]!r} is no encoding. Try "utf-8", "cp1252" or "cp1251".') from None
    return encoding


def _text(name: str, offset: int, whole: Content) -> Output:
    size = len(whole.text)
    # The root may have had a shorter text in full, without this tool.
    is_counted = size > MAX_BACKGROUND and offset < size
    reading = Reading(name, size, "characters", ((offset, min(offset + PAGE, size)),))
    return Output(whole.caveat + page(whole.text, offset), reading=reading if is_counted else None)


def _shown(name: str, offset: int, part: Content) -> Output:
    lines = []
    if part.pages > 1:
        lines.append(f"{name}, pages {offset + 1} to {part.end} of {part.pages}.")
    if part.text:
        lines.append(part.text)
    if part.end < part.pages:
        lines.append(f"[{part.pages - part.end} more pages: continue with offset={part.end}]")
    return Output(
        "\n".join(lines) or f"{name}, in full.",
        shown=(File(name, part.media_type, part.media),),
        shown_tokens=part.tokens,
        reading=Reading(name, part.pages, "pages", ((offset, part.end),)) if part.pages > 1 else None,
    )
