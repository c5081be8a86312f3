"""A conversation as plain text, for a model that is to condense it or go on from it."""

from collections.abc import Iterator, Sequence
from typing import Any

from cordbot.tree.results import as_text

Messages = Sequence[dict[str, Any]]


def split_at_last_reply(messages: Messages) -> tuple[Messages, Messages]:
    """Those that the model has answered, and those that it has not."""
    end = max((at for at, each in enumerate(messages, start=1) if each["role"] == "assistant"), default=0)
    return messages[:end], messages[end:]


def transcript(messages: Messages, most: int | None = None) -> str:
    """A conversation of any provider as plain text, without thinking or media, in at most so many bytes."""
    text = "\n\n".join(f"[{message['role']}]\n" + "\n".join(_words(message)) for message in messages)
    return text if most is None else shortened(text, most)


def words_in(messages: Messages) -> str:
    return "\n".join(_words(list(messages)))


def prose(message: dict[str, Any]) -> str:
    """What the model itself wrote in a reply, without its calls or their results."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(block["text"] if block["type"] == "text" else "\n" for block in content).strip()


def shortened(text: str, most: int) -> str:
    """Its beginning and its end, in about `most` bytes."""
    data = text.encode()
    if len(data) <= most:
        return text
    head, tail = (part.decode(errors="ignore") for part in (data[: most // 2], data[-most // 2 :]))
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
            yield from _words(block.get("data"))  # A fetched page.
        for key in ("url", "text", "content", "source", "stdout", "tool_calls", "function"):
            yield from _words(block.get(key))
