"""Keeps a socket to Slack alive."""

import asyncio

import structlog
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake.catching_up import RETRY_SECONDS, once_saving_works

PING_SECONDS = 5
CHECK_SECONDS = 2
CONNECT_SECONDS = 15
log = structlog.get_logger()


class Socket:
    def __init__(self, bot: Bot, app: AsyncApp, app_token: str) -> None:
        self._bot, self._app, self._token = bot, app, app_token
        self._alive_at = bot.clock.now()
        self.connected = self._was_down = False

    async def keep_open(self) -> None:
        """The SDK reconnects by itself but can hang, so a socket that stays down is built anew."""
        clock = self._bot.clock
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(), wait=wait_exponential(0.5, max=30), sleep=clock.sleep
        )
        while True:
            handler: AsyncSocketModeHandler = await retrying(self._connect)
            try:
                self.connected = True
                if self._was_down:
                    self._catch_up()
                await self._until_dead(handler)
            finally:
                self.connected, self._was_down = False, True
                await _close(handler)

    async def _connect(self) -> AsyncSocketModeHandler:
        api = self._bot.api
        handler = AsyncSocketModeHandler(
            self._app, self._token, web_client=api.client, ping_interval=PING_SECONDS
        )
        handler.client.proxy = api.client.proxy  # Given no proxy, the SDK takes the environment's.
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                # The SDK could ask for the URL itself, but it would hide a refusal and ignore the pacing.
                offer = await api.call("apps.connections.open", app_token=self._token)
                handler.client.wss_uri = offer["url"]
                await handler.connect_async()  # type: ignore[no-untyped-call]
        except BaseException as error:
            self._was_down = True
            if isinstance(error, Exception):
                log.warning("cannot open a socket to Slack", error=str(error) or type(error).__name__)
            await _close(handler)
            raise
        return handler

    async def _until_dead(self, handler: AsyncSocketModeHandler) -> None:
        client, clock = handler.client, self._bot.clock
        session, self._alive_at = await client.session_id(), clock.now()
        while True:
            await clock.sleep(CHECK_SECONDS)
            was_connected, self.connected = self.connected, await client.is_connected()
            if self.connected:
                # When a laptop wakes, the SDK may have a new socket before this loop has missed the old one.
                earlier, session = session, await client.session_id()
                if session != earlier and clock.now() > self._alive_at + RETRY_SECONDS / 2:
                    self._catch_up()
                self._alive_at = clock.now()
            elif not was_connected:  # One miss may be Slack's own refresh.
                log.warning("the socket to Slack is dead, and is being rebuilt")
                return

    def _catch_up(self) -> None:
        self._bot.later(once_saving_works(self._bot, self._alive_at))


async def _close(handler: AsyncSocketModeHandler) -> None:
    """A dead socket never answers a goodbye. Cutting the wait drops it, so the second close is quick."""
    try:
        async with asyncio.timeout(0.5):
            await handler.close_async()  # type: ignore[no-untyped-call]
    except Exception:
        await handler.close_async()  # type: ignore[no-untyped-call]
