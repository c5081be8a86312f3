"""Any server that speaks OpenAI's chat completions, through the official SDK."""

import base64
import re
import secrets
from collections.abc import Callable, Mapping, Sequence

import openai
from pydantic_core import to_json

from cordbot.agent.providers.errors import ModelError, unfinished
from cordbot.agent.providers.interface import (
    ContentPart,
    Json,
    Media,
    ModelRequest,
    Price,
    Response,
    Stop,
    Text,
    ToolCall,
    ToolResult,
)
from cordbot.agent.providers.prices import PriceList, Usage
from cordbot.agent.providers.streaming import (
    BYTES_PER_TOKEN,
    DONE,
    NO_OUTPUT,
    NO_REPLY,
    STALL_SECONDS,
    Endpoint,
    parse_cut_input,
    parse_input,
    sendable,
    timeouts,
    usable_key,
)

STOPS: dict[str | None, Stop] = {
    "stop": "done",
    "tool_calls": "done",  # Some servers say "stop" with calls too, so the two are treated alike.
    "length": "max_tokens",
    "model_length": "context_full",  # Mistral says this.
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

    def user_messages(self, results: Sequence[ToolResult], parts: Sequence[ContentPart]) -> list[Json]:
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

    async def call(self, request: ModelRequest, on_start: Callable[[], None]) -> Response:
        self.prices.context_window(request.model)  # Spend nothing on a model that has no price.
        body = _body(request)
        return await self._endpoint.stream(
            "/chat/completions",
            body,
            on_start,
            request.progress,
            read=lambda chunks: self._read(chunks, request, body),
            estimate=lambda chunks: self.prices.cost(request.model, _usage(chunks, body)),
        )

    def _read(self, chunks: list[Json], request: ModelRequest, body: Json) -> Response:
        choices = [choice for chunk in chunks for choice in chunk.get("choices") or ()]
        usage = _usage(chunks, body)
        reason = next(
            (choice["finish_reason"] for choice in reversed(choices) if choice.get("finish_reason")), None
        )
        last = chunks[-1]
        if not reason and choices and (last is DONE or (last.get("usage") and not last.get("choices"))):
            reason = "length" if usage.output >= request.max_tokens else "stop"  # Some servers omit it.
        if (stop := STOPS.get(reason)) is None:
            raise unfinished(f"could not be used ({reason})" if reason else "ended early")

        deltas = [choice.get("delta") or {} for choice in choices]
        text, thinking = _text_and_thinking(deltas)
        refusal, reasoning = (
            "".join([delta.get(field) or "" for delta in deltas])
            for field in ("refusal", "reasoning_content")
        )
        sent = _tool_calls(deltas) if stop in ("done", "max_tokens") and not refusal else []
        cut = None
        if sent and stop == "max_tokens":
            if cut := parse_cut_input(sent[-1]["function"]["arguments"]):
                sent[-1]["function"]["arguments"] = to_json(cut[0]).decode()
            else:
                sent = []
        calls = [
            ToolCall(call["id"], call["function"]["name"], parse_input(call["function"]["arguments"]))
            for call in sent
        ]
        message: Json = {"role": "assistant", "content": text or (None if calls else NO_REPLY)}
        if calls:
            message["tool_calls"] = sent
        # Servers that send reasoning, in whichever form, want it back in that form.
        if reasoning:
            message["reasoning_content"] = reasoning
        if thinking:
            thought = {"type": "thinking", "thinking": [{"type": "text", "text": thinking}]}
            said = [{"type": "text", "text": message["content"]}] if message["content"] else []
            message["content"] = [thought, *said]
        message |= _extra_content(deltas)
        return Response(
            message=message,
            text=text,
            calls=calls,
            stop="refusal" if refusal else "tools" if calls and not cut else stop,
            detail=refusal
            or ("The provider's content filter stopped the reply." if stop == "refusal" else ""),
            cost=self.prices.cost(request.model, usage),
            input_tokens=usage.prompt,
            output_tokens=usage.output,
            conversation_tokens=usage.prompt + usage.output,
            cut_field=cut[1] if cut else "",
        )

    async def upload(self, name: str, data: bytes) -> str:
        raise ModelError("account", "This provider runs no code, so it takes no files.")

    async def download(self, file_id: str) -> tuple[str, bytes]:
        raise ModelError("account", "This provider runs no code, so it makes no files.")

    async def close(self) -> None:
        await self._client.close()


def _content(parts: Sequence[ContentPart]) -> str | list[Json]:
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


def _body(request: ModelRequest) -> Json:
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


def _text_and_thinking(deltas: list[Json]) -> tuple[str, str]:
    """Content is a string, but for Mistral's reasoning models, which also send lists of typed parts."""
    text: list[str] = []
    thinking: list[str] = []
    for delta in deltas:
        if isinstance(content := delta.get("content") or "", str):
            text.append(content)
            continue
        for part in content:
            text.append(part.get("text") or "")
            thinking += (inner.get("text") or "" for inner in part.get("thinking") or ())
    return "".join(text), "".join(thinking)


def _extra_content(pieces: list[Json]) -> Json:
    """Gemini signs its thinking here, and refuses a turn that comes back without the signature."""
    extra = next(filter(None, (piece.get("extra_content") for piece in pieces)), None)
    return {"extra_content": extra} if extra else {}


def _tool_calls(deltas: list[Json]) -> list[Json]:
    grouped: list[list[Json]] = []
    latest: dict[int | None, list[Json]] = {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or ()):
        index = piece.get("index")
        # Gemini gives its calls no index, or the same one, so a name under a new id also begins a call.
        is_named = (piece.get("function") or {}).get("name")
        if index not in latest or (
            is_named and (index is None or piece.get("id") not in (None, "", latest[index][0].get("id")))
        ):
            latest[index] = []
            grouped.append(latest[index])
        latest[index].append(piece)
    calls: list[Json] = []
    for pieces in grouped:
        functions = [piece.get("function") or {} for piece in pieces]
        name = next((function["name"] for function in functions if function.get("name")), "")
        arguments = "".join(function.get("arguments") or "" for function in functions) or "{}"
        call_id = pieces[0].get("id")
        # Approvals and results are matched by id, and some servers give every call the same one.
        if not call_id or any(call["id"] == call_id for call in calls):
            call_id = f"call_{secrets.token_hex(12)}"
        called = {"name": name, "arguments": arguments}
        calls.append({"id": call_id, "type": "function", "function": called} | _extra_content(pieces))
    return calls


def _usage(chunks: list[Json], body: Json) -> Usage:
    counts = next((chunk["usage"] for chunk in reversed(chunks) if chunk.get("usage")), None)
    if counts is None:  # The stream was cut or the server does not count, and a budget must still run down.
        deltas = [choice.get("delta") or {} for chunk in chunks for choice in chunk.get("choices") or ()]
        written = [*_text_and_thinking(deltas), *(delta.get("reasoning_content") or "" for delta in deltas)]
        written += (call["function"]["arguments"] for call in _tool_calls(deltas))
        sizes = len(to_json(body)), len("".join(written).encode())
        return Usage(int(sizes[0] / BYTES_PER_TOKEN), int(sizes[1] / BYTES_PER_TOKEN))
    prompt = counts.get("prompt_tokens") or 0
    cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    # xAI and Gemini bill reasoning as output, but count it only in the total.
    output = max(counts.get("completion_tokens") or 0, (counts.get("total_tokens") or 0) - prompt)
    return Usage(prompt, output, cached)
