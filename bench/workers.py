"""How much faster four workers finish than one, when a fake model's latency is the limit.

It needs TEST_POSTGRES_URL.
"""

import argparse
import asyncio
import logging
import time
from contextlib import AsyncExitStack

from cordbot.clock import Clock
from cordbot.ops import logs
from cordbot.sandbox.model import FakeModel, Reply
from cordbot.sandbox.script import Script, spawn, wait_for
from cordbot.store import runs as stored
from cordbot.store.tables import runs
from tests.databases import NO_SERVER, SERVER, postgres_database
from tests.store.worker import onlooker, worker

TREES, PARTS, MAX_AGENTS = 16, 4, 4


async def seconds_with(workers: int, latency: float) -> float:
    plan = Reply(calls=[*(spawn(f"Part {n}") for n in range(PARTS)), wait_for()], delay=latency)
    script = Script({"Root": plan}, default=Reply("Done.", delay=latency))
    async with AsyncExitStack() as stack:
        url = stack.enter_context(postgres_database())
        model = await stack.enter_async_context(FakeModel(script))
        team = await stack.enter_async_context(onlooker(model, Clock(), url))
        for _ in range(workers):
            await stack.enter_async_context(worker(model, url, max_agents=MAX_AGENTS))
        began = time.monotonic()
        for _ in range(TREES):
            await team.run()
        while await team.engine.database.read(lambda c: stored.newest(c, ~runs.c.finished)):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        seconds = time.monotonic() - began
        assert model.request_count == TREES * (PARTS + 2), "A call was repeated or left out."
        return seconds


async def main(latency: float) -> None:
    print(f"{TREES} trees of {PARTS + 2} calls, {latency:g} s a call, CORD_MAX_AGENTS={MAX_AGENTS}")
    one, four = await seconds_with(1, latency), await seconds_with(4, latency)
    print(f"one worker {one:.1f} s, four workers {four:.1f} s: {one / four:.2f} times as fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=3, help="seconds a model call takes")
    arguments = parser.parse_args()
    if not SERVER:
        parser.error(NO_SERVER)
    logs.configure(logging.ERROR)
    asyncio.run(main(arguments.latency))
