"""Reads the words and the pictures out of a conversation, for a model that is to condense it or go on."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any

from cordbot.agent.providers import ContentPart, Media, Text
from cordbot.tree.result_validation import as_text

Messages = Sequence[dict[str, Any]]


def split_at_last_reply(messages: Messages) -> tuple[Messages, Messages]:
    """Split the messages into those that the model has answered and those that it has not."""
    end = max((at for at, each in enumerate(messages, start=1) if each["role"] == "assistant"), default=0)
    return messages[:end], messages[end:]


def transcript(messages: Messages, limit: int | None = None) -> str:
    """A conversation of any provider as plain text, without thinking or media, in at most so many bytes."""
    text = "\n\n".join(f"[{message['role']}]\n" + "\n".join(_words(message)) for message in messages)
    return text if limit is None else shortened(text, limit)


def words_in(messages: Messages) -> str:
    return "\n".join(_words(list(messages)))


def prose(message: dict[str, Any]) -> str:
    """What the model itself wrote in a reply, without its calls or their results."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(block["text"] if block["type"] == "text" else "\n" for block in content).strip()


def shortened(text: str, limit: int) -> str:
    """Cut the middle out of a text, to leave about `limit` bytes."""
    data = text.encode()
    if len(data) <= limit:
        return text
    head, tail = (part.decode(errors="ignore") for part in (data[: limit // 2], data[-limit // 2 :]))
    return f"{head}\n[{len(text) - len(head) - len(tail)} characters are left out here.]\n{tail}"


def _words(block: Any) -> Iterator[str]:
    if isinstance(block, str):
        yield block
    elif isinstance(block, list):
        for each in block:
            yield from _words(each)
    elif isinstance(block, dict):
        if "input" in block or "arguments" in block:
            yield f"{block.get('name')}({as_text(block.get('input', block.get('arguments')))})"
        if block.get("type") in ("base64", "image_url", "file"):
            yield "[A picture or PDF was shown here. It is not part of this text.]"
        if block.get("type") == "text":
            yield from _words(block.get("data"))  # A fetched page keeps its text here.
        for key in ("url", "text", "content", "source", "stdout", "tool_calls", "function"):
            yield from _words(block.get(key))


# One turn's pictures and PDFs must fit a request of their own, so that they can follow a summary.
MAX_TURN_BYTES = 15 * 2**20
MAX_TURN_TOKENS = 160_000
MAX_CAPTION = 200


def shown_in(messages: Sequence[dict[str, Any]]) -> list[ContentPart]:
    """What tools showed the model, each after the words that came with it."""
    parts: list[ContentPart] = []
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
    """Return the picture or PDF in a block of any provider, if it has one."""
    match block:
        case {"source": {"type": "base64", "media_type": media_type, "data": data}}:
            return Media(media_type, base64.b64decode(data), block.get("title") or "")
        case {"image_url": {"url": url}} | {"file": {"file_data": url}}:
            media_type, _, data = url.removeprefix("data:").partition(";base64,")
            return Media(media_type, base64.b64decode(data), block.get("file", {}).get("filename", ""))
    return None
