"""The OpenAI-compatible dialect: the rules of a request, and one exchange driven by the same script."""

import functools
from typing import Literal

from pydantic_core import from_json, to_json

from cordbot.sandbox.model.answer import Rendered, call_blocks, fit, pieces
from cordbot.sandbox.model.billing import CHAT_MODELS, Usage
from cordbot.sandbox.model.media import IMAGE_TYPES
from cordbot.sandbox.model.script import ModelRequest, Reply, text_of
from cordbot.sandbox.model.tools import TOOL_NAME, check_schema
from cordbot.sandbox.model.wire import (
    Json,
    Refusal,
    Shape,
    blocks_of,
    check_variant,
    new_id,
    parse,
    seal,
    tokens_in,
)

# Whose habits the server has. Gemini signs calls and gives them no index. xAI counts reasoning only in the
# total, and may give no `finish_reason`. Mistral sends thinking as a list of parts.
ChatServer = Literal["openai", "gemini", "xai", "mistral"]

BODY = Shape(
    {"model": str, "messages": list},
    {
        **dict.fromkeys(("max_tokens", "max_completion_tokens", "seed"), int | None),
        **dict.fromkeys(("temperature", "top_p"), int | float | None),
        **dict.fromkeys(("stream", "parallel_tool_calls", "store"), bool | None),
        **dict.fromkeys(("stream_options", "response_format", "metadata"), dict | None),
        **dict.fromkeys(("user", "reasoning_effort", "prompt_cache_key"), str | None),
        "stop": str | list | None,
        "tool_choice": str | dict,
        "tools": list,
    },
)
_SAID = Shape({"role": str, "content": str | list}, {"name": str})
MESSAGES = {
    **dict.fromkeys(("system", "developer", "user"), _SAID),
    "assistant": Shape(
        {"role": str}, {"content": str | list | None, "tool_calls": list, "refusal": str | None}
    ),
    "tool": Shape({"role": str, "content": str | list, "tool_call_id": str}),
}
TEXT = {"text": Shape({"type": str, "text": str})}
USER_PARTS = TEXT | {kind: Shape({"type": str, kind: dict}) for kind in ("image_url", "file")}
TOOL = {"function": Shape({"type": str, "function": dict})}
FUNCTION = Shape({"name": str}, {"description": str, "parameters": dict, "strict": bool | None})
CALL = {"function": Shape({"type": str, "id": str, "function": dict})}
CALLED = Shape({"name": str, "arguments": str})


def read_chat(body: Json, server: ChatServer) -> tuple[str, list[Json]]:
    """Check a request, and return its system prompt and its other messages."""
    BODY.check(body)
    if body["model"] not in CHAT_MODELS:
        raise Refusal(f"The model `{body['model']}` does not exist.", 404, code="model_not_found")
    if "max_tokens" in body and body["model"].startswith("gpt-5"):
        raise Refusal("not supported with this model; use max_completion_tokens", path="max_tokens")
    if body.get("stream_options") and not body.get("stream"):
        raise Refusal("only allowed when `stream` is true", path="stream_options")
    if "tools" in body:
        _check_tools(to_json(body["tools"]))

    system: list[str] = []
    messages: list[Json] = []
    unanswered: set[str] = set()
    for index, message in enumerate(body["messages"]):
        path = f"messages.{index}"
        role = check_variant(message, MESSAGES, path, tag="role")
        parts = blocks_of(message.get("content") or [])
        if server == "mistral" and role == "assistant":
            parts = [part for part in parts if part.get("type") != "thinking"]
        blocks = [_read_part(part, role, f"{path}.content.{n}") for n, part in enumerate(parts)]
        if role == "tool":
            if (call := message["tool_call_id"]) not in unanswered:
                raise Refusal("a 'tool' message must answer a preceding message's 'tool_calls'", path=path)
            unanswered.remove(call)
            role, blocks = "user", [{"type": "tool_result", "tool_use_id": call, "content": blocks}]
        elif unanswered:
            break
        elif role == "assistant":
            calls = _read_calls(_unsigned(message, path) if server == "gemini" else message, path)
            blocks, unanswered = blocks + calls, {call["id"] for call in calls}
        if role in ("system", "developer"):
            system.append(text_of(blocks))
        else:
            messages.append({"role": role, "content": blocks})
    if unanswered:
        raise Refusal(f"'tool_calls' must be followed by a 'tool' message for each id: {sorted(unanswered)}")
    if not messages:
        raise Refusal("at least one message is required", path="messages")
    return "\n".join(system), messages


def signature_of(call_id: str) -> Json:
    return {"google": {"thought_signature": seal(call_id)}}


def _unsigned(message: Json, path: str) -> Json:
    """Gemini signs the first call of a turn, and wants that signature back."""
    if not message.get("tool_calls"):
        return message
    first, *others = map(dict, message["tool_calls"])
    if first.pop("extra_content", None) != signature_of(str(first.get("id"))):
        raise Refusal("Function call is missing a thought_signature in functionCall parts.", path=path)
    return message | {"tool_calls": [first, *others]}


@functools.lru_cache(maxsize=64)
def _check_tools(encoded: bytes) -> None:
    if not 1 <= len(tools := from_json(encoded)) <= 128:
        raise Refusal("expected between 1 and 128 tools", path="tools")
    for index, tool in enumerate(tools):
        check_variant(tool, TOOL, f"tools.{index}")
        FUNCTION.check(function := tool["function"], path := f"tools.{index}.function")
        if not TOOL_NAME.fullmatch(function["name"]):
            raise Refusal(f"does not match pattern '^{TOOL_NAME.pattern}$'", path=f"{path}.name")
        if "parameters" in function:
            check_schema(function["parameters"], f"{path}.parameters")


