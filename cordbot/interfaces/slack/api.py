"""Slack's Web API, paced, with its failures sorted into "try later" and "no"."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from prometheus_client import CollectorRegistry, Counter
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from cordbot.clock import Clock
from cordbot.errors import ChatFailure, Rejected, Throttled, Unavailable
from cordbot.interfaces.slack.pacing import PER_MINUTE, Pacer, Priority, limits_of
from cordbot.settings import Settings, revealed

Json = dict[str, Any]
CALL_SECONDS = 10
PROMPT_SECONDS = 1
PAGE = 999
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
# An admin can put these right, so whatever meets them waits.
BAD_TOKEN = {"not_authed", "invalid_auth", "token_revoked", "token_expired", "account_inactive"}
# Slack also says this with status 200, and then names no time to wait.
_THROTTLED = {"ratelimited", "rate_limited"}
DEFAULT_PAUSE_SECONDS = 30
_TRANSIENT = {
    *("internal_error", "fatal_error", "service_unavailable", "request_timeout"),
    *("org_login_required", "team_added_to_org", "external_channel_migrating"),
    *("update_failed", "fetch_members_failed"),
}


class Api:
    def __init__(self, token: str, url: str, session: aiohttp.ClientSession, clock: Clock) -> None:
        self.token, self.session, self.pacer = token, session, Pacer(clock)
        self.url = url.removesuffix("/") + "/"
        # The SDK's own retry would post twice after a dropped connection.
        self.client = AsyncWebClient(token, self.url, session=session, retry_handlers=[])
        if URL(url).host in _LOOPBACK:
            self.client.proxy = None  # The SDK ignores NO_PROXY.

    async def call(self, method: str, **arguments: Any) -> Json:
        limits = limits_of(method, arguments.get("channel", ""))
        await self.pacer.take(*limits)
        try:
            return dict((await getattr(self.client, method.replace(".", "_"))(**arguments)).data)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(method, type(error).__name__) from None
        except SlackApiError as error:
            status, data = getattr(error.response, "status_code", 500), getattr(error.response, "data", None)
            code = data.get("error") if isinstance(data, dict) else None
            if status == 429 or code in _THROTTLED:
                pause = error.response.headers.get("Retry-After", DEFAULT_PAUSE_SECONDS)
                self.pacer.hold(limits[-1], float(pause))
                raise Throttled(method, "ratelimited") from None
            cannot_write = code == "missing_scope" and method == "chat.postMessage"
            if code is None or status >= 500 or code in _TRANSIENT | BAD_TOKEN or cannot_write:
                raise Unavailable(method, code or f"HTTP {status}") from None
            raise Rejected(method, code) from None

    async def if_prompt(self, method: str, **arguments: Any) -> Json | None:
        """For what is nice to know. None if Slack is slow, busy or unwilling."""
        if self.pacer.delay(*limits_of(method), priority=Priority.LOW):
            return None
        try:
            return await asyncio.wait_for(self.call(method, **arguments), PROMPT_SECONDS)
        except (ChatFailure, TimeoutError):
            return None

    async def pages(self, method: str, field: str, **arguments: Any) -> AsyncIterator[Any]:
        """Every item of a paged method."""
        cursor = None
        while True:
            try:
                page = await self.call(method, limit=PAGE, cursor=cursor, **arguments)
            except Throttled:
                continue  # Starting over would never get past a limit of one page a minute.
            for item in page[field]:
                yield item
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return

    async def post_to(self, url: str, seconds: float = CALL_SECONDS, **body: Any) -> None:
        """Send `json` or `data` to a response URL or an upload URL. Neither is ever logged."""
        timeout = aiohttp.ClientTimeout(total=seconds)
        try:
            async with self.session.post(url, proxy=self.client.proxy, timeout=timeout, **body) as response:
                status = response.status
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable("POST", type(error).__name__) from None
        if status != 200:
            raise (Unavailable if status >= 500 or status == 429 else Rejected)("POST", f"HTTP {status}")


@asynccontextmanager
async def open_api(settings: Settings, clock: Clock, *traces: aiohttp.TraceConfig) -> AsyncIterator[Api]:
    timeout = aiohttp.ClientTimeout(total=CALL_SECONDS)
    async with aiohttp.ClientSession(timeout=timeout, trace_configs=list(traces)) as session:
        yield Api(revealed(settings.slack_bot_token), settings.slack_api_url, session, clock)


def counting_calls(registry: CollectorRegistry) -> aiohttp.TraceConfig:
    calls = Counter(
        "cord_slack_calls", "Requests to Slack, by HTTP status", ["method", "status"], registry=registry
    )
    throttled = Counter("cord_slack_rate_limited", "Slack's 429 answers", registry=registry)

    def count(path_end: str, status: int | str) -> None:
        calls.labels(path_end if path_end in PER_MINUTE else "other", status).inc()
        if status == 429:
            throttled.inc()

    async def ended(_session: object, _context: object, end: aiohttp.TraceRequestEndParams) -> None:
        count(end.url.name, end.response.status)

    async def failed(_session: object, _context: object, end: aiohttp.TraceRequestExceptionParams) -> None:
        count(end.url.name, "none")

    trace = aiohttp.TraceConfig()
    trace.on_request_end.append(ended)
    trace.on_request_exception.append(failed)
    return trace
