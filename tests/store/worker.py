"""A worker process: `python -m tests.store.worker`."""

import asyncio
import signal
from contextlib import asynccontextmanager

from cordbot.clock import Clock
from cordbot.ops.wiring import open_core
from cordbot.services.local import LocalWorkspace
from cordbot.settings import Config, Settings
from tests.processes import started
from tests.protocol.team import OWNER, Team


@asynccontextmanager
async def onlooker(model, clock, url):
    """A team that starts and stops runs, but works none."""
    async with Team(model, clock, url) as team:
        core = open_core(Settings(**team.settings), team.config, clock, shared=True)
        team.engine = (await team.stack.enter_async_context(core)).engine
        yield team


@asynccontextmanager
async def worker(model, url, **settings):
    env = {f"CORD_{name.upper()}": str(value) for name, value in {"database_url": url, **settings}.items()}
    async with started(env=env | model.env(), stderr=None, module=__name__) as process:
        assert await process.stdout.readline() == b"ready\n"
        yield process


async def main():
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with (
        open_core(Settings(), Config(), Clock(), shared=True) as core,
        core.working(OWNER, LocalWorkspace()),
    ):
        print("ready", flush=True)
        await stop.wait()


if __name__ == "__main__":
    asyncio.run(main())
