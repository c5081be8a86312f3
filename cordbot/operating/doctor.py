"""`cordbot doctor`: every check at once, each failure with its fix."""

import asyncio
import os
import shutil
import socket
import stat
from collections.abc import Awaitable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from cordbot.agent.tiers import CLAUDE, split_name
from cordbot.clock import Clock
from cordbot.connectors import toolbox
from cordbot.errors import UserError
from cordbot.operating import credentials, roll_call
from cordbot.outside.config import CommandConfig
from cordbot.serve import open_api
from cordbot.settings import ENV_FILE, Config, Settings, SettingsError, load_config, load_settings
from cordbot.slack.api import SlackFailure
from cordbot.slack.people import People
from cordbot.store.database import SQLITE, opened
from cordbot.tree.model import Tier


@dataclass(frozen=True)
class Finding:
    subject: str
    # None when it could not be checked, because of another finding.
    ok: bool | None
    text: str


async def examine() -> list[Finding]:
    settings, findings = _settings()
    try:
        config, is_whole = load_config(settings), True
    except SettingsError as error:
        config, is_whole = Config(), False
        findings += [Finding("cord.toml", False, line) for line in str(error).splitlines()]
        findings.append(Finding("cord.toml", None, "What it names is checked once it can be read."))
    checks = [
        _slack(settings, config),
        _events(settings),
        _models(settings, config, is_whole),
        _outcome("database", _database(settings)),
        _servers(config),
        *(_outcome(f"commands.{name}", _command(name, each)) for name, each in config.commands.items()),
    ]
    return findings + [each for found in await asyncio.gather(*checks) for each in found]


async def _outcome(subject: str, check: Awaitable[str]) -> list[Finding]:
    try:
        return [Finding(subject, True, await check)]
    except UserError as error:
        return [Finding(subject, False, str(error))]
    except SlackFailure as failure:
        return [Finding(subject, False, f"Slack would not say ({failure}). Fix the rest, then try again.")]


def _settings() -> tuple[Settings, list[Finding]]:
    """An invalid setting gives way to its default, so that the other checks can still run."""
    faults: list[str] = []
    try:
        settings = load_settings()
    except SettingsError as error:
        faults = str(error).splitlines()
        settings = _as_far_as_valid(faults)
    saved = Path(ENV_FILE)
    if os.name == "posix" and saved.is_file() and saved.stat().st_mode & (stat.S_IROTH | stat.S_IWOTH):
        faults.append(f"Every user of this machine can read {ENV_FILE}. Run: chmod 600 {ENV_FILE}")
    try:
        socket.create_server((host := settings.cord_host or "127.0.0.1", 0), family=_family(host)).close()
    except (OSError, UnicodeError):
        faults.append("CORD_HOST is not an address of this machine. Use 127.0.0.1, or 0.0.0.0 for all.")
    findings = [Finding("settings", False, fault) for fault in dict.fromkeys(faults)]
    return settings, findings or [Finding("settings", True, "All are valid.")]


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def _as_far_as_valid(faults: list[str]) -> Settings:
    try:
        return Settings()
    except (OSError, UnicodeDecodeError):
        raise SettingsError("\n".join(faults)) from None
    except ValidationError as error:
        wrong = {str(fault["loc"][0]): fault["msg"] for fault in error.errors()}
    faults += [f"{name.upper()}: {why}." for name, why in wrong.items()]
    defaults: dict[str, Any] = {name: Settings.model_fields[name].default for name in wrong}
    return Settings(**defaults)


async def _slack(settings: Settings, config: Config) -> list[Finding]:
    clock, subject = Clock(), credentials.BOT_TOKEN.variable
    async with open_api(settings, clock) as api:
        try:
            installation = await credentials.installation_of(api, settings)
        except UserError as error:
            rest = "Scopes, people and channels are checked once the bot token works."
            return [Finding(subject, False, str(error)), Finding("scopes", None, rest)]
        findings = [Finding(subject, True, f"Installed in {installation.url}")]
        findings += await _outcome("scopes", credentials.check_scopes(api))
        for place, check in roll_call.checks(People(api, installation, config.admins, clock), config):
            findings += await _outcome(place, check)
    return findings


async def _events(settings: Settings) -> list[Finding]:
    if settings.slack_signing_secret and not settings.slack_app_token:
        return await _outcome("SLACK_SIGNING_SECRET", credentials.check_signing_secret(settings))
    return await _outcome("SLACK_APP_TOKEN", credentials.check_app_token(settings))


async def _models(settings: Settings, config: Config, config_is_whole: bool) -> list[Finding]:
    async def check(tier: Tier) -> list[Finding]:
        setting = f"CORD_MODEL_{tier.upper()}"
        if not config_is_whole and split_name(getattr(settings, setting.lower()))[0] != CLAUDE:
            return [Finding(setting, None, "It needs cord.toml.")]
        return await _outcome(setting, credentials.check_model(settings, config, tier))

    return [each for found in await asyncio.gather(*map(check, get_args(Tier))) for each in found]


async def _database(settings: Settings) -> str:
    url = settings.cord_database_url.get_secret_value()
    async with opened(url) as database:
        await database.write(lambda _: None)
    return f"{'Postgres' if database.shared else url.removeprefix(SQLITE)} can be read and written."


async def _servers(config: Config) -> list[Finding]:
    return [Finding(f"mcp.{each.server}", each.ok, each.text) for each in await toolbox.check(config.mcp)]


async def _command(name: str, config: CommandConfig) -> str:
    from cordbot.outside.launch import Launcher

    program = Launcher(name, config).config.command[0]
    if (found := shutil.which(program)) is None:
        raise UserError(f"There is no program {program!r}. Install it, or give its full path in `command`.")
    return f"{found} is there. It was not started."
