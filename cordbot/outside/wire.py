"""Cord's tools and replies in MCP's types."""

import base64
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from mcp import types

from cordbot.models import Media
from cordbot.outside.step import Reply

# Claude Code otherwise moves a long result to a file, which it has no tool to read.
_KEEP_WHOLE = {"anthropic/maxResultSizeChars": 500_000}


def listed(definitions: Iterable[dict[str, Any]]) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[types.Tool(**each, _meta=_KEEP_WHOLE) for each in definitions])


def result(reply: Reply) -> types.CallToolResult:
    content = [types.TextContent(text=reply.text or "Done."), *map(_media, reply.media)]
    return types.CallToolResult(content=content, is_error=reply.is_error)


def _media(media: Media) -> types.ContentBlock:
    data = base64.b64encode(media.data).decode()
    if media.media_type.startswith("image/"):
        return types.ImageContent(data=data, mime_type=media.media_type)
    uri = f"cord:///{quote(media.name)}"
    return types.EmbeddedResource(
        resource=types.BlobResourceContents(uri=uri, mime_type=media.media_type, blob=data)
    )
