"""A server's result as an agent gets it: a page of text, and files for all the rest."""

import base64
import json
import mimetypes
import re
from collections.abc import Callable

import filetype  # type: ignore[import-untyped]
from mcp import types

from cordbot.agent.tools.tool import Output
from cordbot.records import File

# No prose has a word this long. A `data:` address says what it is, so a shorter one counts too.
_BASE64 = re.compile(
    r"data:(?P<type>[\w.+-]{1,40}/[\w.+-]{1,80});base64,(?P<typed>[A-Za-z0-9+/]{64,}={0,2})"
    r"|(?<![A-Za-z0-9+/])(?P<bare>[A-Za-z0-9+/]{1000,}={0,2})"
)
_IN_A_FILE = "[base64, given as a file]"


def output_of(result: types.CallToolResult, name: str, hide: Callable[[str], str]) -> Output:
    texts: list[str] = []
    files: dict[str, File] = {}

    def as_file(encoded: str, media_type: str | None) -> None:
        """Raises ValueError if it is not base64. Servers repeat a file in their structured content."""
        if encoded not in files:
            data = base64.b64decode(encoded)
            media_type = media_type or filetype.guess_mime(data) or "application/octet-stream"
            files[encoded] = File(name + (mimetypes.guess_extension(media_type) or ""), media_type, data)

    def moved_to_a_file(found: re.Match[str]) -> str:
        encoded = found["typed"] or found["bare"]
        if (
            found["bare"]
            and encoded not in files
            and (encoded.isupper() or encoded.islower() or encoded.isdigit())
        ):
            return found[0]  # It is hexadecimal, a long number or a gene.
        try:
            as_file(encoded, found["type"])
        except ValueError:
            return found[0]
        return _IN_A_FILE

    for block in result.content:
        part = block.resource if isinstance(block, types.EmbeddedResource) else block
        if isinstance(part, types.TextContent | types.TextResourceContents):
            texts.append(part.text)
        elif isinstance(part, types.ResourceLink):
            texts.append(f"{part.name}: {part.uri} {part.description or ''}".strip())
        else:
            try:
                as_file(
                    part.blob if isinstance(part, types.BlobResourceContents) else part.data, part.mime_type
                )
            except ValueError:
                texts.append("[A file in this result was damaged.]")
    if result.structured_content is not None and not _is_repeated(result.structured_content, texts):
        structured = json.dumps(result.structured_content, ensure_ascii=False)
        for encoded in files:
            structured = structured.replace(json.dumps(encoded), json.dumps(_IN_A_FILE))
        texts.append(structured)
    text = _BASE64.sub(moved_to_a_file, hide("\n".join(texts)))
    return Output.paged(name, text, bool(result.is_error), [*files.values()])


def _is_repeated(structured: object, texts: list[str]) -> bool:
    """Whether the text repeats the data, as most servers' does. Others send only a headline as text."""
    values: list[object] = []
    for text in texts:
        try:
            values.append(json.loads(text))
        except ValueError:
            values.append(text)
    if isinstance(structured, dict) and len(structured) == 1 and structured not in values:
        [structured] = structured.values()
    return structured in (*texts, *values, texts, values)
