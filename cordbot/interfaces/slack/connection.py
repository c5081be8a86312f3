"""Keeps a socket to Slack alive."""

import asyncio
import contextlib

import structlog
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from cordbot.engine.partitioned_worker import backoff
from cordbot.interfaces.slack.bot import Bot
from cordbot.interfaces.slack.intake.catching_up import RETRY_SECONDS, once_saving_works

PING_SECONDS = 5
CHECK_SECONDS = 2
CONNECT_SECONDS = 15
log = structlog.get_logger()


class Socket:
    def __init__(self, bot: Bot, app: AsyncApp, app_token: str) -> None:
        self._bot, self._app, self._token = bot, app, app_token
        self._alive_at = bot.clock.now()
        self.connected = False

    async def keep_open(self) -> None:
        """The SDK reconnects by itself but can hang, so a socket that stays down is built anew."""
        api, failures = self._bot.api, 0
        while True:
            handler = AsyncSocketModeHandler(
                self._app, self._token, web_client=api.client, ping_interval=PING_SECONDS
            )
            handler.client.proxy = api.client.proxy
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    offer = await api.call("apps.connections.open", app_token=self._token)
                    handler.client.wss_uri = offer["url"]
                    await handler.connect_async()  # type: ignore[no-untyped-call]
                self.connected = True
                if failures:
                    self._catch_up()
                failures = 0
                await self._until_dead(handler)
            except Exception as error:
                log.warning("cannot open a socket to Slack", error=str(error) or type(error).__name__)
            finally:
                self.connected = False
                await _close(handler)
            failures += 1
            await self._bot.clock.sleep(backoff(failures))

    async def _until_dead(self, handler: AsyncSocketModeHandler) -> None:
        client, clock = handler.client, self._bot.clock
        session, self._alive_at = client.current_session, clock.now()
        while True:
            await clock.sleep(CHECK_SECONDS)
            was_connected, self.connected = self.connected, await client.is_connected()
            if self.connected:
                # When a laptop wakes, the SDK may have a new socket before this loop has missed the old one.
                if client.current_session is not session and clock.now() > self._alive_at + RETRY_SECONDS / 2:
                    self._catch_up()
                session, self._alive_at = client.current_session, clock.now()
            elif not was_connected:  # One miss may be Slack's own refresh.
                log.warning("the socket to Slack is dead, and is being rebuilt")
                return

    def _catch_up(self) -> None:
        self._bot.later(once_saving_works(self._bot, self._alive_at))


async def _close(handler: AsyncSocketModeHandler) -> None:
    client = handler.client
    client.closed, client.auto_reconnect_enabled = True, False
    # A dead socket never answers a goodbye, and the SDK would wait for it.
    with contextlib.suppress(Exception):
        async with asyncio.timeout(0.5):
            await client.disconnect()  # type: ignore[no-untyped-call]
    client.current_session = None
    await handler.close_async()  # type: ignore[no-untyped-call]
