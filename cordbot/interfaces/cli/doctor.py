"""`cordbot doctor`: every check, each failure with its fix."""

import asyncio
import os
import shutil
import socket
import stat
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from cordbot.agent.providers import ModelError, ModelRequest, Text
from cordbot.agent.providers.clouds import CLOUDS
from cordbot.agent.providers.tiers import CLAUDE, open_tiers, split_name
from cordbot.agent.tools.mcp_servers import toolbox
from cordbot.errors import UserError
from cordbot.findings import Finding, finding
from cordbot.interfaces.slack import checks as slack
from cordbot.ops.credential_formats import API_KEY
from cordbot.ops.database_admin import check_database
from cordbot.settings import (
    ENV_FILE,
    CommandConfig,
    Config,
    Settings,
    SettingsError,
    load_config,
    load_settings,
    token_key,
)
from cordbot.tree.model import Tier

MODEL_SECONDS = 30
# Some reasoning models refuse a smaller limit.
REPLY_TOKENS = 16


async def check_model(settings: Settings, config: Config, tier: Tier) -> str:
    """Makes one tiny call, because nothing free tells whether the account has credit."""
    async with open_tiers(settings, config, only=tier) as tiers:
        if not tiers.providers:
            return f"{tiers.names[tier]} is an outside command."
        model = tiers.model(tiers.names[tier])
        if model.is_claude and not settings.cord_cloud:
            API_KEY.checked_value(settings)
        messages = model.provider.user_messages([], [Text("Say OK.")])
        request = ModelRequest(model.id, "", [], messages, REPLY_TOKENS, cache_conversation=False)
        try:
            async with asyncio.timeout(MODEL_SECONDS):
                reply = await model.provider.call(request, lambda: None)
        except ModelError as error:
            raise UserError(f"{model.id}: {error}") from None
        except TimeoutError:
            raise UserError(f"{model.id} gave no answer in {MODEL_SECONDS} s. Check the network.") from None
    return f"{model.id} answered, for ${reply.cost:.6f}."


async def examine() -> list[Finding]:
    settings, findings = _settings()
    try:
        config, is_whole = load_config(settings), True
    except SettingsError as error:
        config, is_whole = Config(), False
        findings += [Finding("cord.toml", False, line) for line in str(error).splitlines()]
        findings.append(Finding("cord.toml", None, "What it names is checked once it can be read."))
    # The groups run in turn, since importing an SDK could hold a check that is under way past its time limit.
    in_workspace, events = await asyncio.gather(
        slack.examine_workspace(settings, config), slack.examine_events(settings)
    )
    models = await asyncio.gather(*(_model(settings, config, tier, is_whole) for tier in get_args(Tier)))
    cloud = [Finding("CORD_CLOUD", True, CLOUDS[settings.cord_cloud].summary)] if settings.cord_cloud else []
    database = await finding("database", check_database(settings))
    servers = await toolbox.check(config.mcp)
    try:
        token_key(settings, config)
    except SettingsError as error:
        servers.append(Finding("CORD_TOKEN_KEY", False, str(error)))
    commands = [
        await finding(f"commands.{name}", _command(name, each)) for name, each in config.commands.items()
    ]
    return [*findings, *in_workspace, events, *cloud, *models, database, *servers, *commands]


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
    host = settings.cord_host or "127.0.0.1"
    try:
        socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, UnicodeError):
        faults.append("CORD_HOST is not an address of this machine. Use 127.0.0.1, or 0.0.0.0 for all.")
    findings = [Finding("settings", False, fault) for fault in dict.fromkeys(faults)]
    return settings, findings or [Finding("settings", True, "All are valid.")]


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


async def _model(settings: Settings, config: Config, tier: Tier, config_is_whole: bool) -> Finding:
    setting = f"CORD_MODEL_{tier.upper()}"
    if not config_is_whole and split_name(getattr(settings, setting.lower()))[0] != CLAUDE:
        return Finding(setting, None, "It needs cord.toml.")
    return await finding(setting, check_model(settings, config, tier))


async def _command(name: str, config: CommandConfig) -> str:
    from cordbot.agent.external_agents.launch import Launcher

    program = Launcher(name, config).config.command[0]
    if (found := shutil.which(program)) is None:
        raise UserError(f"There is no program {program!r}. Install it, or give its full path in `command`.")
    return f"{found} is there. It was not started."
