"""What the Messages API refuses in a request's fields and in the order of its turns."""

from collections.abc import Container
from typing import Any

from cordbot.sandbox.model.billing import CLAUDE_MODELS, MAX_OUTPUT_TOKENS
from cordbot.sandbox.model.script import turns_of
from cordbot.sandbox.model.wire import Json, Refusal, Shape, blocks_of, check_variant, seal

BODY = Shape(
    {"model": str, "max_tokens": int, "messages": list},
    {
        **dict.fromkeys(("cache_control", "diagnostics"), dict | None),
        **dict.fromkeys(("metadata", "output_config", "thinking", "tool_choice"), dict),
        **dict.fromkeys(("inference_geo", "service_tier", "speed"), str | None),
        **dict.fromkeys(("stop_sequences", "tools"), list),
        "container": str | dict | None,
        "stream": bool,
        "system": str | list,
    },
)
BETA_FIELDS = {"context_management": "context-management-2025-06-27"}
BINDING_BETA = "thinking-binding-controls-2026-08-01"
MARKER = Shape({"type": str}, {"ttl": str})
OUTPUT_CONFIG = Shape({}, {"effort": str | None, "format": dict | None})
EFFORTS = (None, "low", "medium", "high", "xhigh", "max")
THINKING = {
    "adaptive": Shape({"type": str}, {"display": str | None, "block_binding": dict}),
    "between_tools": Shape({"type": str}),
}
TOOL_CHOICES = {
    "auto": Shape({"type": str}, {"disable_parallel_tool_use": bool}),
    "none": Shape({"type": str}),
}


def _block(required: Json, **optional: Any) -> Shape:
    return Shape({"type": str, **required}, {"cache_control": dict | None, **optional})


TEXT = {"text": _block({"text": str}, citations=list | None)}
RESULT_BLOCKS = TEXT | {
    "image": _block({"source": dict}, transformations=dict | None),
    "document": _block({"source": dict}, citations=dict | None, context=str | None, title=str | None),
    "search_result": _block({"content": list, "source": str, "title": str}, citations=dict),
}
SERVER_RESULTS = {
    f"{tool}_tool_result": _block({"tool_use_id": str, "content": list | dict}, caller=dict | None)
    for tool in (
        "tool_search",
        "web_search",
        "web_fetch",
        "code_execution",
        "bash_code_execution",
        "text_editor_code_execution",
    )
}
_CALL = {"id": str, "name": str, "input": dict}
BLOCKS_BY_ROLE = {
    "system": TEXT,
    "user": {
        **RESULT_BLOCKS,
        "tool_result": _block({"tool_use_id": str}, content=str | list, is_error=bool, status=str),
        "container_upload": _block({"file_id": str}),
    },
    "assistant": {
        **TEXT,
        **SERVER_RESULTS,
        "thinking": Shape({"type": str, "thinking": str, "signature": str}),
        "redacted_thinking": Shape({"type": str, "data": str}),
        "tool_use": _block(_CALL, caller=dict | None, toolset_name=str | None),
        "server_tool_use": _block(_CALL, caller=dict | None),
    },
}
MESSAGES = dict.fromkeys(BLOCKS_BY_ROLE, Shape({"role": str, "content": str | list}))


def check_fields(body: Any, betas: str, own_blanks: Container[str]) -> None:
    """`own_blanks` are the whitespace-only texts that the model wrote, and so takes back."""
    allowed = {name: dict for name, beta in BETA_FIELDS.items() if beta in betas}
    Shape(BODY.required, {**BODY.optional, **allowed}).check(body)
    if body["model"] not in CLAUDE_MODELS:
        raise Refusal(f"model: {body['model']}", 404)
    if not 1 <= body["max_tokens"] <= MAX_OUTPUT_TOKENS:
        raise Refusal(f"must be between 1 and {MAX_OUTPUT_TOKENS}", path="max_tokens")
    if "thinking" in body:
        check_variant(body["thinking"], THINKING, "thinking")
        if "block_binding" in body["thinking"] and BINDING_BETA not in betas:
            raise Refusal("Extra inputs are not permitted", path="thinking.adaptive.block_binding")
    if "tool_choice" in body:
        check_variant(body["tool_choice"], TOOL_CHOICES, "tool_choice")
    OUTPUT_CONFIG.check(body.get("output_config", {}), "output_config")
    if body.get("output_config", {}).get("effort") not in EFFORTS:
        raise Refusal("unknown effort", path="output_config.effort")
    check_marker(body, "request")
    _check_blocks(body.get("system") or [], TEXT, "system", "system")
    if not body["messages"]:
        raise Refusal("at least one message is required", path="messages")
    for index, message in enumerate(body["messages"]):
        path = f"messages.{index}"
        role = check_variant(message, MESSAGES, path, tag="role")
        if not message["content"]:
            raise Refusal("all messages must have non-empty content", path=path)
        blanks = own_blanks if role == "assistant" else ()
        _check_blocks(message["content"], BLOCKS_BY_ROLE[role], role, f"{path}.content", blanks)


def check_marker(holder: Json, path: str) -> None:
    if (marker := holder.get("cache_control")) is not None:
        check_variant(marker, {"ephemeral": MARKER}, f"{path}.cache_control")
        if marker.get("ttl", "5m") not in ("5m", "1h"):
            raise Refusal("Input should be '5m' or '1h'", path=f"{path}.cache_control.ttl")


