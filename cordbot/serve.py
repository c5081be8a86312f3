"""The running bot: Slack's way in, the agents, and the way back out."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import replace

import aiohttp
import structlog
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp

from cordbot.app import Core, in_background, open_core
from cordbot.clock import Clock
from cordbot.engine.timers import TimerSource
from cordbot.operating import health
from cordbot.operating.manifests import EVENTS_PATH
from cordbot.operating.meters import Meters
from cordbot.settings import Config, Settings, SettingsError
from cordbot.slack import connection, sources, timers
from cordbot.slack.api import CALL_SECONDS, Api
from cordbot.slack.bot import OWNER, Bot
from cordbot.slack.delivery.courier import deliveries
from cordbot.slack.directory import SlackDirectory
from cordbot.slack.intake.catching_up import request_catch_up
from cordbot.slack.intake.worker import intake
from cordbot.slack.lanes import Lanes
from cordbot.slack.listeners import bolt_app
from cordbot.slack.people import People
from cordbot.store.database import is_postgres

# Above `serve`'s own default, so that any number of processes start side by side.
WORKER_PORTS = range(3001, 3201)
DRAIN_SECONDS = 2
MAX_PAYLOAD_BYTES = 4 * 2**20
_TAKEN = "Another `cordbot serve` is using this database. Stop it first, or use Postgres to run several."
_NEEDS_POSTGRES = (
    "`cordbot worker` needs Postgres. Move there with `cordbot migrate`, and set CORD_DATABASE_URL to its "
    "postgresql:// URL. On SQLite, `cordbot serve` runs the agents itself."
)
log = structlog.get_logger()


@asynccontextmanager
async def serving(settings: Settings, config: Config, clock: Clock) -> AsyncIterator[Bot]:
    """On leaving, it stops listening, then finishes the sends in flight. The rest is in the database."""
    connection.check_settings(settings)
    app_token = connection.revealed(settings.slack_app_token)
    meters = Meters()
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        core, bot = await enter(_open_bot(settings, config, clock, meters, app_token))
        await enter(_delivering(bot))
        await enter(_agents(core, bot, timers.sources(bot)))
        app = bolt_app(bot, None if app_token else connection.revealed(settings.slack_signing_secret))
        # A socket's payloads are not signed, so in that mode nothing may come in over HTTP.
        await enter(_listening(bot, meters, [settings.cord_port], events=None if app_token else app))
        if app_token:
            await enter(in_background(connection.keep_socket(bot, app, app_token)))
        mode = "socket" if app_token else "http"
        log.info("serving", workspace=bot.installation.url, mode=mode, port=bot.port)
        yield bot


@asynccontextmanager
async def working(settings: Settings, config: Config, clock: Clock) -> AsyncIterator[Bot]:
    """Agents only. On leaving, their jobs go back to the queue."""
    if not is_postgres(settings.cord_database_url.get_secret_value()):
        raise SettingsError(_NEEDS_POSTGRES)
    if settings.slack_bot_token is None:
        raise SettingsError("SLACK_BOT_TOKEN is not set. A worker needs the same one as `cordbot serve`.")
    meters = Meters()
    ports = [settings.cord_port] if "cord_port" in settings.model_fields_set else WORKER_PORTS
    async with (
        _open_bot(settings, config, clock, meters) as (core, bot),
        _listening(bot, meters, ports),
        _agents(core, bot),
    ):
        log.info("working", workspace=bot.installation.url, port=bot.port)
        yield bot


@asynccontextmanager
async def open_api(settings: Settings, clock: Clock, *traces: aiohttp.TraceConfig) -> AsyncIterator[Api]:
    timeout = aiohttp.ClientTimeout(total=CALL_SECONDS)
    async with aiohttp.ClientSession(timeout=timeout, trace_configs=list(traces)) as session:
        yield Api(connection.revealed(settings.slack_bot_token) or "", settings.slack_api_url, session, clock)


@asynccontextmanager
async def _open_bot(
    settings: Settings, config: Config, clock: Clock, meters: Meters, app_token: str | None = None
) -> AsyncIterator[tuple[Core, Bot]]:
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        core = await enter(open_core(settings, config, clock, shared=True))
        if not core.engine.database.shared:
            await enter(core.engine.database.exclusively("serve", _TAKEN))
        api = await enter(open_api(settings, clock, meters.slack_trace()))
        installation = await connection.introduce(api, app_token)
        people = People(api, installation, config.admins, clock)
        bot = Bot(core.engine, settings, config, api, installation, people, connected=not app_token)
        yield replace(core, tiers=meters.tiers(core.tiers)), bot


def _agents(
    core: Core, bot: Bot, own_timers: Sequence[TimerSource] = ()
) -> AbstractAsyncContextManager[object]:
    return core.working(OWNER, SlackDirectory(bot.people), own_timers, tools=sources.tools(bot))


@asynccontextmanager
async def _delivering(bot: Bot) -> AsyncIterator[None]:
    """Of all the processes on one database, only the leader works the inbox and the outbox."""
    working: list[Lanes] = []

    async def lead() -> None:
        working[:] = intake(bot), deliveries(bot)
        async with asyncio.TaskGroup() as group:
            for lanes in working:
                group.create_task(lanes.run())

    await request_catch_up(bot)
    async with in_background(bot.database.lead("slack", lead)):
        try:
            yield
        finally:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(DRAIN_SECONDS):
                    await asyncio.gather(*bot.errands, return_exceptions=True)
                    for lanes in working:
                        await lanes.idle.wait()


@asynccontextmanager
async def _listening(
    bot: Bot, meters: Meters, ports: Sequence[int], events: AsyncApp | None = None
) -> AsyncIterator[None]:
    """On the first of the ports that is free, and on loopback unless Slack must get in."""
    app = web.Application(client_max_size=MAX_PAYLOAD_BYTES)
    app.add_routes(health.routes(bot, meters, public=events is not None))
    if events:

        async def take(request: web.Request) -> web.Response:
            return await to_aiohttp_response(await events.async_dispatch(await to_bolt_request(request)))

        app.router.add_post(EVENTS_PATH, take)
    host = bot.settings.cord_host or ("0.0.0.0" if events else "127.0.0.1")
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=DRAIN_SECONDS)
    await runner.setup()
    try:
        for port in ports:
            try:
                await web.TCPSite(runner, host, port).start()
                break
            except OSError as error:
                if port == ports[-1]:
                    raise SettingsError(
                        f"Cannot listen on {host}:{port}: {error.strerror}. Set CORD_PORT or CORD_HOST."
                    ) from None
        bot.port = runner.addresses[0][1]
        yield
    finally:
        await runner.cleanup()
