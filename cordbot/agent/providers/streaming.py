"""One streamed call through either official SDK, below its typed methods.

The SDK still does authentication, headers, proxies and connections. Its typed methods copy every request
and build a pydantic model for every delta, which would be most of this program's CPU time.
"""

import contextlib
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from types import ModuleType
from typing import Any

import aiohttp
import httpx2
from pydantic_core import from_json, to_json

from cordbot.agent.providers.errors import ModelError, from_api, unfinished
from cordbot.agent.providers.interface import Json, Response, StreamProgress, Text

STALL_SECONDS = 300.0
NESTING_MARGIN = 100
BYTES_PER_TOKEN = 3.5  # Recorded replies and search results have 2.6 to 3.7.
DONE = {"type": "done"}  # This stands for the `[DONE]` line that ends a chat completion.
_DATA = re.compile(rb"\ndata: *(?!\[DONE\])(\S.*)")
NO_REPLY = "(no reply)"  # An empty message cannot be sent back.
NO_OUTPUT = "(no output)"
_NETWORK_ERRORS = httpx2.RequestError, aiohttp.ClientError, OSError


def timeouts(stall_seconds: float) -> httpx2.Timeout:
    return httpx2.Timeout(stall_seconds, connect=10, pool=None)


def usable_key(api_key: str) -> str:
    if not re.fullmatch(r"[!-~]+", key := api_key.strip()):
        raise ModelError("account", "The model's API key is empty or has stray characters. Copy it again.")
    return key


def sendable(part: Text) -> str:
    """Mend half surrogate pairs, because APIs refuse a request that has one."""
    return part.text.encode(errors="replace").decode()


