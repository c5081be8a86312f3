"""Claude, through the official SDK."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import anthropic
import structlog
from cachetools import LRUCache

from cordbot.agent.providers.claude_reply import cost_so_far, read_reply
from cordbot.agent.providers.claude_request import MARKER, request_body
from cordbot.agent.providers.clouds import CloudAccess
from cordbot.agent.providers.errors import ModelError
from cordbot.agent.providers.interface import (
    ContainerUpload,
    ContentPart,
    Json,
    Media,
    ModelRequest,
    Price,
    Response,
    Text,
    ToolResult,
)
from cordbot.agent.providers.prices import PriceList
from cordbot.agent.providers.streaming import (
    NO_OUTPUT,
    STALL_SECONDS,
    Endpoint,
    FixedKeyEndpoint,
    sendable,
    timeouts,
    usable_key,
)

BINDING_BETA = {"anthropic-beta": "thinking-binding-controls-2026-08-01"}
DROP_UNBOUND_THINKING = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
CONTAINER_REPLACED = (
    "Your code execution container has expired, and the next one starts empty. "
    "Send again, or make again, any file that you still need there."
)
# Anthropic deletes an uploaded file after this long. The run keeps its own copy.
UPLOAD_SECONDS = 7 * 86_400
log = structlog.get_logger()


class Claude:
    def __init__(
        self,
        access: str | CloudAccess,
        base_url: str | None = None,
        prices: Mapping[str, Price] | None = None,
        *,
        workspace_id: str | None = None,
        stall_seconds: float = STALL_SECONDS,
    ) -> None:
        """`access` is an Anthropic API key, or a cloud."""
        http = anthropic.DefaultAioHttpClient()
        options: Json = {"max_retries": 0, "timeout": timeouts(stall_seconds), "http_client": http}
        self._endpoint: Endpoint
        if isinstance(access, str):
            workspace = {"anthropic-workspace-id": workspace_id.strip()} if workspace_id else None
            self._client = anthropic.AsyncAnthropic(
                api_key=usable_key(access), base_url=base_url, default_headers=workspace, **options
            )
            self._endpoint = FixedKeyEndpoint("Anthropic", anthropic, self._client, http)
            self._model_prefix = ""
        else:
            self._client, self._model_prefix = access.client(options), access.model_prefix
            self._endpoint = Endpoint(
                access.name, anthropic, self._client, access.credential_errors(), access.rewrites_body
            )
        self.prices = PriceList(prices or {}, anthropic=True)
        # These are the conversations whose thinking the API has refused, by their first signature.
        self._unbound: LRUCache[str | None, bool] = LRUCache(1024)

    def user_messages(self, results: Sequence[ToolResult], parts: Sequence[ContentPart]) -> list[Json]:
        uploads = [part for result in results for part in result.content if isinstance(part, ContainerUpload)]
        content = [*map(_result_block, results), *_blocks([*uploads, *parts])]
        return [{"role": "user", "content": content}] if content else []

    async def call(self, request: ModelRequest, on_start: Callable[[], None]) -> Response:
        self.prices.context_window(request.model)  # Spend nothing on a model that has no price.
        body = request_body(request) | {"model": self._model_prefix + request.model}
        if self._unbound and self._unbound.get(_first_signature(body)):
            body["thinking"] = DROP_UNBOUND_THINKING
        server_errors, notice = 0, ""
        while True:
            try:
                return replace(await self._send(request, body, on_start), added_notice=notice)
            except ModelError as error:
                if error.maybe_billed:
                    raise
                if error.cause == "thinking" and "thinking" not in body:
                    body["thinking"] = DROP_UNBOUND_THINKING
                    self._unbound[_first_signature(body)] = True
                elif "container" in body and (error.cause == "container" or error.status == 500):
                    # A dead container can give a plain 500, but one alone is no reason to lose its files.
                    server_errors += 1
                    if error.cause == "container" or server_errors > 1:
                        del body["container"]  # The API makes a new one when it is next needed.
                        if request.messages[-1]["role"] == "user":  # Nothing may interrupt a paused turn.
                            notice = CONTAINER_REPLACED
                            told = [*request.messages, *self.user_messages([], [Text(notice)])]
                            body["messages"] = request_body(replace(request, messages=told))["messages"]
                else:
                    raise
                log.info("model call sent again", error=str(error), request_id=error.request_id)

    async def _send(self, request: ModelRequest, body: Json, on_start: Callable[[], None]) -> Response:
        return await self._endpoint.stream(
            "/v1/messages",
            body,
            on_start,
            request.progress,
            read=lambda events: read_reply(events, request.model, self.prices, body.get("container")),
            estimate=lambda events: cost_so_far(events, request.model, self.prices),
            headers=BINDING_BETA if "thinking" in body else None,
        )

    async def upload(self, name: str, data: bytes) -> str:
        allowed_name = re.sub(r'[<>:"|?*\\/\x00-\x1f]', "_", name)[-255:] or "file"
        with self._endpoint.explaining_errors():
            stored = await self._client.files.upload(
                file=(allowed_name, data), expires_in_seconds=UPLOAD_SECONDS
            )
        return stored.id

    async def download(self, file_id: str) -> tuple[str, bytes]:
        with self._endpoint.explaining_errors():
            metadata = await self._client.files.retrieve_metadata(file_id)
            content = await self._client.files.download(file_id)
            data = await content.read()
        try:
            with self._endpoint.explaining_errors():
                await self._client.files.delete(file_id)
        except ModelError as error:
            log.warning("file left at the provider", file=file_id, error=str(error))
        return metadata.filename, data

    async def close(self) -> None:
        await self._client.close()


def _first_signature(body: Json) -> str | None:
    blocks = (block for message in body["messages"] for block in message["content"])
    return next((block["signature"] for block in blocks if block["type"] == "thinking"), None)


def _result_block(result: ToolResult) -> Json:
    content = _blocks([part for part in result.content if not isinstance(part, ContainerUpload)])
    content = content or [{"type": "text", "text": NO_OUTPUT}]
    block: Json = {"type": "tool_result", "tool_use_id": result.call_id, "content": content}
    if result.is_error:
        block["is_error"] = True
    for inner in content:
        if inner.pop("cache_control", None):
            block["cache_control"] = dict(MARKER)
    return block


def _blocks(parts: Sequence[ContentPart]) -> list[Json]:
    blocks: list[Json] = []
    for part in parts:
        if isinstance(part, Text):
            if part.text.strip():
                blocks.append({"type": "text", "text": sendable(part)})
            if part.cache and blocks:
                blocks[-1]["cache_control"] = dict(MARKER)
        elif isinstance(part, Media):
            blocks.append(_media_block(part))
        else:
            blocks.append({"type": "container_upload", "file_id": part.file_id})
    return blocks


def _media_block(media: Media) -> Json:
    source = {"type": "base64", "media_type": media.media_type, "data": base64.b64encode(media.data).decode()}
    if media.media_type == "application/pdf":
        return {"type": "document", "source": source, "title": media.name[:500] or None}
    return {"type": "image", "source": source}
