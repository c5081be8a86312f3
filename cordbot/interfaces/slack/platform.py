"""Makes Slack the chat platform. This is the one way into the package for `serve` and `worker`."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Self

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp

from cordbot.engine.partitioned_worker import PartitionedWorker
from cordbot.interfaces.http.routes import routes as http_routes
from cordbot.interfaces.slack import propose_schedule, read_slack, token_checks
from cordbot.interfaces.slack.api import counting_calls, open_api
from cordbot.interfaces.slack.connection import Socket
from cordbot.interfaces.slack.delivery.dispatcher import deliveries
from cordbot.interfaces.slack.dependencies import OWNER, Bot
from cordbot.interfaces.slack.directory import SlackDirectory
from cordbot.interfaces.slack.intake.worker import intake
from cordbot.interfaces.slack.listeners import bolt_app
from cordbot.interfaces.slack.manifests import EVENTS_PATH
from cordbot.interfaces.slack.people import People
from cordbot.interfaces.slack.reading import read_typed
from cordbot.ops.platform import Host, Platform
from cordbot.services.people import SavedNames
from cordbot.settings import Settings, revealed
from cordbot.tree.model import Person


class Slack(Platform):
    name, owner = "Slack", OWNER

    def __init__(self, bot: Bot) -> None:
        self.bot, self.services = bot, bot.services
        self.directory = SlackDirectory(bot.people, bot.services.availability)
        self.tools = [*read_slack.tools(bot), propose_schedule.tool(bot)]
        self._socket: Socket | None = None

    @classmethod
    def check(cls, settings: Settings, is_worker: bool) -> None:
        token_checks.require(settings, is_worker)

    @classmethod
    @asynccontextmanager
    async def open(cls, host: Host) -> AsyncIterator[Self]:
        settings, clock = host.settings, host.engine.clock
        async with open_api(settings, clock, counting_calls(host.metrics)) as api:
            installation = await token_checks.installation_of(api)
            people = People(api, installation, host.config.admins, clock, SavedNames(host.engine.database))
            services = host.services(people, OWNER)
            slack = cls(Bot(clock, settings, host.config, api, installation, people, services))
            if not host.is_worker:
                await slack._prepare_to_listen(settings)
                people.list_if_large()
            try:
                yield slack
            finally:
                await people.close()

    async def _prepare_to_listen(self, settings: Settings) -> None:
        bot = self.bot
        if app_token := revealed(settings.slack_app_token):
            await token_checks.check_app_token(bot.api, app_token)
            # A socket's payloads are not signed, so in this mode nothing may come in over HTTP.
            self._socket = Socket(bot, bolt_app(bot, None), app_token)
        else:
            self.routes = [_events_route(bolt_app(bot, revealed(settings.slack_signing_secret)))]
        self.api_routes = http_routes(bot.services, self._read_text)
        await bot.services.inbox.request_catch_up()
        await bot.services.reminders.add_missing()

    async def _read_text(self, text: str, channel: str) -> tuple[str, Sequence[Person]]:
        read = await read_typed(self.bot, text, channel)
        return read.words, read.mentioned

    def lanes(self) -> Sequence[PartitionedWorker]:
        return intake(self.bot), deliveries(self.bot)

    async def listen(self) -> None:
        if self._socket:
            await self._socket.keep_open()

    async def drain(self) -> None:
        await asyncio.gather(*self.bot.background_tasks, return_exceptions=True)

    @property
    def connected(self) -> bool:
        return self._socket is None or self._socket.connected

    @property
    def details(self) -> Mapping[str, str]:
        workspace = {"workspace": self.bot.installation.url}
        if self._socket or self.routes:
            return workspace | {"mode": "socket" if self._socket else "http"}
        return workspace


def _events_route(app: AsyncApp) -> web.RouteDef:
    async def take(request: web.Request) -> web.Response:
        return await to_aiohttp_response(await app.async_dispatch(await to_bolt_request(request)))

    return web.post(EVENTS_PATH, take)
