"""Serves `/healthz`, `/readyz` and `/metrics`. They may be public, so none quotes an error or a setting."""

import asyncio
import ipaddress
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from cordbot.ops.metrics import StateGauges
from cordbot.ops.platform import Host, Platform
from cordbot.settings import SettingsError
from cordbot.store import api_tokens, stats
from cordbot.store.database import Database

T = TypeVar("T")
ANSWER_SECONDS = 2
REUSE_SECONDS = 0.1
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP")
log = structlog.get_logger()


def routes(host: Host, platform: Platform, public: bool) -> list[web.RouteDef]:
    """On a `public` port, or once the API has a token, only the private network is shown the metrics."""
    engine, gauges = host.engine, StateGauges(platform)
    has_api = _Probe(engine.database, api_tokens.exist)
    alive = _Probe(engine.database, stats.ping)
    state = _Probe(engine.database, lambda connection: gauges.read(connection, engine.clock.now()))

    async def healthz(_: web.Request) -> web.Response:
        return web.json_response({"alive": True})

    async def readyz(_: web.Request) -> web.Response:
        reasons = []
        if not await alive.result():
            reasons.append("The database does not answer.")
        if not platform.connected:
            reasons.append(f"The socket to {platform.name} is down.")
        return web.json_response({"ready": not reasons, "reasons": reasons}, status=503 if reasons else 200)

    async def metrics(request: web.Request) -> web.Response:
        # A database that does not answer may hold a token.
        if _is_from_outside(request) and (public or await has_api.result() is not False):
            raise web.HTTPForbidden(text="Metrics are served to the private network only, without a proxy.")
        reading = await state.result()
        links = [
            GaugeMetricFamily("cord_database_up", "Whether it answered", reading is not None),
            GaugeMetricFamily(
                f"cord_{platform.owner}_connected", "0 while the socket is down", platform.connected
            ),
        ]
        shown = _Snapshot([*links, *(reading or ()), *host.metrics.collect()])
        return web.Response(body=generate_latest(shown), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    return [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)]


@dataclass(frozen=True)
class _Snapshot(Collector):
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


class _Probe(Generic[T]):
    """Callers share one read, so that a flood of them, or a database that hangs, costs one connection."""

    def __init__(self, database: Database, read: Callable[[Connection], T]) -> None:
        self._database, self._read = database, read
        self._task: asyncio.Task[T | None] | None = None
        self._fresh_until = 0.0

    async def result(self) -> T | None:
        """Returns None if the database fails, or takes too long."""
        if self._task is None or (self._task.done() and self._task.get_loop().time() > self._fresh_until):
            self._task = asyncio.create_task(self._attempt())
        task = self._task
        await asyncio.wait([task], timeout=ANSWER_SECONDS)
        return task.result() if task.done() else None

    async def _attempt(self) -> T | None:
        try:
            return await self._database.read(self._read)
        except Exception as error:
            log.warning("the database failed a health check", error=str(error))
            return None
        finally:
            self._fresh_until = asyncio.get_running_loop().time() + REUSE_SECONDS


def _is_from_outside(request: web.Request) -> bool:
    proxied = any(name in request.headers for name in _PROXY_HEADERS)
    return proxied or not request.remote or ipaddress.ip_address(request.remote).is_global


DRAIN_SECONDS = 2
MAX_PAYLOAD_BYTES = 4 * 2**20


@asynccontextmanager
async def listening(host: Host, platform: Platform, ports: Sequence[int]) -> AsyncIterator[int]:
    """Listens on the first free port, and only on loopback unless the platform has routes of its own."""
    own = () if host.is_worker else platform.routes
    app = web.Application(client_max_size=MAX_PAYLOAD_BYTES)
    app.add_routes([*routes(host, platform, public=bool(own)), *own, *platform.api_routes])
    address = host.settings.cord_host or ("0.0.0.0" if own else "127.0.0.1")
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=DRAIN_SECONDS)
    await runner.setup()
    try:
        yield await _bind(runner, address, ports)
    finally:
        await runner.cleanup()


async def _bind(runner: web.AppRunner, address: str, ports: Sequence[int]) -> int:
    for port in ports:
        try:
            await web.TCPSite(runner, address, port).start()
        except OSError as error:
            why = error.strerror
        else:
            return int(runner.addresses[0][1])
    raise SettingsError(f"Cannot listen on {address}:{port}: {why}. Set CORD_PORT or CORD_HOST.")
