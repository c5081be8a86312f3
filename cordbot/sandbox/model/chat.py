"""One exchange in the OpenAI-compatible dialect, driven by the same script."""

from pydantic_core import to_json

from cordbot.sandbox.model.answer import Rendered, call_blocks, fit, pieces
from cordbot.sandbox.model.billing import Usage
from cordbot.sandbox.model.chat_rules import ChatServer, read_chat, signature_of
from cordbot.sandbox.model.request import ModelRequest
from cordbot.sandbox.model.script import Reply
from cordbot.sandbox.model.wire import Json, Refusal, new_id, tokens_in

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
