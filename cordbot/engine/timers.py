"""One loop fires every due time. Each is a row, so a restart loses none."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

import structlog

from cordbot.engine.engine import Engine
from cordbot.errors import NoSuchRun
from cordbot.store import runs
from cordbot.tree.settle import fire_timers

# A source fires its timers that are due at the given time, and returns when the next one is due.
TimerSource = Callable[[float], Awaitable[float | None]]
BATCH = 100
RETRY_SECONDS = 5
log = structlog.get_logger()


async def run_timers(engine: Engine, sources: Sequence[TimerSource]) -> None:
    wake = asyncio.Event()
    with engine.database.listening("timers", lambda _: wake.set()):
        while True:
            upcoming = [await _fire(source, engine.clock.now()) for source in sources]
            await engine.clock.wait(wake, min((at for at in upcoming if at is not None), default=None))


def deadlines(engine: Engine, owner: str) -> TimerSource:
    async def fire_run(run_id: str) -> None:
        try:
            await engine.change(run_id, fire_timers)
        except NoSuchRun:
            return

    async def fire(now: float) -> float | None:
        timers = await engine.database.read(lambda connection: runs.next_timers(connection, owner, BATCH))
        await asyncio.gather(*map(fire_run, {run_id for run_id, due_at in timers if due_at <= now}))
        return timers[0][1] if timers else None

    return fire


async def _fire(source: TimerSource, now: float) -> float | None:
    try:
        return await source(now)
    except Exception:
        log.exception("timer failed")
        return now + RETRY_SECONDS
