"""A server's result as an agent gets it: a page of text, and files for all the rest."""

import base64
import json
import mimetypes
from collections.abc import Callable

from mcp import types

from cordbot.agent.tools.tool import Output
from cordbot.records import File
from cordbot.tree.text import PAGE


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
    # Line ends as `read_file` gives them, so that its offsets agree.
    text = hide("\n".join(texts)).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")
    if len(text) > PAGE:
        files.insert(0, File(f"{name}.txt", "text/plain", text.encode(errors="replace")))
        more = f"{len(text) - PAGE} more characters"
        text = f"{text[:PAGE]}\n[{more}: use read_file on the first file below, with offset={PAGE}]"
    nothing = "Open what it returned with read_file." if files else "It returned nothing."
    return Output(text if text.strip() else nothing, bool(result.is_error), tuple(files))


def _is_repeated(structured: object, texts: list[str]) -> bool:
    """Most servers send their data twice, some in a wrapper; others send only a headline as text."""
    values: list[object] = []
    for text in texts:
        try:
            values.append(json.loads(text))
        except ValueError:
            values.append(text)
    if isinstance(structured, dict) and len(structured) == 1 and structured not in values:
        [structured] = structured.values()
    return structured in (*texts, *values, texts, values)
