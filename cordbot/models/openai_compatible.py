"""Any server that speaks OpenAI's chat completions, through the official SDK."""

import base64
import re
import secrets
from collections.abc import Callable, Mapping, Sequence

import openai
from pydantic_core import to_json

from cordbot.models.errors import ModelError, unfinished
from cordbot.models.interface import (
    Json,
    Media,
    Part,
    Price,
    Request,
    Response,
    Stop,
    Text,
    ToolCall,
    ToolResult,
)
from cordbot.models.prices import PriceList, Usage
from cordbot.models.streaming import (
    NO_OUTPUT,
    NO_REPLY,
    STALL_SECONDS,
    Endpoint,
    parse_input,
    sendable,
    timeouts,
    usable_key,
)

STOPS: dict[str | None, Stop] = {
    "stop": "done",
    "tool_calls": "done",  # Whether there are calls decides: some servers say "stop" for both.
    "length": "max_tokens",
    "content_filter": "refusal",
}
# OpenAI's own models refuse `max_tokens`, and many other servers ignore its newer name.
OPENAI_MODEL = re.compile(r"gpt-\d|o\d")


class OpenAICompatible:
    def __init__(
        self,
        api_key: str,
        base_url: str | None = None,
        prices: Mapping[str, Price] | None = None,
        *,
        stall_seconds: float = STALL_SECONDS,
    ) -> None:
        self._client = openai.AsyncOpenAI(
            api_key=usable_key(api_key or "no-key"),  # A local server needs none, but the SDK does.
            base_url=base_url,
            max_retries=0,
            timeout=timeouts(stall_seconds),
            http_client=openai.DefaultAioHttpClient(),
        )
        self._endpoint = Endpoint(self._client.base_url.host, openai, self._client)
        self.prices = PriceList(prices or {}, url=str(self._client.base_url))

    def user_messages(self, results: Sequence[ToolResult], parts: Sequence[Part]) -> list[Json]:
        messages: list[Json] = []
        for result in results:
            text = (
                "\n\n".join(sendable(part) for part in result.content if isinstance(part, Text)) or NO_OUTPUT
            )
            text = f"Error: {text}" if result.is_error else text
            messages.append({"role": "tool", "tool_call_id": result.call_id, "content": text})
        # A tool message holds only text, so its images and PDFs follow in the user's.
        media = [part for result in results for part in result.content if isinstance(part, Media)]
        if content := _content([*media, *parts]):
            messages.append({"role": "user", "content": content})
        return messages

    async def call(self, request: Request, on_start: Callable[[], None]) -> Response:
        self.prices.context_window(request.model)  # Spend nothing on a model that has no price.
        body = _body(request)
        chunks = await self._endpoint.stream("/chat/completions", body, on_start)
        choices = [choice for chunk in chunks for choice in chunk.get("choices") or ()]
        reason = next(
            (choice["finish_reason"] for choice in reversed(choices) if choice.get("finish_reason")), None
        )
        if (stop := STOPS.get(reason)) is None:
            raise unfinished(f"could not be used ({reason})" if reason else "ended early")

        deltas = [choice.get("delta") or {} for choice in choices]
        text, refusal, reasoning = (
            "".join([delta.get(field) or "" for delta in deltas])
            for field in ("content", "refusal", "reasoning_content")
        )
        sent = _tool_calls(deltas) if stop == "done" and not refusal else []
        calls = [
            ToolCall(call["id"], call["function"]["name"], parse_input(call["function"]["arguments"]))
            for call in sent
        ]
        message: Json = {"role": "assistant", "content": text or (None if calls else NO_REPLY)}
        if calls:
            message["tool_calls"] = sent
        if reasoning:  # Servers that send it want it back.
            message["reasoning_content"] = reasoning
        usage = _usage(chunks, body, message)
        return Response(
            message=message,
            text=text,
            calls=calls,
            stop="refusal" if refusal else "tools" if calls else stop,
            detail=refusal
            or ("The provider's content filter stopped the reply." if stop == "refusal" else ""),
            cost=self.prices.cost(request.model, usage),
            input_tokens=usage.prompt,
            output_tokens=usage.output,
        )

    async def upload(self, name: str, data: bytes) -> str:
        raise ModelError("account", "This provider runs no code, so it takes no files.")

    async def download(self, file_id: str) -> tuple[str, bytes]:
        raise ModelError("account", "This provider runs no code, so it makes no files.")

    async def close(self) -> None:
        await self._client.close()


def _content(parts: Sequence[Part]) -> str | list[Json]:
    content: list[Json] = []
    for part in parts:
        if isinstance(part, Text) and part.text.strip():
            content.append({"type": "text", "text": sendable(part)})
        elif isinstance(part, Media):
            url = f"data:{part.media_type};base64,{base64.b64encode(part.data).decode()}"
            if part.media_type == "application/pdf":
                content.append(
                    {"type": "file", "file": {"filename": part.name or "file.pdf", "file_data": url}}
                )
            else:
                content.append({"type": "image_url", "image_url": {"url": url}})
    if all(each["type"] == "text" for each in content):  # Every server takes a plain string.
        return "\n\n".join(each["text"] for each in content)
    return content


def _body(request: Request) -> Json:
    system = [{"role": "system", "content": request.system}] if request.system.strip() else []
    body: Json = {
        "model": request.model,
        "messages": [*system, *request.messages],
        "max_completion_tokens" if OPENAI_MODEL.match(request.model) else "max_tokens": request.max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    functions = [
        {"name": tool["name"], "description": tool.get("description", ""), "parameters": tool["input_schema"]}
        for tool in request.tools
        if "input_schema" in tool  # The rest run on Anthropic's servers.
    ]
    if functions:
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    return body


def _tool_calls(deltas: list[Json]) -> list[Json]:
    grouped: dict[object, list[Json]] = {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or ()):
        grouped.setdefault(piece.get("index", piece.get("id")), []).append(piece)
    calls: list[Json] = []
    for pieces in grouped.values():
        functions = [piece.get("function") or {} for piece in pieces]
        name = next((function["name"] for function in functions if function.get("name")), "")
        arguments = "".join(function.get("arguments") or "" for function in functions) or "{}"
        call_id = pieces[0].get("id")
        # Approvals and results are matched by id, and some servers give every call the same one.
        if not call_id or any(call["id"] == call_id for call in calls):
            call_id = f"call_{secrets.token_hex(12)}"
        calls.append({"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}})
    return calls


def _usage(chunks: list[Json], body: Json, message: Json) -> Usage:
    counts = next((chunk["usage"] for chunk in reversed(chunks) if chunk.get("usage")), None)
    if counts is None:  # A budget must still run down, so guess high.
        return Usage(len(to_json(body)) // 3, len(to_json(message)) // 3)
    cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    return Usage(counts["prompt_tokens"], counts["completion_tokens"], cached)