class Endpoint:
    def __init__(
        self,
        name: str,
        sdk: ModuleType,
        client: Any,
        credential_errors: tuple[type[Exception], ...] = (),
        rewrites_body: bool = False,
    ) -> None:
        """A cloud's client looks for credentials at each call, and may need the body as an object."""
        self._name, self._sdk, self._client = name, sdk, client
        self._credential_errors, self._rewrites_body = credential_errors, rewrites_body

    @property
    def _key(self) -> str:
        return getattr(self._client, "api_key", None) or "[key]"

    @contextlib.contextmanager
    def explaining_errors(self) -> Iterator[None]:
        # The SDK's errors hold the request, key and all, so they are not chained.
        try:
            yield
        except self._sdk.APIStatusError as error:
            raise self._refusal(error.response, error.body) from None
        except (self._sdk.APIConnectionError, *_NETWORK_ERRORS):
            message = f"{self._name} did not answer. Check the network and the API's address, or try again."
            raise ModelError("transient", message) from None
        except self._credential_errors as error:
            message = f"No usable credentials for {self._name} were found ({type(error).__name__}). Set some."
            raise ModelError("account", message) from None

    def _refusal(self, response: httpx2.Response, body: object) -> ModelError:
        body = body[0] if isinstance(body, list) and body else body  # Gemini wraps its error in a list.
        body = body.get("error", body) if isinstance(body, dict) else body
        retry_after = response.headers.get("retry-after", "")
        failure = from_api(self._name, response.status_code, body, self._key, retry_after)
        failure.request_id = _request_id(response.headers)
        return failure

    async def _post(self, path: str, body: Json, headers: Mapping[str, str]) -> httpx2.Response:
        response: httpx2.Response = await self._client.post(
            path,
            cast_to=httpx2.Response,
            **({"body": body} if self._rewrites_body else {"content": to_json(body)}),
            stream=True,
            options={"headers": headers},
        )
        return response

    async def stream(
        self,
        path: str,
        body: Json,
        on_start: Callable[[], None],
        progress: StreamProgress,
        *,
        read: Callable[[list[Json]], Response],
        estimate: Callable[[list[Json]], float],
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """Make the call. `read` is given all its events, and `estimate` prices those of an unfinished one."""
        received, seen = bytearray(), 0

        def cost_so_far() -> float:
            events = _whole_events(received)
            return estimate(events) if events else 0.0

        def new_events() -> list[Json]:
            nonlocal seen
            start, seen = seen, received.rfind(b"\n") + 1
            return _whole_events(received[start:seen])

        progress.cost, progress.new_events = cost_so_far, new_events
        with self.explaining_errors():
            response = await self._post(path, body, headers or {})
        try:
            await self._receive(response, received, on_start, progress)
            return replace(read(self._checked(_events(received))), request_id=_request_id(response.headers))
        except ModelError as error:
            error.request_id = _request_id(response.headers)
            raise

    async def _receive(
        self,
        response: httpx2.Response,
        received: bytearray,
        on_start: Callable[[], None],
        progress: StreamProgress,
    ) -> None:
        started = False
        try:
            async for chunk in response.aiter_bytes():
                received += chunk
                if not started and b"data:" in received:
                    started = True
                    on_start()
                progress.heard_at = time.monotonic()
                progress.on_data()
        except (self._sdk.APITimeoutError, httpx2.TimeoutException, TimeoutError):
            raise unfinished("stalled") from None
        except (self._sdk.APIConnectionError, *_NETWORK_ERRORS):
            raise unfinished("was cut off by a lost connection") from None
        finally:
            await response.aclose()

    def _checked(self, events: list[Json]) -> list[Json]:
        if error := next((event["error"] for event in events[-3:] if event.get("error")), None):
            failure = from_api(self._name, 200, error, self._key)
            failure.maybe_billed = "error" not in events[0]
            raise failure
        if events in ([], [DONE]):
            raise ModelError("transient", f"{self._name} sent an empty reply; try again.")
        return events


class FixedKeyEndpoint(Endpoint):
    """With a fixed key, all calls have the same address and headers, so the SDK works them out only once.

    Doing that for each call would be a fifth of a step's CPU time.
    """

    def __init__(self, name: str, sdk: ModuleType, client: Any, http: httpx2.AsyncClient) -> None:
        """`http` is the HTTP client that the SDK's `client` was given."""
        super().__init__(name, sdk, client)
        self._http, self._templates = http, dict[str, httpx2.Request]()

    async def _post(self, path: str, body: Json, headers: Mapping[str, str]) -> httpx2.Response:
        if path not in self._templates:
            self._templates[path] = self._template(path)
        template = self._templates[path]
        request = httpx2.Request(
            "POST",
            template.url,
            headers=template.headers,
            content=to_json(body),
            extensions=template.extensions,
        )
        request.headers.update(headers)
        response = await self._http.send(request, stream=True)
        if response.is_success:
            return response
        async with contextlib.aclosing(response):
            await response.aread()
        try:
            explanation = response.json()
        except ValueError:
            explanation = response.text.strip()
        raise self._refusal(response, explanation)

    def _template(self, path: str) -> httpx2.Request:
        client = self._client
        sent = {name: value for name, value in client.default_headers.items() if isinstance(value, str)}
        url = client.base_url.join(path.lstrip("/"))
        template = self._http.build_request("POST", url, headers=sent, timeout=client.timeout)
        del template.headers["content-length"]
        return template


def _events(stream: bytearray) -> list[Json]:
    """Both APIs put each event's JSON on one `data:` line, so all of them parse as one array."""
    try:
        events: list[Json] = from_json(b"[%b]" % b",".join(_DATA.findall(b"\n" + stream)))
    except ValueError:
        raise unfinished("was cut off or garbled") from None
    return [*events, DONE] if stream[-32:].rstrip().endswith(b"[DONE]") else events


def _whole_events(stream: bytearray) -> list[Json]:
    """The events of a stream that may stop in the middle of a line, or hold a garbled one."""
    with contextlib.suppress(ModelError):
        return _events(stream[: stream.rfind(b"\n") + 1])
    events = []
    for line in _DATA.findall(b"\n" + stream):
        with contextlib.suppress(ValueError):
            events.append(from_json(line))
    return events


def _request_id(headers: httpx2.Headers) -> str | None:
    return headers.get("request-id") or headers.get("x-request-id") or None


def parse_input(text: str) -> Json:
    """A finished tool call's input."""
    with contextlib.suppress(ValueError):
        # The parser's limit on nesting also applies when this is read back from inside a message or a node.
        from_json("[" * NESTING_MARGIN + (text or "{}") + "]" * NESTING_MARGIN)
        if isinstance(value := from_json(text or "{}", allow_inf_nan=False), dict):
            return value
    raise unfinished("held a tool call that was not valid JSON")


def parse_cut_input(text: str) -> tuple[Json, str] | None:
    """What there is of a call's input that stops short, and the text field that it stops in, if any."""
    with contextlib.suppress(ModelError):
        parse_input(text or "{")
        return None
    with contextlib.suppress(ValueError, ModelError):
        written = parse_input(to_json(from_json(text or "{", allow_partial="trailing-strings")).decode())
        finished = from_json(text or "{", allow_partial=True)
        return written, next((name for name in written if name not in finished and written[name]), "")
    return None
