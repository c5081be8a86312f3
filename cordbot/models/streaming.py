"""One streamed call through either official SDK, by its raw `post`.

The SDK still does authentication, headers, proxies and connections. Its typed methods copy every request
and build a pydantic model for every delta, which would be most of this program's CPU time.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import httpx2
from pydantic_core import from_json, to_json

from cordbot.models.errors import ModelError, from_api, unfinished
from cordbot.models.interface import Json, Text

STALL_SECONDS = 300.0
NESTING_MARGIN = 100
_DATA = re.compile(rb"\ndata: *(?!\[DONE\])(\S.*)")
NO_REPLY = "(no reply)"  # An empty message cannot be sent back.
NO_OUTPUT = "(no output)"


def timeouts(stall_seconds: float) -> httpx2.Timeout:
    return httpx2.Timeout(stall_seconds, connect=10, pool=None)


def usable_key(api_key: str) -> str:
    if not re.fullmatch(r"[!-~]+", key := api_key.strip()):
        raise ModelError("account", "The model's API key is empty or has stray characters. Copy it again.")
    return key


def sendable(part: Text) -> str:
    """APIs refuse a request with half a surrogate pair in it."""
    return part.text.encode(errors="replace").decode()


class Endpoint:
    def __init__(self, name: str, sdk: ModuleType, client: Any) -> None:
        self._name, self._sdk, self._client = name, sdk, client

    @contextlib.contextmanager
    def explaining_errors(self) -> Iterator[None]:
        # The SDK's errors hold the request, key and all, so they are not chained.
        try:
            yield
        except self._sdk.APIStatusError as error:
            body = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
            retry_after = error.response.headers.get("retry-after", "")
            raise from_api(self._name, error.status_code, body, self._client.api_key, retry_after) from None
        except (self._sdk.APIConnectionError, httpx2.RequestError, OSError):
            message = f"{self._name} did not answer. Check the network and the API's address, or try again."
            raise ModelError("passing", message) from None

    async def stream(self, path: str, body: Json, on_start: Callable[[], None]) -> list[Json]:
        """Every event of the reply."""
        with self.explaining_errors():
            response = await self._client.post(
                path, cast_to=httpx2.Response, content=to_json(body), stream=True
            )
        received = bytearray()
        started = False
        try:
            async for chunk in response.aiter_bytes():
                received += chunk
                if not started and b"data:" in received:
                    started = True
                    on_start()
        except (self._sdk.APITimeoutError, httpx2.TimeoutException, TimeoutError):
            raise unfinished("stalled") from None
        except (self._sdk.APIConnectionError, httpx2.RequestError, OSError):
            raise unfinished("was cut off by a lost connection") from None
        finally:
            await response.aclose()

        events = _events(received)
        if error := next((event["error"] for event in events[-2:] if event.get("error")), None):
            failure = from_api(self._name, 200, error, self._client.api_key)
            failure.maybe_billed = len(events) > 1
            raise failure
        if not events:
            raise ModelError("passing", f"{self._name} sent an empty reply; try again.")
        return events


def _events(stream: bytearray) -> list[Json]:
    """Both APIs put each event's JSON on one `data:` line, so all of them parse as one array."""
    try:
        events: list[Json] = from_json(b"[%b]" % b",".join(_DATA.findall(b"\n" + stream)))
    except ValueError:
        raise unfinished("was cut off or garbled") from None
    return events


def parse_input(text: str) -> Json:
    """A finished tool call's input."""
    with contextlib.suppress(ValueError):
        # The parser's limit on nesting also applies when this is read back from inside a message or a node.
        from_json("[" * NESTING_MARGIN + (text or "{}") + "]" * NESTING_MARGIN)
        if isinstance(value := from_json(text or "{}", allow_inf_nan=False), dict):
            return value
    raise unfinished("held a tool call that was not valid JSON")
