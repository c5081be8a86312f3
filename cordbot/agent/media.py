"""The pictures and PDF pages in a conversation, which no transcript holds."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any

from cordbot.agent.providers import Media, Part, Text

# What one turn may bring: little enough for a request of its own, so that it can follow a summary.
MAX_TURN_BYTES = 15 * 2**20
MAX_TURN_TOKENS = 160_000
MAX_CAPTION = 200


def shown_in(messages: Sequence[dict[str, Any]]) -> list[Part]:
    """What tools showed the model, each after the words that came with it."""
    parts: list[Part] = []
    caption = ""
    for block in _blocks([message for message in messages if message["role"] != "assistant"]):
        if media := _media(block):
            parts += [Text(caption), media]
            caption = ""
        elif block.get("type") == "text":
            caption = caption or block["text"][:MAX_CAPTION]
        else:
            caption = ""
    return parts


def _blocks(content: Any) -> Iterator[dict[str, Any]]:
    for block in content if isinstance(content, list) else ():
        yield block
        yield from _blocks(block.get("content"))


def _media(block: dict[str, Any]) -> Media | None:
    """From the block of any provider."""
    match block:
        case {"source": {"type": "base64", "media_type": media_type, "data": data}}:
            return Media(media_type, base64.b64decode(data), block.get("title") or "")
        case {"image_url": {"url": url}} | {"file": {"file_data": url}}:
            media_type, _, data = url.removeprefix("data:").partition(";base64,")
            return Media(media_type, base64.b64decode(data), block.get("file", {}).get("filename", ""))
    return None
