"""Runs `cordbot serve` and `cordbot worker`: a chat platform, the agents and the delivery of messages."""

import asyncio
import contextlib
import gc
import signal
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

import structlog

from cordbot.clock import Clock
from cordbot.engine.partitioned_worker import PartitionedWorker
from cordbot.ops import logs
from cordbot.ops.health import DRAIN_SECONDS, listening
from cordbot.ops.metrics import ModelMetrics
from cordbot.ops.platform import Host, Platform
from cordbot.ops.wiring import Core, open_core
from cordbot.settings import Config, Settings, SettingsError, load_config, load_settings
from cordbot.store.database import Database
from cordbot.store.opening import is_postgres
from cordbot.tasks import in_background

# These are above `serve`'s default port, so that any number of processes start side by side.
WORKER_PORTS = range(3001, 3201)
_TAKEN = "Another `cordbot serve` is using this database. Stop it first, or use Postgres to run several."
_NEEDS_POSTGRES = (
    "`cordbot worker` needs Postgres. Move there with `cordbot migrate`, and set CORD_DATABASE_URL to its "
    "postgresql:// URL. On SQLite, `cordbot serve` runs the agents itself."
)
log = structlog.get_logger()


@dataclass(frozen=True)
class RunningServer:
    platform: Platform
    port: int


@asynccontextmanager
async def serving(
    settings: Settings, config: Config, clock: Clock, platform_type: type[Platform]
) -> AsyncIterator[RunningServer]:
    """Runs the whole bot. On leaving, it stops listening, and then lets calls and sends in flight end."""
    async with (
        _opened(platform_type, settings, config, clock, is_worker=False) as (core, host, platform),
        _delivering(host.engine.database, platform),
        core.working(
            platform.owner,
            platform.directory,
            platform.services.timers,
            platform.tools,
            platform.services.access.workspace.is_dm,
            memory=platform.services.recall,
        ) as agent,
        agent.draining(),
        listening(host, platform, [settings.cord_port]) as port,
        in_background(platform.listen()),
    ):
        log.info("serving", **platform.details, port=port)
        yield RunningServer(platform, port)


@asynccontextmanager
async def working(
    settings: Settings, config: Config, clock: Clock, platform_type: type[Platform]
) -> AsyncIterator[RunningServer]:
    """Runs only the agents. On leaving, their jobs go back to the queue."""
    if not is_postgres(settings.cord_database_url.get_secret_value()):
        raise SettingsError(_NEEDS_POSTGRES)
    ports = [settings.cord_port] if "cord_port" in settings.model_fields_set else WORKER_PORTS
    async with (
        _opened(platform_type, settings, config, clock, is_worker=True) as (core, host, platform),
        listening(host, platform, ports) as port,
        core.working(
            platform.owner,
            platform.directory,
            tools=platform.tools,
            is_dm=platform.services.access.workspace.is_dm,
            memory=platform.services.recall,
        ) as agent,
        agent.draining(),
    ):
        log.info("working", **platform.details, port=port)
        yield RunningServer(platform, port)


@asynccontextmanager
async def _opened(
    platform_type: type[Platform], settings: Settings, config: Config, clock: Clock, is_worker: bool
) -> AsyncIterator[tuple[Core, Host, Platform]]:
    platform_type.check(settings, is_worker)
    async with AsyncExitStack() as stack:
        enter, model_metrics = stack.enter_async_context, ModelMetrics()
        core = await enter(open_core(settings, config, clock, shared=True))
        if not core.engine.database.shared:
            await enter(core.engine.database.exclusively("serve", _TAKEN))
        host = Host(core.engine, settings, config, model_metrics.registry, is_worker, core.tiers)
        yield (
            replace(core, tiers=model_metrics.tiers(core.tiers)),
            host,
            await enter(platform_type.open(host)),
        )


@asynccontextmanager
async def _delivering(database: Database, platform: Platform) -> AsyncIterator[None]:
    """Of all the processes on one database, only the leader works the inbox and the outbox."""
    workers: Sequence[PartitionedWorker] = ()

    async def lead() -> None:
        nonlocal workers
        workers = platform.lanes()
        async with asyncio.TaskGroup() as group:
            for worker in workers:
                group.create_task(worker.run())

    async with in_background(database.lead(platform.owner, lead)):
        try:
            yield
        finally:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(DRAIN_SECONDS):
                    await platform.drain()
                    for worker in workers:
                        await worker.idle.wait()


Role = Callable[[Settings, Config, Clock, type[Platform]], AbstractAsyncContextManager[object]]


async def until_stopped(role: Role, platform_type: type[Platform]) -> None:
    logs.configure()
    settings, stop = load_settings(), asyncio.Event()
    for each in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(each, stop.set)
    async with role(settings, load_config(settings), Clock(), platform_type):
        # Otherwise each full collection walks all that was imported, and holds up whoever is waiting.
        gc.freeze()
        await stop.wait()
