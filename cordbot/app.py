"""Wires the parts together. The only module that knows them all."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from cordbot.agent.agent import Agent
from cordbot.agent.tiers import CLAUDE, Tiers, split_name
from cordbot.agent.tools import find_people
from cordbot.clock import Clock
from cordbot.engine.engine import Engine, Policy
from cordbot.engine.people import Directory
from cordbot.engine.timers import TimerSource, deadlines, run_timers
from cordbot.models import ModelError, Provider
from cordbot.runners import WorkingRunner, runner_for
from cordbot.settings import Config, Settings, SettingsError
from cordbot.store.database import open_database
from cordbot.tree.model import Limits, Tier


@dataclass(frozen=True)
class Core:
    """An open database and an engine on it. Nothing runs until `working`."""

    settings: Settings
    config: Config
    engine: Engine
    runner: WorkingRunner
    tiers: Tiers

    @asynccontextmanager
    async def working(
        self, owner: str, directory: Directory, timers: Sequence[TimerSource] = ()
    ) -> AsyncIterator[None]:
        """Run the agents and fire the timers of the owner's runs."""
        settings, tools = self.settings, [find_people(directory)]
        agent = Agent(
            self.engine,
            self.tiers,
            directory,
            lambda _: tools,
            settings.cord_max_agents,
            settings.cord_step_seconds,
        )
        async with (
            self.runner.working(owner, agent.work),
            in_background(run_timers(self.engine, [deadlines(self.engine, owner), *timers])),
        ):
            yield


@asynccontextmanager
async def open_core(
    settings: Settings, config: Config, clock: Clock, shared: bool = False
) -> AsyncIterator[Core]:
    """With `shared`, any process on the same database may take the jobs."""
    async with AsyncExitStack() as stack:
        tiers = await stack.enter_async_context(open_tiers(settings))
        database = await open_database(settings.cord_database_url.get_secret_value())
        stack.push_async_callback(database.close)
        runner = runner_for(database, shared, settings.cord_max_agents)
        policy = Policy(
            Limits(settings.cord_max_nodes, settings.cord_max_depth, settings.cord_max_turns),
            settings.cord_run_budget_usd,
            settings.cord_person_daily_budget_usd,
            settings.cord_daily_budget_usd,
            settings.cord_max_runs_per_minute,
        )
        yield Core(settings, config, Engine(database, runner, clock, policy), runner, tiers)


@asynccontextmanager
async def open_tiers(settings: Settings) -> AsyncIterator[Tiers]:
    names: dict[Tier, str] = {
        "fast": settings.cord_model_fast,
        "standard": settings.cord_model_standard,
        "deep": settings.cord_model_deep,
    }
    providers: dict[str, Provider] = {}
    try:
        for tier, name in names.items():
            provider, model_id = split_name(name)
            if provider not in providers:
                providers[provider] = _provider(provider, settings)
            try:
                providers[provider].context_window(model_id)
            except (LookupError, ModelError):
                raise SettingsError(
                    f"CORD_MODEL_{tier.upper()}: the price of {name!r} is not known."
                ) from None
        yield Tiers(names, providers)
    finally:
        for each in providers.values():
            await each.close()


@asynccontextmanager
async def in_background(loop: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    task = asyncio.create_task(loop)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def _provider(name: str, settings: Settings) -> Provider:
    from cordbot.models.claude import Claude

    if name != CLAUDE:
        raise SettingsError(f"There is no provider named {name!r}.")
    if settings.anthropic_api_key is None:
        raise SettingsError("ANTHROPIC_API_KEY is not set. To look around without one, run `cordbot demo`.")
    return Claude(settings.anthropic_api_key.get_secret_value(), settings.anthropic_base_url)
