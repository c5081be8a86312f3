"""Wires the parts together. The only module that knows them all."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any, cast

from cordbot.agent import hosted
from cordbot.agent.agent import Agent, Delegate
from cordbot.agent.tiers import CLAUDE, Tiers
from cordbot.agent.tools import Tool, Toolbox, find_people
from cordbot.clock import Clock
from cordbot.connectors.config import TERMINAL
from cordbot.connectors.toolbox import open_toolbox
from cordbot.documents.reading import read_file
from cordbot.engine.engine import Engine, Policy
from cordbot.engine.people import Directory
from cordbot.engine.timers import TimerSource, deadlines, run_timers
from cordbot.outside.commands import open_delegate
from cordbot.providers import open_tiers
from cordbot.runners import WorkingRunner, runner_for
from cordbot.runners.retention import retention
from cordbot.settings import Config, Settings
from cordbot.store.database import opened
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
        engine, settings = self.engine, self.settings
        tools = [find_people(directory), read_file(engine.database), hosted.web_links(engine)]
        if claude := self.tiers.providers.get(CLAUDE):
            tools.append(hosted.send_to_code(engine, cast(hosted.FileHost, claude)))
        return Agent(
            engine,
            self.tiers,
            directory,
            toolbox=lambda run: [*tools, *more_tools(run)],
            max_calls=settings.cord_max_agents,
            step_seconds=settings.cord_step_seconds,
            hosted_tools=self._hosted_tools,
            delegate=self.delegate,
        )

    def _hosted_tools(self, run: Run) -> Sequence[dict[str, Any]]:
        channel = self.config.channel(run.place.channel if run.place else TERMINAL)
        return hosted.WEB * channel.web + hosted.CODE * channel.code

    @asynccontextmanager
    async def working(
        self, owner: str, directory: Directory, timers: Sequence[TimerSource] = (), tools: Sequence[Tool] = ()
    ) -> AsyncIterator[Agent]:
        """Run the agents and fire the timers of the owner's runs."""
        at_terminal, days = owner.startswith(TERMINAL), self.settings.cord_retention_days
        servers = {
            id_: each.tools for id_, each in self.config.channels.items() if (id_ == TERMINAL) == at_terminal
        }
        timers = [deadlines(self.engine, owner), *timers, *([retention(self.engine, days)] if days else [])]
        async with open_toolbox(self.config.mcp, servers) as company_tools:
            agent = self.agent(directory, lambda run: [*tools, *company_tools(run)])
            async with self.runner.working(owner, agent.work), in_background(run_timers(self.engine, timers)):
                yield agent


@asynccontextmanager
async def open_core(
    settings: Settings, config: Config, clock: Clock, shared: bool = False
) -> AsyncIterator[Core]:
    """With `shared`, any process on the same database may take the jobs."""
    async with AsyncExitStack() as stack:
        tiers = await stack.enter_async_context(open_tiers(settings, config))
        database = await stack.enter_async_context(opened(settings.cord_database_url.get_secret_value()))
        runner = runner_for(database, shared, settings.cord_max_agents)
        policy = Policy(
            Limits(settings.cord_max_nodes, settings.cord_max_depth, settings.cord_max_turns),
            settings.cord_run_budget_usd,
            settings.cord_person_daily_budget_usd,
            settings.cord_daily_budget_usd,
            settings.cord_max_runs_per_minute,
        )
        delegate = await stack.enter_async_context(open_delegate(config.commands))
        yield Core(settings, config, Engine(database, runner, clock, policy), runner, tiers, delegate)


@asynccontextmanager
async def in_background(loop: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    task = asyncio.create_task(loop)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
