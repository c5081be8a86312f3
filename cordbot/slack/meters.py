"""Counts this process's calls to Slack. Every label comes from the code, or is an HTTP status."""

import aiohttp
from prometheus_client import CollectorRegistry, Counter

from cordbot.slack.pacing import PER_MINUTE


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
