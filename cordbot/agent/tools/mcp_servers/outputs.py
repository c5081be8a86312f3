"""A server's result as an agent gets it: a page of text, and files for all the rest."""

import base64
import json
import mimetypes
from collections.abc import Callable

from mcp import types

from cordbot.agent.tools.tool import Output
from cordbot.records import File


def output_of(result: types.CallToolResult, name: str, hide: Callable[[str], str]) -> Output:
    texts, files = [], []
    for block in result.content:
        part = block.resource if isinstance(block, types.EmbeddedResource) else block
        if isinstance(part, types.TextContent | types.TextResourceContents):
            texts.append(part.text)
        elif isinstance(part, types.ResourceLink):
            texts.append(f"{part.name}: {part.uri} {part.description or ''}".strip())
        else:
            media_type = part.mime_type or "application/octet-stream"
            try:
                data = base64.b64decode(
                    part.blob if isinstance(part, types.BlobResourceContents) else part.data
                )
            except ValueError:
                texts.append("[A file in this result was damaged.]")
            else:
                files.append(File(name + (mimetypes.guess_extension(media_type) or ""), media_type, data))
    if result.structured_content is not None and not _is_repeated(result.structured_content, texts):
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return Output.paged(name, hide("\n".join(texts)), bool(result.is_error), files)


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
