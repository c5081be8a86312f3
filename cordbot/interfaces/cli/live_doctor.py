"""`cordbot doctor --live`: Cord serves for a minute, and tries real Slack and a real model."""

import asyncio
import platform
import secrets
from collections.abc import Callable
from importlib.metadata import version

from cordbot.agent.providers import ModelError, ModelRequest, Text
from cordbot.agent.providers.clouds import CLOUDS
from cordbot.agent.providers.tiers import CLAUDE, open_tiers, split_name
from cordbot.clock import Clock
from cordbot.errors import ChatFailure, UserError
from cordbot.findings import Finding, finding
from cordbot.interfaces.slack import live_checks
from cordbot.interfaces.slack.people import is_user_id
from cordbot.interfaces.slack.platform import Slack
from cordbot.ops.serve import serving
from cordbot.settings import Config, Settings, load_config, load_settings

WAIT_SECONDS = 120
# This makes a prompt of over 4,096 tokens, below which some models cache nothing.
FILLER = "This sentence only makes the prompt long enough to be cached. " * 500
_LIBRARIES = ("cordbot", "anthropic", "slack-sdk", "slack-bolt", "mcp")


def versions() -> str:
    return ", ".join(
        [
            *(f"{name} {version(name)}" for name in _LIBRARIES),
            f"Python {platform.python_version()}",
            platform.system(),
        ]
    )


async def examine_live(
    admin_id: str | None, announce: Callable[[str], object], seconds: float = WAIT_SECONDS
) -> list[Finding]:
    """It serves the real database, so whatever else Slack sends meanwhile is handled as usual."""
    settings = load_settings()
    config = load_config(settings)
    if not (admin_id := admin_id or next(iter(config.admins), None)):
        return [Finding("live", False, "Add --admin with your Slack member ID, or list admins in cord.toml.")]
    uses_claude = split_name(settings.cord_model_fast)[0] == CLAUDE
    has_search = uses_claude and not (
        settings.cord_cloud and "web_search" in CLOUDS[settings.cord_cloud].lacks
    )
    try:
        async with serving(settings, config, Clock(), Slack) as running:
            assert isinstance(running.platform, Slack)
            bot = running.platform.bot
            admin = await bot.people.member(admin_id) if is_user_id(admin_id) else None
            if not (admin and admin.admin):
                raise UserError(f"{admin_id} is not the member ID of one of Cord's admins.")
            announce(
                f"Open {admin.name}'s DM with Cord, and press Approve in its thread within {seconds:g} s. "
                f"This costs about 5 cents, and the run's budget is ${live_checks.MAX_DOLLARS:.2f}."
            )
            views, run = await asyncio.gather(
                live_checks.check_views(bot, admin), live_checks.check_run(bot, admin, has_search, seconds)
            )
    except (UserError, ChatFailure) as error:
        return [Finding("live", False, str(error))]
    if not uses_claude:
        return [*views, *run, Finding("live.cache", None, "The fast tier is not Claude.")]
    return [*views, *run, await finding("live.cache", _check_cache(settings, config))]


async def _check_cache(settings: Settings, config: Config) -> str:
    """Sends one new prompt twice. A proxy that drops cache markers would multiply every run's cost."""
    async with open_tiers(settings, config, only="fast") as tiers:
        model = tiers.model(tiers.names["fast"])
        messages = model.provider.user_messages([], [Text("Say OK.")])
        request = ModelRequest(
            model.id, secrets.token_hex(8) + FILLER, [], messages, 16, cache_conversation=False
        )
        try:
            first, second = [await model.provider.call(request, lambda: None) for _ in range(2)]
        except ModelError as error:
            raise UserError(str(error)) from None
    if not second.cached_tokens:
        raise UserError("A repeated prompt was not read from the cache. Check any proxy in front of the API.")
    return (
        f"A repeated prompt read {second.cached_tokens:,} cached tokens, for ${first.cost + second.cost:.4f}."
    )
