"""Claude, through the official SDK."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence

import anthropic

from cordbot.models.claude_reply import read_reply
from cordbot.models.claude_request import MARKER, request_body
from cordbot.models.errors import ModelError
from cordbot.models.interface import Json, Media, Part, Price, Request, Response, Text, ToolResult, Upload
from cordbot.models.prices import PriceList
from cordbot.models.streaming import NO_OUTPUT, STALL_SECONDS, Endpoint, sendable, timeouts, usable_key

DEAD_CONTAINER = re.compile(r"container.*(expired|not found|not exist)", re.I)


class Claude:
    def __init__(
        self,
        api_key: str,
        base_url: str | None = None,
        prices: Mapping[str, Price] | None = None,
        *,
        stall_seconds: float = STALL_SECONDS,
    ) -> None:
        self._client = anthropic.AsyncAnthropic(
            api_key=usable_key(api_key),
            base_url=base_url,
            max_retries=0,
            timeout=timeouts(stall_seconds),
            http_client=anthropic.DefaultAioHttpClient(),
        )
        self._endpoint = Endpoint("Anthropic", anthropic, self._client)
        self.prices = PriceList(prices or {}, anthropic=True)

    def user_messages(self, results: Sequence[ToolResult], parts: Sequence[Part]) -> list[Json]:
        uploads = [part for result in results for part in result.content if isinstance(part, Upload)]
        content = [*map(_result_block, results), *_blocks([*uploads, *parts])]
        return [{"role": "user", "content": content}] if content else []

    async def call(self, request: Request, on_start: Callable[[], None]) -> Response:
        self.prices.context_window(request.model)  # Spend nothing on a model that has no price.
        body = request_body(request)
        try:
            events = await self._endpoint.stream("/v1/messages", body, on_start)
        except ModelError as error:
            if error.maybe_billed or not request.container or not DEAD_CONTAINER.search(str(error)):
                raise
            del body["container"]  # The API makes a new one when it is next needed.
            events = await self._endpoint.stream("/v1/messages", body, on_start)
        return read_reply(events, request.model, self.prices, body.get("container"))

    async def upload(self, name: str, data: bytes) -> str:
        allowed_name = re.sub(r'[<>:"|?*\\/\x00-\x1f]', "_", name)[-255:] or "file"
        with self._endpoint.explaining_errors():
            return (await self._client.files.upload(file=(allowed_name, data))).id

    async def download(self, file_id: str) -> tuple[str, bytes]:
        with self._endpoint.explaining_errors():
            metadata = await self._client.files.retrieve_metadata(file_id)
            content = await self._client.files.download(file_id)
            return metadata.filename, await content.read()

    async def close(self) -> None:
        await self._client.close()


def _result_block(result: ToolResult) -> Json:
    content = _blocks([part for part in result.content if not isinstance(part, Upload)])
    content = content or [{"type": "text", "text": NO_OUTPUT}]
    block: Json = {"type": "tool_result", "tool_use_id": result.call_id, "content": content}
    if result.is_error:
        block["is_error"] = True
    for inner in content:
        if inner.pop("cache_control", None):
            block["cache_control"] = dict(MARKER)
    return block


def _blocks(parts: Sequence[Part]) -> list[Json]:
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
