"""The running bot: Slack's way in, the agents, and the way back out."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp

from cordbot.app import in_background, open_core
from cordbot.clock import Clock
from cordbot.engine.timers import TimerSource
from cordbot.settings import Config, Settings, SettingsError
from cordbot.slack import connection
from cordbot.slack.api import CALL_SECONDS, Api
from cordbot.slack.bot import OWNER, Bot
from cordbot.slack.delivery.courier import deliveries
from cordbot.slack.directory import SlackDirectory
from cordbot.slack.intake.catching_up import request_catch_up
from cordbot.slack.intake.worker import intake
from cordbot.slack.lanes import Lanes
from cordbot.slack.listeners import bolt_app
from cordbot.slack.people import People

EVENTS_PATH = "/slack/events"
DRAIN_SECONDS = 2
MAX_PAYLOAD_BYTES = 4 * 2**20
_TAKEN = "Another `cordbot serve` is using this database. Stop it first, or use Postgres to run several."


@asynccontextmanager
async def serving(settings: Settings, config: Config, clock: Clock) -> AsyncIterator[Bot]:
    """On leaving, it stops listening, then finishes the sends in flight. The rest is in the database."""
    connection.check_settings(settings)
    app_token = connection.revealed(settings.slack_app_token)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        core = await enter(open_core(settings, config, clock, shared=True))
        if not core.engine.database.shared:
            await enter(core.engine.database.exclusively("serve", _TAKEN))
        api = await enter(open_api(settings, clock))
        installation = await connection.introduce(api, app_token)
        people = People(api, installation, config.admins, clock)
        bot = Bot(core.engine, settings, config, api, installation, people, connected=not app_token)
        await enter(_delivering(bot))
        await enter(core.working(OWNER, SlackDirectory(bot.people), timer_sources(bot)))
        app = bolt_app(bot, None if app_token else connection.revealed(settings.slack_signing_secret))
        # A socket's payloads are not signed, so in that mode nothing may come in over HTTP.
        await enter(_listening(bot, web_app(bot, None if app_token else app), loopback=bool(app_token)))
        if app_token:
            await enter(in_background(connection.keep_socket(bot, app, app_token)))
        yield bot


@asynccontextmanager
async def open_api(settings: Settings, clock: Clock) -> AsyncIterator[Api]:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=CALL_SECONDS)) as session:
        yield Api(connection.revealed(settings.slack_bot_token) or "", settings.slack_api_url, session, clock)


def timer_sources(bot: Bot) -> list[TimerSource]:
    """Slack's own timers. The engine's deadlines need no entry."""
    return []


def web_app(bot: Bot, events: AsyncApp | None) -> web.Application:
    app = web.Application(client_max_size=MAX_PAYLOAD_BYTES)
    if events:

        async def take(request: web.Request) -> web.Response:
            return await to_aiohttp_response(await events.async_dispatch(await to_bolt_request(request)))

        app.router.add_post(EVENTS_PATH, take)
    return app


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
async def _listening(bot: Bot, app: web.Application, loopback: bool) -> AsyncIterator[None]:
    settings = bot.settings
    host = settings.cord_host or ("127.0.0.1" if loopback else "0.0.0.0")
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=DRAIN_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, settings.cord_port).start()
        except OSError as error:
            raise SettingsError(
                f"Cannot listen on {host}:{settings.cord_port}: {error.strerror}. Set CORD_PORT or CORD_HOST."
            ) from None
        bot.port = runner.addresses[0][1]
        yield
    finally:
        await runner.cleanup()
