"""Getting in touch with Slack: checking the tokens, and keeping a socket alive."""

import asyncio
import contextlib

import structlog
from pydantic import SecretStr
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from cordbot.settings import Settings, SettingsError
from cordbot.slack.api import BAD_TOKEN, Api, Json, Rejected, SlackFailure
from cordbot.slack.bot import Bot
from cordbot.slack.intake.catching_up import RETRY_SECONDS, once_saving_works
from cordbot.slack.lanes import backoff
from cordbot.slack.people import Installation

PING_SECONDS = 5
CHECK_SECONDS = 2
CONNECT_SECONDS = 15
_WHERE = {
    "SLACK_BOT_TOKEN": "It begins with xoxb- and is under OAuth & Permissions in the Slack app's settings.",
    "SLACK_APP_TOKEN": "It begins with xapp-, needs connections:write, and is under Basic Information.",
}
log = structlog.get_logger()


def check_settings(settings: Settings) -> None:
    if settings.slack_bot_token is None:
        raise SettingsError(
            f"SLACK_BOT_TOKEN is not set. {_WHERE['SLACK_BOT_TOKEN']} Without Slack, try `cordbot demo`."
        )
    if settings.slack_app_token is None and settings.slack_signing_secret is None:
        raise SettingsError(
            "Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET to take events over HTTP."
        )


def revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value().strip() if secret else None


async def introduce(api: Api, app_token: str | None) -> Installation:
    """Check the tokens, and learn whose they are."""
    found = await _checked(api, "SLACK_BOT_TOKEN", "auth.test")
    if "bot_id" not in found:
        raise SettingsError(f"SLACK_BOT_TOKEN is not a bot's token. {_WHERE['SLACK_BOT_TOKEN']}")
    if app_token:
        await _checked(api, "SLACK_APP_TOKEN", "apps.connections.open", app_token=app_token)
    return Installation(
        found["team_id"], found.get("enterprise_id"), found["user_id"], found["bot_id"], found["url"]
    )


async def keep_socket(bot: Bot, app: AsyncApp, app_token: str) -> None:
    """The SDK reconnects by itself but can hang, so a socket that stays down is built anew."""
    failures, alive_at = 0, bot.clock.now()
    while True:
        handler = AsyncSocketModeHandler(
            app, app_token, web_client=bot.api.client, ping_interval=PING_SECONDS
        )
        handler.client.proxy = bot.api.client.proxy
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                handler.client.wss_uri = (await bot.api.call("apps.connections.open", app_token=app_token))[
                    "url"
                ]
                await handler.connect_async()  # type: ignore[no-untyped-call]
            bot.connected = True
            if failures:
                bot.later(once_saving_works(bot, alive_at))
            failures = 0
            alive_at = await _until_dead(bot, handler)
        except Exception as error:
            log.warning("cannot open a socket to Slack", error=str(error) or type(error).__name__)
        finally:
            bot.connected = False
            await _close(handler)
        failures += 1
        await bot.clock.sleep(backoff(failures))


async def _until_dead(bot: Bot, handler: AsyncSocketModeHandler) -> float:
    """Returns when the socket was last known to be alive."""
    client, alive_at = handler.client, bot.clock.now()
    session = client.current_session
    while True:
        await bot.clock.sleep(CHECK_SECONDS)
        was_connected, bot.connected = bot.connected, await client.is_connected()
        if bot.connected:
            # When a laptop wakes, the SDK may have a new socket before this loop has missed the old one.
            if client.current_session is not session and bot.clock.now() > alive_at + RETRY_SECONDS / 2:
                bot.later(once_saving_works(bot, alive_at))
            session, alive_at = client.current_session, bot.clock.now()
        # One miss may be Slack's own refresh.
        if not (was_connected or bot.connected):
            log.warning("the socket to Slack is dead, and is being rebuilt")
            return alive_at


async def _close(handler: AsyncSocketModeHandler) -> None:
    client = handler.client
    client.closed, client.auto_reconnect_enabled = True, False
    # A dead socket never answers a goodbye, and the SDK would wait for it.
    with contextlib.suppress(Exception):
        async with asyncio.timeout(0.5):
            await client.disconnect()  # type: ignore[no-untyped-call]
    client.current_session = None
    await handler.close_async()  # type: ignore[no-untyped-call]


async def _checked(api: Api, setting: str, method: str, **arguments: str) -> Json:
    try:
        return await api.call(method, **arguments)
    except SlackFailure as failure:
        if isinstance(failure, Rejected) or failure.code in BAD_TOKEN:
            raise SettingsError(f"Slack refuses {setting} ({failure.code}). {_WHERE[setting]}") from None
        raise SettingsError(f"Cannot reach Slack at {api.url} ({failure.code}). Check the network.") from None
