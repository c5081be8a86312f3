"""Wires the core together: the store, the engine, the agents and their tools."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from cordbot.agent import hosted
from cordbot.agent.agent import Agent, Delegate
from cordbot.agent.tiers import Tiers
from cordbot.agent.tools import Tool, Toolbox
from cordbot.clock import Clock
from cordbot.connectors.config import TERMINAL
from cordbot.connectors.toolbox import open_toolbox
from cordbot.engine.engine import Engine, Policy
from cordbot.engine.people import Directory
from cordbot.engine.timers import TimerSource, deadlines, run_timers
from cordbot.outside.commands import open_delegate
from cordbot.providers import open_tiers
from cordbot.runners import WorkingRunner, runner_for
from cordbot.runners.retention import retention
from cordbot.settings import Config, Settings
from cordbot.store.database import opened
from cordbot.tasks import in_background
from cordbot.terminal.requests import OWNER_PREFIX
from cordbot.tools import BUILT_IN
from cordbot.tools.kit import Kit
from cordbot.tree.model import Limits, Run


@dataclass(frozen=True)
class Core:
    """An open database and an engine on it. Nothing runs until `working`."""

    settings: Settings
    config: Config
    engine: Engine
    runner: WorkingRunner
    tiers: Tiers
    delegate: Delegate

    def agent(self, directory: Directory, more_tools: Toolbox = lambda _: ()) -> Agent:
        kit = Kit(self.engine, directory, self.tiers)
        built_in = [make(kit) for make in BUILT_IN]
        return Agent(
            self.engine,
            self.tiers,
            directory,
            toolbox=lambda run: [*built_in, *more_tools(run)],
            max_calls=self.settings.cord_max_agents,
            step_seconds=self.settings.cord_step_seconds,
            hosted_tools=self._hosted_tools,
            delegate=self.delegate,
        )

    def _hosted_tools(self, run: Run) -> Sequence[dict[str, Any]]:
        channel = self.config.channel(_channel_of(run))
        return hosted.offered(web=channel.web, code=channel.code)

    @asynccontextmanager
    async def working(
        self, owner: str, directory: Directory, timers: Sequence[TimerSource] = (), tools: Sequence[Tool] = ()
    ) -> AsyncIterator[Agent]:
        """Run the agents and fire the timers of the owner's runs."""
        at_terminal = owner.startswith(OWNER_PREFIX)
        servers = {
            id_: each.tools for id_, each in self.config.channels.items() if (id_ == TERMINAL) == at_terminal
        }
        timers = [deadlines(self.engine, owner), *timers]
        if days := self.settings.cord_retention_days:
            timers.append(retention(self.engine, days))
        async with open_toolbox(self.config.mcp, servers) as company_tools:
            agent = self.agent(directory, lambda run: [*tools, *company_tools(_channel_of(run))])
            async with self.runner.working(owner, agent.work), in_background(run_timers(self.engine, timers)):
                yield agent


def _channel_of(run: Run) -> str:
    return run.place.channel if run.place else TERMINAL


@asynccontextmanager
async def open_core(
    settings: Settings, config: Config, clock: Clock, shared: bool = False
) -> AsyncIterator[Core]:
    """With `shared`, any process on the same database may take the jobs."""
    async with (
        open_tiers(settings, config) as tiers,
        open_engine(settings, clock, shared) as (engine, runner),
        open_delegate(config.commands) as delegate,
    ):
        yield Core(settings, config, engine, runner, tiers, delegate)


@asynccontextmanager
async def open_engine(
    settings: Settings, clock: Clock, shared: bool = False
) -> AsyncIterator[tuple[Engine, WorkingRunner]]:
    """All that changing a run takes. It needs no model, and so no key."""
    policy = Policy(
        Limits(settings.cord_max_nodes, settings.cord_max_depth, settings.cord_max_turns),
        settings.cord_run_budget_usd,
        settings.cord_person_daily_budget_usd,
        settings.cord_daily_budget_usd,
        settings.cord_max_runs_per_minute,
    )
    async with opened(settings.cord_database_url.get_secret_value()) as database:
        runner = runner_for(database, shared, settings.cord_max_agents)
        yield Engine(database, runner, clock, policy), runner
