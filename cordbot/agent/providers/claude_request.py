"""The body of a Messages request, with its cache breakpoints placed."""

import re

from cordbot.agent.providers.interface import Json, ModelRequest

MARKER = {"type": "ephemeral"}
LONG_MARKER = {"type": "ephemeral", "ttl": "1h"}
MAX_MARKERS = 4
LOOK_BACK = 20  # How many blocks back from a breakpoint the API searches for a cached prefix.
# Some earlier models, such as Haiku 4.5, refuse a request that sets an effort.
TAKES_EFFORT = re.compile(r"claude-[a-z]+-([5-9]|\d\d)\b")
# An upload may be neither inside a tool result nor, while a server tool is running, beside one.
NOT_UPLOADED = {
    "type": "text",
    "text": "That file did not reach your container, as another tool was still running. Send it again.",
}

BlockPosition = tuple[int, int]  # These index a message and a block within it.


def request_body(request: ModelRequest) -> Json:
    marker = LONG_MARKER if request.long_prefix else MARKER
    body: Json = {"model": request.model, "max_tokens": request.max_tokens, "stream": True}
    if request.tools:
        body["tools"] = request.tools
    if request.system.strip():
        body["system"] = [{"type": "text", "text": request.system, "cache_control": marker}]
    elif request.tools:
        body["tools"] = [*request.tools[:-1], request.tools[-1] | {"cache_control": marker}]
    if request.effort and TAKES_EFFORT.match(request.model):
        body["output_config"] = {"effort": request.effort}
    if request.container:
        body["container"] = request.container
    body["messages"] = messages = _results_only_while_server_waits(request.messages)
    _place_markers(messages, request.cache_conversation)
    return body


def _results_only_while_server_waits(stored: list[Json]) -> list[Json]:
    """Copy the messages, moving whatever follows tool results into the last of them where the API insists.

    It does so while a server tool's result is still to come. The move depends only on earlier messages,
    so every later request repeats it and thinking signatures hold.
    """
    messages: list[Json] = []
    waiting: set[str] = set()
    for message in stored:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
        if message["role"] == "assistant":
            waiting.update(block["id"] for block in blocks if block["type"] == "server_tool_use")
            waiting.difference_update(block.get("tool_use_id") for block in blocks)
        elif waiting:
            if messages[-1]["role"] == "user":
                blocks = messages.pop()["content"] + blocks
            blocks = _fold_into_results(blocks)
        messages.append({"role": message["role"], "content": blocks})
    return messages


def _fold_into_results(blocks: list[Json]) -> list[Json]:
    results = [block for block in blocks if block["type"] == "tool_result"]
    if not results:
        return blocks
    others = [
        NOT_UPLOADED if block["type"] == "container_upload" else _unmarked(block)
        for block in blocks
        if block["type"] != "tool_result"
    ]
    return [*results[:-1], results[-1] | {"content": results[-1]["content"] + others}]


def _place_markers(messages: list[Json], cache_conversation: bool) -> None:
    blocks = [
        ((m, b), block) for m, message in enumerate(messages) for b, block in enumerate(message["content"])
    ]
    asked = [place for place, block in blocks if "cache_control" in block]
    wanted: list[BlockPosition] = []
    if cache_conversation:
        markable = [
            place for place, block in blocks if block["type"] not in ("thinking", "redacted_thinking")
        ]
        wanted += markable[-1:]
        # After a turn with many calls, the last request's end is too far back to be found unaided.
        reply = max((m for m, message in enumerate(messages) if message["role"] == "assistant"), default=0)
        if sum(len(message["content"]) for message in messages[reply:]) >= LOOK_BACK:
            wanted += [place for place in markable if place[0] < reply][-1:]
    kept = list(dict.fromkeys([*wanted, *reversed(asked)]))[: MAX_MARKERS - 1]  # One is on the shared prefix.
    for m, b in {*asked, *kept}:
        block = _unmarked(messages[m]["content"][b])
        messages[m]["content"][b] = block | {"cache_control": MARKER} if (m, b) in kept else block


def _unmarked(block: Json) -> Json:
    return {name: value for name, value in block.items() if name != "cache_control"}
