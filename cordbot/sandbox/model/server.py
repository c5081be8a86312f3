"""The fake model's HTTP server: it authenticates, asks the script, and sends or breaks the stream."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Collection
from typing import Self, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from cordbot.clock import Clock
from cordbot.sandbox.model.answer import Rendered
from cordbot.sandbox.model.chat import ChatExchange, ChatServer
from cordbot.sandbox.model.files import FileStore
from cordbot.sandbox.model.limits import Buckets, RateLimits
from cordbot.sandbox.model.messages import MessagesExchange, Workspace
from cordbot.sandbox.model.prompt_cache import PromptCache
from cordbot.sandbox.model.script import Fault, ModelRequest, Reply
from cordbot.sandbox.model.server_tools import ServerTools
from cordbot.sandbox.model.wire import ERROR_TYPES, Refusal, new_id, parse

T = TypeVar("T")
Outcome = Reply | Fault | str
Script = Callable[[ModelRequest], Outcome | Awaitable[Outcome]]
Exchange = MessagesExchange | ChatExchange

API_VERSIONS = ("2023-06-01", "2026-10-21")
CHAT_PATH = "/v1/chat/completions"
MAX_BODY_BYTES = 32_000_000
WRITES_PER_SLOW_REPLY = 20

log = logging.getLogger(__name__)


class FakeModel:
    """Serves `/v1/messages`, `/v1/files` and `/v1/chat/completions` on loopback.

    An exception in the script is a 500 to the client, and is raised again by `until` and on exit.
    """

    api_key = "sk-ant-sandbox-key"

    def __init__(
        self,
        script: Script = lambda _: "Done.",
        *,
        clock: Clock | None = None,
        port: int = 0,
        retain: bool = True,
        limits: RateLimits | None = None,
        context_window: int = 1_000_000,
        disabled_tools: Collection[str] = (),
    ) -> None:
        self.script, self.context_window, self.port = script, context_window, port
        self.disabled_tools = set(disabled_tools)
        self.chat_server: ChatServer = "openai"
        self.workspace_id: str | None = (
            None  # If set, the key belongs to no workspace and must name this one.
        )
        self.requests: list[ModelRequest] = []  # Those that reached the script; empty unless `retain`.
        self.refusals: list[str] = []  # Why the others did not.
        self.request_count = 0
        self.open_streams = 0
        self.dollars = 0.0  # A reply is billed as it begins, less any output that its client hung up before.

        self._clock, self._retain = clock or Clock(), retain
        self._buckets = Buckets(limits or RateLimits(), self._clock)
        self._script_error: Exception | None = None
        store = FileStore(self._clock)
        server_tools = ServerTools(store, self._clock)
        self._workspace = Workspace(PromptCache(), server_tools, store, self.disabled_tools)
        self.files, self.fetched = store.files, server_tools.fetched

        app = web.Application(client_max_size=MAX_BODY_BYTES, middlewares=[self._guard])
        app.add_routes(
            [web.post("/v1/messages", self._messages), web.post(CHAT_PATH, self._chat), *store.routes()]
        )
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.01)

    async def __aenter__(self) -> Self:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._runner.cleanup()
        self._raise_script_error()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def env(self) -> dict[str, str]:
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": self.api_key}

    async def until(self, predicate: Callable[[], T], timeout: float = 10) -> T:
        """Wait for `predicate()` to be true, and return its value. It may watch anything, so it is polled."""
        deadline = asyncio.get_running_loop().time() + timeout
        while not (value := predicate()):
            self._raise_script_error()
            if asyncio.get_running_loop().time() > deadline:
                raise TimeoutError(
                    f"Still waiting after {self.request_count} requests; refused: {self.refusals[-3:]}"
                )
            await asyncio.sleep(0.005)
        return value

    def _raise_script_error(self) -> None:
        error, self._script_error = self._script_error, None
        if error:
            raise error

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            self._authenticate(request)
            return await handler(request)
        except web.HTTPRequestEntityTooLarge:
            refusal = Refusal("Request exceeds the maximum allowed number of bytes.", 413)
        except web.HTTPClientError as error:
            refusal = Refusal(error.reason, error.status)
        except Refusal as error:
            refusal = error
        self.refusals.append(str(refusal))
        return _error_response(request, refusal)

    def _authenticate(self, incoming: web.Request) -> None:
        is_chat, headers = incoming.path == CHAT_PATH, incoming.headers
        by_older_header = not is_chat and headers.get("x-api-key") == self.api_key
        if headers.get("authorization") != f"Bearer {self.api_key}" and not by_older_header:
            raise Refusal("Invalid API key.", 401, code="invalid_api_key" if is_chat else None)
        if not is_chat and headers.get("anthropic-version") not in API_VERSIONS:
            raise Refusal(f"anthropic-version: the header must be one of {', '.join(API_VERSIONS)}")
        if not is_chat and self.workspace_id and headers.get("anthropic-workspace-id") != self.workspace_id:
            if "anthropic-workspace-id" in headers:
                raise Refusal("anthropic-workspace-id header must be a valid workspace ID.")
            raise Refusal(
                "anthropic-workspace-id is required when authenticating with an identity-linked API key"
            )

    async def _messages(self, incoming: web.Request) -> web.StreamResponse:
        body, betas = parse(await incoming.read()), incoming.headers.get("anthropic-beta", "")
        exchange = MessagesExchange(body, betas, self._workspace, self.context_window, self._clock.now())
        return await self._serve(incoming, exchange)

    async def _chat(self, incoming: web.Request) -> web.StreamResponse:
        body = parse(await incoming.read())
        exchange = ChatExchange(body, self.context_window, self._clock.now(), self.chat_server)
        return await self._serve(incoming, exchange)

    async def _serve(self, incoming: web.Request, exchange: Exchange) -> web.StreamResponse:
        request = exchange.request
        self._buckets.admit(request.usage.prompt_tokens - request.usage.cache_read_input_tokens)
        self.request_count += 1
        if self._retain:
            self.requests.append(request)
        self.open_streams += 1
        try:
            try:
                result = self.script(request)
                outcome = await result if inspect.isawaitable(result) else result
                outcome = Reply(outcome) if isinstance(outcome, str) else outcome
                if isinstance(outcome, Fault) and not outcome.breaks:
                    return _error_response(incoming, _refusal_for(outcome))
                if isinstance(outcome, Fault) and outcome.breaks == "no_events":
                    return web.Response(content_type="text/event-stream")
                rendered = exchange.begin(outcome.reply if isinstance(outcome, Fault) else outcome)
            except Exception as error:
                log.exception("The model's script failed")
                self._script_error = self._script_error or error
                return _error_response(incoming, Refusal(f"The script failed: {error!r}", 500))
            self.dollars += request.dollars
            self._buckets.spend("output_tokens", request.usage.output_tokens)
            return await self._send(incoming, exchange, rendered, outcome)
        finally:
            self.open_streams -= 1

    async def _send(
        self, incoming: web.Request, exchange: Exchange, rendered: Rendered, outcome: Reply | Fault
    ) -> web.StreamResponse:
        request, frames = exchange.request, rendered.frames
        headers = {"request-id": new_id("req"), **self._buckets.headers()}
        if isinstance(outcome, Reply) and not request.body.get("stream"):
            await self._clock.sleep(outcome.delay)
            request.finished = True
            return web.json_response(rendered.whole, headers=headers)

        response = web.StreamResponse(headers=headers | {"content-type": "text/event-stream; charset=utf-8"})
        try:
            await response.prepare(incoming)
            if isinstance(outcome, Fault):
                await response.write(b"".join(frames[: rendered.midway]))
                await _break(incoming, response, outcome, exchange)
                return response
            if outcome.delay:
                frames = await self._trickle(request, response, frames, outcome.delay)
            request.finished = True
            await response.write_eof(b"".join(frames))
        except ConnectionError:
            request.finished = False
        return response

    async def _trickle(
        self, request: ModelRequest, response: web.StreamResponse, frames: list[bytes], delay: float
    ) -> list[bytes]:
        """Spread all but the closing frames over `delay` seconds, and return those."""
        start, count, end = self._clock.now(), max(1, len(frames) - 3), 0
        step = -(-count // WRITES_PER_SLOW_REPLY)
        try:
            for sent in range(0, count, step):
                end = min(sent + step, count)
                await response.write(b"".join(frames[sent:end]))
                await self._clock.sleep(start + delay * end / count - self._clock.now())
        finally:
            if end < count:
                # A model stops writing when its client hangs up. All that it read is still billed.
                unwritten = request.usage.output_dollars(request.model) * (1 - end / count)
                request.dollars -= unwritten
                self.dollars -= unwritten
        return frames[count:]


async def _break(
    incoming: web.Request, response: web.StreamResponse, fault: Fault, exchange: Exchange
) -> None:
    if fault.breaks == "error_event":
        await response.write(exchange.error_frame(_refusal_for(fault)))
    elif fault.breaks == "stall":
        await asyncio.Event().wait()
    elif fault.breaks == "reset" and incoming.transport:
        incoming.transport.abort()


def _refusal_for(fault: Fault) -> Refusal:
    message = fault.message or ERROR_TYPES.get(fault.status, "internal_server_error").replace("_", " ")
    headers = {} if fault.retry_after is None else {"retry-after": f"{fault.retry_after:g}"}
    return Refusal(message, fault.status, type=fault.type, code=fault.code, headers=headers)


def _error_response(incoming: web.Request, refusal: Refusal) -> web.Response:
    body = (ChatExchange if incoming.path == CHAT_PATH else MessagesExchange).error_body(refusal)
    return web.json_response(
        body, status=refusal.status, headers={"request-id": new_id("req"), **refusal.headers}
    )
