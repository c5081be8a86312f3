"""A scripted reply as content blocks, cut where the room for output ends, and as frames to send."""

from dataclasses import dataclass
from typing import NamedTuple

from pydantic_core import from_json, to_json

from cordbot.sandbox.model.script import Reply
from cordbot.sandbox.model.wire import Json, new_id, tokens_in


class Block(NamedTuple):
    whole: Json
    streamed: str  # Its text, thinking or input JSON: the part that comes in deltas.


@dataclass(frozen=True)
class Answer:
    blocks: list[Block]
    stop_reason: str
    output_tokens: int


@dataclass(frozen=True)
class Rendered:
    whole: Json  # For a request that does not stream.
    frames: list[bytes]
    midway: int  # How many frames go out before a stream breaks.


def call_blocks(reply: Reply, id_prefix: str) -> list[Json]:
    return [
        {"type": "tool_use", "id": new_id(id_prefix), "name": call.name, "input": call.input}
        for call in reply.calls
    ]


def fit(content: list[Json], reply: Reply, max_tokens: int, context_left: int) -> Answer:
    room = left = min(max_tokens, context_left)
    blocks = []
    for block in content:
        kind = block["type"]
        streamed = to_json(block["input"]).decode() if "input" in block else block.get(kind, "")
        if tokens_in(streamed) > left:
            if kept := streamed[: left * 4]:
                part = {"input": from_json(kept, allow_partial=True)} if "input" in block else {kind: kept}
                blocks.append(Block(block | part, kept))
            return Answer(
                blocks, "max_tokens" if room == max_tokens else "model_context_window_exceeded", room
            )
        blocks.append(Block(block, streamed))
        left -= tokens_in(streamed)
    return Answer(blocks, reply.stop_reason or ("tool_use" if reply.calls else "end_turn"), room - left)


def pieces(text: str, count: int | None = None) -> list[bytes]:
    """The text in `count` even pieces, each a JSON string."""
    size = len(text)
    count = min(size, count or size // 20 + 2)
    return [to_json(text[size * n // count : size * (n + 1) // count]) for n in range(count)]
