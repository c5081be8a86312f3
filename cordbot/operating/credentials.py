"""Checks one token or key against its service. Each check returns what it found, or raises the fix."""

import asyncio
from dataclasses import dataclass

from cordbot.clock import Clock
from cordbot.errors import UserError
from cordbot.models import ModelError, Request, Text
from cordbot.operating import manifests
from cordbot.providers import open_tiers
from cordbot.serve import open_api
from cordbot.settings import Config, Settings
from cordbot.slack import connection
from cordbot.slack.api import BAD_TOKEN, Api, Rejected, SlackFailure
from cordbot.slack.people import Installation
from cordbot.tree.model import Tier

MODEL_SECONDS = 30
# Some reasoning models refuse a smaller limit.
REPLY_TOKENS = 16


@dataclass(frozen=True)
class Credential:
    variable: str
    name: str
    prefix: str
    where: str

    def value_in(self, settings: Settings) -> str | None:
        return connection.revealed(getattr(settings, self.variable.lower()))

    def of_its_kind(self, settings: Settings) -> str:
        """Comes before any call, so that one service is never sent another's secret."""
        value = self.value_in(settings)
        if not value:
            raise UserError(
                f"{self.variable} is not set. Run `cordbot setup`, or find it under {self.where}."
            )
        kind = next((kind for prefix, kind in _KINDS.items() if value.startswith(prefix)), self.name)
        if kind != self.name:
            raise UserError(f"That is the {kind}, not the {self.name}, which is under {self.where}.")
        if not (value.isascii() and value.isprintable()) or " " in value:
            raise UserError(f"The {self.name} has stray characters. Copy it again from {self.where}.")
        return value


BOT_TOKEN = Credential("SLACK_BOT_TOKEN", "bot token", "xoxb-", "OAuth & Permissions > Bot User OAuth Token")
APP_TOKEN = Credential("SLACK_APP_TOKEN", "app-level token", "xapp-", "Basic Information > App-Level Tokens")
SIGNING_SECRET = Credential(
    "SLACK_SIGNING_SECRET", "signing secret", "", "Basic Information > App Credentials"
)
API_KEY = Credential("ANTHROPIC_API_KEY", "Anthropic API key", "sk-ant-", "API keys in the Claude Console")
_KINDS = {each.prefix: each.name for each in (BOT_TOKEN, APP_TOKEN, API_KEY)} | {
    "xoxp-": "user token",
    "xoxe": "configuration or rotating token",
}


async def installation_of(api: Api, settings: Settings) -> Installation:
    BOT_TOKEN.of_its_kind(settings)
    return await connection.introduce(api, None)


async def check_scopes(api: Api) -> str:
    try:
        headers = (await api.client.auth_test()).headers
    except Exception as error:
        raise UserError(f"Slack did not list the scopes ({type(error).__name__}). Try again.") from None
    listed = next((value for name, value in headers.items() if name.lower() == "x-oauth-scopes"), "")
    needed = manifests.scopes()
    if missing := sorted(needed - set(listed.replace(",", " ").split())):
        raise UserError(
            f"The app lacks {', '.join(missing)}. Add each under OAuth & Permissions > Bot Token Scopes, "
            "then press Reinstall."
        )
    return f"All {len(needed)} are granted."


async def check_bot_token(settings: Settings) -> str:
    async with open_api(settings, Clock()) as api:
        installation = await installation_of(api, settings)
        await check_scopes(api)
    return f"Installed in {installation.url}"


async def check_app_token(settings: Settings) -> str:
    """The socket is not opened: Slack would hand it some of the running bot's events."""
    token = APP_TOKEN.of_its_kind(settings)
    async with open_api(settings, Clock()) as api:
        try:
            await api.call("apps.connections.open", app_token=token)
        except SlackFailure as failure:
            if not (isinstance(failure, Rejected) or failure.code in BAD_TOKEN):
                raise UserError(f"Cannot reach Slack ({failure.code}). Check the network.") from None
            raise UserError(
                f"Slack refuses it ({failure.code}). Turn on Socket Mode in the app's settings, and generate "
                f"a token with the scope connections:write under {APP_TOKEN.where}."
            ) from None
    return "Slack offers a socket."


async def check_signing_secret(settings: Settings) -> str:
    SIGNING_SECRET.of_its_kind(settings)
    return "Only Slack can test it, which it does when it verifies the request URL."


async def check_model(settings: Settings, config: Config, tier: Tier) -> str:
    """One tiny call, because nothing free tells whether the account has credit."""
    async with open_tiers(settings, config, only=tier) as tiers:
        if not tiers.providers:
            return f"{tiers.names[tier]} is an outside command."
        model = tiers.model(tiers.names[tier])
        if model.is_claude:
            API_KEY.of_its_kind(settings)
        messages = model.provider.user_messages([], [Text("Say OK.")])
        request = Request(model.id, "", [], messages, REPLY_TOKENS, cache_conversation=False)
        try:
            async with asyncio.timeout(MODEL_SECONDS):
                reply = await model.provider.call(request, lambda: None)
        except ModelError as error:
            raise UserError(f"{model.id}: {error}") from None
        except TimeoutError:
            raise UserError(f"{model.id} gave no answer in {MODEL_SECONDS} s. Check the network.") from None
    return f"{model.id} answered, for ${reply.cost:.6f}."
