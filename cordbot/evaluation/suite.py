"""Runs checks against the configured model, in a database that is thrown away."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import SecretStr

from cordbot.agent.providers import ModelRequest, Response
from cordbot.agent.providers.tiers import COMMAND, split_name
from cordbot.clock import Clock
from cordbot.evaluation.check import Check
from cordbot.evaluation.report import Report
from cordbot.evaluation.scenario import open_scenario
from cordbot.evaluation.spending_cap import SpendingCap
from cordbot.evaluation.trial import TrialResult, run_trial
from cordbot.ops.wiring import Core, open_core
from cordbot.settings import Config, Settings, SettingsError, load_config
from cordbot.tree.model import Tier


async def evaluate(
    settings: Settings, checks: Sequence[Check], tier: Tier, repeat: int, budget: float
) -> Report:
    async with _scratch_core(settings, load_config(settings)) as core:
        model, cap = _model(core, tier), SpendingCap(budget)
        slots = asyncio.Semaphore(settings.cord_max_agents)

        async def in_turn(check: Check) -> TrialResult:
            async with slots:
                return await run_trial(core, model, cap, check)

        # Checks run round by round, so that a budget that runs out costs repeats and not whole checks.
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(in_turn(check)) for _ in range(repeat) for check in checks]
        return Report(model, [task.result() for task in tasks])


async def first_request(settings: Settings, check: Check, tier: Tier) -> dict[str, Any]:
    """Returns what the model would be sent first. Nothing is sent, so any key will do."""
    caught: list[ModelRequest] = []

    async def catch(request: ModelRequest, _: Callable[[], None]) -> Response:
        caught.append(request)
        return Response({}, "", [], "refusal")

    keyless = settings.model_copy(update={"anthropic_api_key": SecretStr("unused")})
    config = load_config(settings)
    for provider in config.providers.values():
        provider.api_key_env = None
    async with (
        _scratch_core(keyless, config) as core,
        open_scenario(core, _model(core, tier), check) as scenario,
    ):
        await scenario.step(check.plays, catch)
    return {name: getattr(caught[0], name) for name in ("model", "system", "tools", "messages")}


def _model(core: Core, tier: Tier) -> str:
    name = core.tiers.names[tier]
    if split_name(name)[0] == COMMAND:
        raise SettingsError(f"CORD_MODEL_{tier.upper()} is an outside agent. Pick a --tier that is a model.")
    return name


@asynccontextmanager
async def _scratch_core(settings: Settings, config: Config) -> AsyncIterator[Core]:
    with TemporaryDirectory(prefix="cordbot-eval-") as folder:
        url = SecretStr(f"sqlite:///{Path(folder) / 'eval.db'}")
        scratch = settings.model_copy(update={"cord_database_url": url})
        async with open_core(scratch, config, Clock()) as core:
            yield core
