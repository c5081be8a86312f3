"""Whether Slack's tokens are set, whether Slack accepts them, and whose they are."""

from contextlib import suppress

from cordbot.errors import ChatFailure, Rejected, Throttled
from cordbot.interfaces.slack.api import BAD_TOKEN, Api, Json
from cordbot.interfaces.slack.people import Installation
from cordbot.settings import Settings, SettingsError, revealed

_FIND_BOT_TOKEN = "It begins with xoxb- and is under OAuth & Permissions in the Slack app's settings."
_FIND_APP_TOKEN = "It begins with xapp-, needs connections:write, and is under Basic Information."


def require(settings: Settings, is_worker: bool) -> None:
    if not revealed(settings.slack_bot_token):
        if is_worker:
            raise SettingsError("SLACK_BOT_TOKEN is not set. A worker needs the same one as `cordbot serve`.")
        raise SettingsError(
            f"SLACK_BOT_TOKEN is not set. {_FIND_BOT_TOKEN} Without Slack, try `cordbot demo`."
        )
    if not (is_worker or revealed(settings.slack_app_token) or revealed(settings.slack_signing_secret)):
        raise SettingsError(
            "Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET to take events over HTTP."
        )


async def installation_of(api: Api) -> Installation:
    found = await _checked(api, "SLACK_BOT_TOKEN", _FIND_BOT_TOKEN, "auth.test")
    if "bot_id" not in found:
        raise SettingsError(f"SLACK_BOT_TOKEN is not a bot's token. {_FIND_BOT_TOKEN}")
    return Installation(
        found["team_id"], found.get("enterprise_id"), found["user_id"], found["bot_id"], found["url"]
    )


async def check_app_token(api: Api, token: str, fix: str = _FIND_APP_TOKEN) -> None:
    """The socket is not opened: Slack would hand it some of the running bot's events."""
    await _checked(api, "SLACK_APP_TOKEN", fix, "apps.connections.open", app_token=token)


async def _checked(api: Api, setting: str, fix: str, method: str, **arguments: str) -> Json:
    try:
        while True:  # A process that keeps restarting uses up the limit, and the pacer waits that out.
            with suppress(Throttled):
                return await api.call(method, **arguments)
    except ChatFailure as failure:
        if isinstance(failure, Rejected) or failure.code in BAD_TOKEN:
            raise SettingsError(f"Slack refuses {setting} ({failure.code}). {fix}") from None
        raise SettingsError(f"Cannot reach Slack at {api.url} ({failure.code}). Check the network.") from None