def _read_part(part: Json, role: str, path: str) -> Json:
    kind = check_variant(part, USER_PARTS if role == "user" else TEXT, path)
    if kind == "image_url":
        starts = ("https://", *(f"data:{media_type};base64," for media_type in IMAGE_TYPES))
        if not str(part[kind].get("url")).startswith(starts):
            raise Refusal("unsupported image", code="invalid_image_format", path=path)
        return {"type": "image"}
    if kind == "file":
        Shape({"filename": str, "file_data": str}).check(part[kind], f"{path}.file")
        if not part[kind]["file_data"].startswith("data:application/pdf;base64,"):
            raise Refusal("expected a PDF as a base64 data URL", path=path)
        return {"type": "document", "title": part[kind]["filename"]}
    return part


def _read_calls(message: Json, path: str) -> list[Json]:
    if message.get("tool_calls") == []:
        raise Refusal("expected at least one call", path=f"{path}.tool_calls")
    if message.get("content") is None and "tool_calls" not in message:
        raise Refusal("expected a string, got null", path=f"{path}.content")
    calls = []
    for call in message.get("tool_calls", ()):
        check_variant(call, CALL, f"{path}.tool_calls")
        CALLED.check(function := call["function"], f"{path}.tool_calls.function")
        arguments = parse(function["arguments"].encode())
        calls.append({"type": "tool_use", "id": call["id"], "name": function["name"], "input": arguments})
    return calls


FINISH_REASONS = {
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
OUT_OF_MONEY = ("credit balance", "spend limit", "usage limits", "billing")


class ChatExchange:
    def __init__(self, body: Json, context_window: int, now: float, server: ChatServer) -> None:
        self._server = server
        system, messages = read_chat(body, server)
        tokens = tokens_in(to_json([body.get("tools"), system, messages]))
        if tokens > context_window:
            message = f"This model's maximum context length is {context_window} tokens; you sent {tokens}."
            raise Refusal(message, code="context_length_exceeded")
        tools = [tool["function"]["name"] for tool in body.get("tools", ())]
        self.request = ModelRequest(body, messages, system, tools, Usage(tokens))
        self._context_left = context_window - tokens
        self._head = {"id": new_id("chatcmpl"), "created": int(now), "model": body["model"]}

    @staticmethod
    def error_body(refusal: Refusal) -> Json:
        code = "insufficient_quota" if any(words in str(refusal) for words in OUT_OF_MONEY) else refusal.code
        kind = "server_error" if refusal.status >= 500 else refusal.type
        return {"error": {"message": str(refusal), "type": kind, "param": refusal.path, "code": code}}

    def error_frame(self, refusal: Refusal) -> bytes:
        return b"data: %b\n\n" % to_json(self.error_body(refusal))

    def begin(self, reply: Reply) -> Rendered:
        if reply.server:
            raise ValueError("The script used a server tool, and chat completions have none.")
        request, body = self.request, self.request.body
        limit = body.get("max_completion_tokens") or body.get("max_tokens") or self._context_left
        content = [{"type": "text", "text": reply.text}] if reply.text else []
        answer = fit(content + call_blocks(reply, "call"), reply, limit, self._context_left)
        thought = reply.thinking if isinstance(reply.thinking, str) else ""
        reasoning_tokens = tokens_in(thought) if self._server == "xai" else 0
        request.usage.output_tokens = answer.output_tokens + reasoning_tokens
        request.dollars = request.usage.dollars(request.model)

        message: Json = {"role": "assistant", "content": None}
        frames, midway = [self._delta({"role": "assistant", "content": ""})], 1
        if thought and self._server == "mistral":
            part = {"type": "thinking", "thinking": [{"type": "text", "text": thought}]}
            frames.append(self._delta({"content": [part]}))
        for whole, streamed in answer.blocks:
            before = len(frames)
            if whole["type"] == "text":
                message["content"], template = streamed, self._delta({"content": "%b"})
            else:
                calls = message.setdefault("tool_calls", [])
                call, index = {"id": whole["id"], "type": "function"}, {"index": len(calls)}
                if self._server == "gemini":
                    call, index = call | ({} if calls else {"extra_content": signature_of(whole["id"])}), {}
                calls.append(call | {"function": {"name": whole["name"], "arguments": streamed}})
                opening = index | call | {"function": {"name": whole["name"], "arguments": ""}}
                frames.append(self._delta({"tool_calls": [opening]}))
                template = self._delta({"tool_calls": [index | {"function": {"arguments": "%b"}}]})
            frames += [template.replace(b'"%b"', piece) for piece in pieces(streamed, reply.deltas)]
            midway = (before + len(frames) + 1) // 2

        finish = FINISH_REASONS.get(answer.stop_reason, "stop")
        usage: Json = {"prompt_tokens": request.usage.input_tokens, "completion_tokens": answer.output_tokens}
        usage["total_tokens"] = sum(usage.values()) + reasoning_tokens
        if reasoning_tokens:
            usage["completion_tokens_details"] = {"reasoning_tokens": reasoning_tokens}
        frames.append(self._delta({}, None if self._server == "xai" else finish))
        if (body.get("stream_options") or {}).get("include_usage"):
            frames.append(self._chunk(choices=[], usage=usage))
        frames.append(b"data: [DONE]\n\n")
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        return Rendered(
            self._head | {"object": "chat.completion", "choices": choices, "usage": usage}, frames, midway
        )

    def _delta(self, delta: Json, finish: str | None = None) -> bytes:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])

    def _chunk(self, **fields: object) -> bytes:
        return b"data: %b\n\n" % to_json(self._head | {"object": "chat.completion.chunk"} | fields)