def _check_blocks(
    content: str | list[Json], shapes: dict[str, Shape], role: str, where: str, blanks: Container[str] = ()
) -> None:
    for index, block in enumerate(blocks_of(content)):
        path = f"{where}.{index}"
        kind = check_variant(block, shapes, path)
        check_marker(block, path)
        if kind == "text" and not block["text"].strip() and block["text"] not in blanks:
            raise Refusal("text content blocks must contain non-whitespace text", path=path)
        if kind == "text" and block.get("citations") and role != "assistant":
            raise Refusal("citations are only allowed on assistant text", path=path)
        if kind == "tool_result":
            if block.get("is_error") and not block.get("content"):
                raise Refusal("content cannot be empty if `is_error` is true", path=path)
            if "status" in block and "is_error" in block:
                raise Refusal("`status` cannot be combined with `is_error`", path=path)
            _check_blocks(block.get("content") or [], RESULT_BLOCKS, role, f"{path}.content")


def check_turns(body: Json) -> list[Json]:
    """Refuse a conversation that is out of order. Returns the server tool calls that await a result."""
    turns = turns_of(body["messages"])
    tools = {tool["name"]: tool for tool in body.get("tools", [])}
    pairing = _Pairing(can_wait=tools.get("wait", {}).get("type") == "wait_20261101")
    if all(role != "user" for role, _, _ in turns):
        raise Refusal("at least one user message is required", path="messages")
    for index, (role, blocks, path) in enumerate(turns):
        if role == "assistant":
            pairing.assistant(blocks, path)
        elif role == "user":
            pairing.user(blocks, path)
        else:
            if not index or (
                turns[index - 1][0] != "user" and not _ends_in_server_result(turns[index - 1][1])
            ):
                raise Refusal("a system message must follow a user turn or a server tool result", path=path)
            if index + 1 < len(turns) and turns[index + 1][0] == "user":
                raise Refusal("a system message cannot be followed by a user turn", path=path)
    role, blocks, path = turns[-1]
    pairing.check_answered(path)
    if role == "assistant" and not pairing.open_on_server and not _ends_in_server_result(blocks):
        raise Refusal("This model does not support assistant message prefill.", path=path)
    for call in pairing.open_on_server.values():
        if call["name"].removeprefix("bash_").removeprefix("text_editor_") not in tools:
            raise Refusal(f"`{call['name']}` has a call with no result, but is missing from `tools`")
    return list(pairing.open_on_server.values())


def _ends_in_server_result(blocks: list[Json]) -> bool:
    return blocks[-1]["type"] in SERVER_RESULTS


class _Pairing:
    def __init__(self, can_wait: bool) -> None:
        self.can_wait = can_wait
        self.seen: set[str] = set()
        self.unanswered: set[str] = set()
        self.running: set[str] = set()
        self.open_on_server: dict[str, Json] = {}

    def check_answered(self, path: str) -> None:
        if self.unanswered:
            ids = ", ".join(sorted(self.unanswered))
            raise Refusal(
                f"`tool_use` ids were found without `tool_result` blocks immediately after: {ids}", path=path
            )

    def assistant(self, blocks: list[Json], path: str) -> None:
        self.check_answered(path)
        for block in blocks:
            kind = block["type"]
            if kind in ("tool_use", "server_tool_use"):
                if block["id"] in self.seen:
                    raise Refusal("`tool_use` ids must be unique", path=path)
                self.seen.add(block["id"])
            if kind == "tool_use":
                self.unanswered.add(block["id"])
            elif kind == "server_tool_use":
                self.open_on_server[block["id"]] = block
            elif kind in SERVER_RESULTS and not self.open_on_server.pop(block["tool_use_id"], None):
                raise Refusal(f"`{kind}` has no `server_tool_use` before it", path=path)
            _check_seals(block, path)

    def user(self, blocks: list[Json], path: str) -> None:
        results = [block for block in blocks if block["type"] == "tool_result"]
        if blocks[: len(results)] != results:
            raise Refusal("`tool_result` blocks must come before any other content", path=path)
        if self.open_on_server and len(results) < len(blocks):
            raise Refusal(
                "only `tool_result` blocks may follow a `server_tool_use` with no result", path=path
            )
        for result in results:
            call = result["tool_use_id"]
            if call not in self.unanswered and call not in self.running:
                raise Refusal(f"unexpected `tool_use_id` found in `tool_result` blocks: {call}", path=path)
            if "status" in result and not self.can_wait:
                raise Refusal("`status` needs the wait tool", path=path)
            self.unanswered.discard(call)
            (self.running.add if result.get("status") == "running" else self.running.discard)(call)
        self.check_answered(path)


def _check_seals(block: Json, path: str) -> None:
    if block["type"] == "web_search_tool_result" and isinstance(block["content"], list):
        sealed, field = block["content"], "encrypted_content"
    else:
        citations = block.get("citations") or ()
        sealed = [each for each in citations if each.get("type") == "web_search_result_location"]
        field = "encrypted_index"
    if any(each.get(field) != seal(field, str(each.get("url"))) for each in sealed):
        raise Refusal(f"Invalid `{field}`", path=path)
