"""Slack as the chat platform: the one way into this package for `serve` and `worker`."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Self

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp

from cordbot.chat.lanes import Lanes
from cordbot.chat.platform import Host, Platform
from cordbot.settings import Settings, revealed
from cordbot.slack import sources, tokens
from cordbot.slack.api import open_api
from cordbot.slack.bot import OWNER, Bot
from cordbot.slack.connection import Socket
from cordbot.slack.delivery.courier import deliveries
from cordbot.slack.directory import SlackDirectory
from cordbot.slack.intake.catching_up import request_catch_up
from cordbot.slack.intake.worker import intake
from cordbot.slack.listeners import bolt_app
from cordbot.slack.manifests import EVENTS_PATH
from cordbot.slack.meters import counting_calls
from cordbot.slack.people import People
from cordbot.slack.reminders import digests
from cordbot.slack.schedules import firing


class Slack(Platform):
    name, owner = "Slack", OWNER

    def __init__(self, bot: Bot) -> None:
        self.bot = bot
        self.directory = SlackDirectory(bot.people)
        self.tools = sources.tools(bot)
        # These only queue work, so a slow Slack never holds up a deadline.
        self.timers = [partial(digests.queue_due, bot), partial(firing.queue_due, bot)]
        self._socket: Socket | None = None

    @classmethod
    def check(cls, settings: Settings, is_worker: bool) -> None:
        tokens.require(settings, is_worker)

    @classmethod
    @asynccontextmanager
    async def open(cls, host: Host) -> AsyncIterator[Self]:
        settings, clock = host.settings, host.engine.clock
        async with open_api(settings, clock, counting_calls(host.metrics)) as api:
            installation = await tokens.installation_of(api)
            people = People(api, installation, host.config.admins, clock)
            slack = cls(Bot(host.engine, settings, host.config, api, installation, people))
            if not host.is_worker:
                await slack._prepare_to_listen(settings)
            yield slack

    async def _prepare_to_listen(self, settings: Settings) -> None:
        bot = self.bot
        if app_token := revealed(settings.slack_app_token):
            await tokens.check_app_token(bot.api, app_token)
            # A socket's payloads are not signed, so in this mode nothing may come in over HTTP.
            self._socket = Socket(bot, bolt_app(bot, None), app_token)
        else:
            self.routes = [_events_route(bolt_app(bot, revealed(settings.slack_signing_secret)))]
        await request_catch_up(bot)

    def lanes(self) -> Sequence[Lanes]:
        return intake(self.bot), deliveries(self.bot)

    async def listen(self) -> None:
        if self._socket:
            await self._socket.keep_open()

    async def drain(self) -> None:
        await asyncio.gather(*self.bot.errands, return_exceptions=True)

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
