"""Wires the core together: the store, the engine, the agents and their tools."""

import math
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from cordbot.agent.external_agents.delegate import open_delegate
from cordbot.agent.loop import Agent
from cordbot.agent.providers import clouds
from cordbot.agent.providers.tiers import Tiers, open_tiers
from cordbot.agent.step_context import Delegate, StepContext
from cordbot.agent.tools import hosted, recall
from cordbot.agent.tools.built_in import BUILT_IN
from cordbot.agent.tools.mcp_servers.toolbox import SignedInTools, open_toolbox
from cordbot.agent.tools.tool import Tool, Toolbox, ToolContext
from cordbot.clock import Clock
from cordbot.engine.caps import Policy
from cordbot.engine.directory import Directory
from cordbot.engine.embedded_runner import EmbeddedRunner
from cordbot.engine.engine import Engine, Runner
from cordbot.engine.jobs import JobHandler
from cordbot.engine.timers import TimerSource, deadlines, run_timers
from cordbot.services.deletion import retention
from cordbot.services.memory import indexing
from cordbot.settings import OWNER_PREFIX, Config, Settings, token_key
from cordbot.store.database import Database
from cordbot.store.opening import opened
from cordbot.tasks import in_background
from cordbot.tree.model import Job, Limits


class WorkingRunner(Runner, Protocol):
    def working(self, owner: str, work: JobHandler) -> AbstractAsyncContextManager[None]:
        """Works the owner's jobs. Those cut off by leaving stay in the database."""


def runner_for(database: Database, shared: bool, max_calls: int) -> WorkingRunner:
    if not (shared and database.shared):
        return EmbeddedRunner(database)
    from cordbot.engine.postgres_runner import PostgresRunner
    from cordbot.store.postgres import Postgres

    assert isinstance(database, Postgres)
    return PostgresRunner(database, max_calls)


@dataclass(frozen=True)
class Core:
    """Holds an open database, its engine and the models. Nothing runs until `working` is entered."""

    settings: Settings
    config: Config
    engine: Engine
    runner: WorkingRunner
    tiers: Tiers
    delegate: Delegate

    def agent(
        self,
        directory: Directory,
        more_tools: Toolbox = lambda _: (),
        memory: recall.Recollection | None = None,
    ) -> Agent:
        tool_context = ToolContext(self.engine, directory, self.tiers)
        built_in = [make(tool_context) for make in BUILT_IN.values()]
        context = StepContext(
            self.engine, directory, lambda run: [*built_in, *more_tools(run)], self.settings.cord_step_seconds
        )
        return Agent(
            context,
            self.tiers,
            max_calls=self.settings.cord_max_agents,
            hosted_tools=lambda run: clouds.available(
                self.settings.cord_cloud, hosted.offered(web=run.allowed.web, code=run.allowed.code)
            ),
            delegate=self.delegate,
            memory=memory,
        )

    @asynccontextmanager
    async def working(
        self,
        owner: str,
        directory: Directory,
        timers: Sequence[TimerSource] = (),
        tools: Sequence[Tool] = (),
        is_dm: Callable[[str], bool] = lambda _: False,
        memory: recall.Recollection | None = None,
    ) -> AsyncIterator[Agent]:
        """Runs the agents and fires the timers of the owner's runs."""
        servers = self.config.servers(at_terminal=owner.startswith(OWNER_PREFIX))
        expiry = retention(self.engine, self.settings.cord_retention_days)
        timers = [deadlines(self.engine, owner), *timers, expiry]
        if memory:
            timers.append(indexing(self.engine.database))
            directory = recall.RememberingDirectory(directory, memory)
        memory_tools = recall.tools(memory) if memory else []
        configs = {name: self.config.mcp[name] for name in servers}
        signed_in = SignedInTools(configs, self.engine, token_key(self.settings, self.config), is_dm)
        async with open_toolbox(configs, servers) as company_tools, aclosing(signed_in):
            agent = self.agent(
                directory,
                lambda run: [
                    *tools,
                    *(memory_tools if run.allowed.memory else ()),
                    *company_tools(run.allowed.servers),
                    *signed_in.tools_of(run),
                ],
                memory,
            )

            async def work(job: Job) -> None:
                await signed_in.load(job.run)
                await agent.work(job)

            async with self.runner.working(owner, work), in_background(run_timers(self.engine, timers)):
                await self.engine.resume_under_raised_caps(owner)
                yield agent


@asynccontextmanager
async def open_core(
    settings: Settings, config: Config, clock: Clock, shared: bool = False
) -> AsyncIterator[Core]:
    """Opens the models and the engine. With `shared`, any process on the same database may take the jobs."""
    async with (
        open_tiers(settings, config) as tiers,
        open_engine(settings, clock, shared, config) as (engine, runner),
        open_delegate(config.commands) as delegate,
    ):
        yield Core(settings, config, engine, runner, tiers, delegate)


@asynccontextmanager
async def open_engine(
    settings: Settings, clock: Clock, shared: bool = False, config: Config | None = None
) -> AsyncIterator[tuple[Engine, WorkingRunner]]:
    """Opens only what is needed to change a run. That takes no model, and so no key."""
    policy = Policy(
        Limits(settings.cord_max_nodes, settings.cord_max_depth, settings.cord_max_turns),
        settings.cord_run_budget_usd,
        settings.cord_person_daily_budget_usd,
        settings.cord_daily_budget_usd,
        settings.cord_max_runs_per_minute,
        settings.cord_monthly_budget_usd or math.inf,
        config or Config(),
    )
    async with opened(settings.cord_database_url.get_secret_value()) as database:
        runner = runner_for(database, shared, settings.cord_max_agents)
        yield Engine(database, runner, clock, policy), runner
