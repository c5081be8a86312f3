"""The process's one HTTP port, for health and for the platform's own routes."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiohttp import web

from cordbot.chat.platform import Host, Platform
from cordbot.operating import health
from cordbot.settings import SettingsError

DRAIN_SECONDS = 2
MAX_PAYLOAD_BYTES = 4 * 2**20


@asynccontextmanager
async def listening(host: Host, platform: Platform, ports: Sequence[int]) -> AsyncIterator[int]:
    """On the first of the ports that is free, and on loopback unless the platform must get in."""
    own = () if host.is_worker else platform.routes
    app = web.Application(client_max_size=MAX_PAYLOAD_BYTES)
    app.add_routes([*health.routes(host, platform, public=bool(own)), *own])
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
