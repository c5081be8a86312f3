"""What setup and doctor ask Slack. Each check returns what it found, or raises the fix."""

from collections.abc import Awaitable

from cordbot.clock import Clock
from cordbot.errors import ChatFailure, UserError
from cordbot.findings import Finding, finding
from cordbot.interfaces.slack import manifests, token_checks, validate_config
from cordbot.interfaces.slack.api import Api, open_api
from cordbot.interfaces.slack.people import Installation, People
from cordbot.ops.credential_formats import APP_TOKEN, BOT_TOKEN, SIGNING_SECRET
from cordbot.settings import Config, Settings


async def examine_workspace(settings: Settings, config: Config) -> list[Finding]:
    clock = Clock()
    async with open_api(settings, clock) as api:
        try:
            installation = await _installation(api, settings)
        except UserError as error:
            rest = "Scopes, people and channels are checked once the bot token works."
            return [Finding(BOT_TOKEN.variable, False, str(error)), Finding("scopes", None, rest)]
        people = People(api, installation, config.admins, clock)
        return [
            Finding(BOT_TOKEN.variable, True, f"Installed in {installation.url}"),
            await finding("scopes", _check_scopes(api)),
            *await _optional_scopes(api),
            *[
                await finding(place, _answered(check))
                for place, check in validate_config.checks(people, config)
            ],
        ]


async def examine_events(settings: Settings) -> Finding:
    if SIGNING_SECRET.value_in(settings) and not APP_TOKEN.value_in(settings):
        return await finding(SIGNING_SECRET.variable, check_signing_secret(settings))
    return await finding(APP_TOKEN.variable, check_app_token(settings))


async def check_bot_token(settings: Settings) -> str:
    async with open_api(settings, Clock()) as api:
        installation = await _installation(api, settings)
        await _check_scopes(api)
    return f"Installed in {installation.url}"


async def check_app_token(settings: Settings) -> str:
    fix = (
        "Turn on Socket Mode in the app's settings, and generate a token with the scope connections:write "
        f"under {APP_TOKEN.where}."
    )
    async with open_api(settings, Clock()) as api:
        await token_checks.check_app_token(api, APP_TOKEN.checked_value(settings), fix)
    return "Slack offers a socket."


async def check_signing_secret(settings: Settings) -> str:
    SIGNING_SECRET.checked_value(settings)
    return "Only Slack can test it, which it does when it verifies the request URL."


async def _installation(api: Api, settings: Settings) -> Installation:
    BOT_TOKEN.checked_value(settings)
    return await token_checks.installation_of(api)


async def granted_scopes(api: Api) -> set[str]:
    try:
        headers = (await api.client.auth_test()).headers
    except Exception as error:
        raise UserError(f"Slack did not list the scopes ({type(error).__name__}). Try again.") from None
    listed = next((value for name, value in headers.items() if name.lower() == "x-oauth-scopes"), "")
    return set(listed.replace(",", " ").split())


async def _optional_scopes(api: Api) -> list[Finding]:
    try:
        granted = await granted_scopes(api)
    except UserError:
        return []  # The check of the required scopes has reported that.
    return [
        Finding(scope, True, f"{feature} can work, if the app also subscribes to {events}.")
        if scope in granted
        else Finding(scope, None, f"Optional. {feature} need this scope and {events}, then a reinstall.")
        for scope, (feature, events) in manifests.OPTIONAL_SCOPES.items()
    ]


async def _check_scopes(api: Api) -> str:
    needed = manifests.scopes() - manifests.OPTIONAL_SCOPES.keys()
    if missing := sorted(needed - await granted_scopes(api)):
        raise UserError(
            f"The app lacks {', '.join(missing)}. Add each under OAuth & Permissions > Bot Token Scopes, "
            "then press Reinstall."
        )
    return f"All {len(needed)} are granted."


async def _answered(check: Awaitable[str]) -> str:
    try:
        return await check
    except ChatFailure as failure:
        raise UserError(f"Slack would not say ({failure}). Fix the rest, then try again.") from None
