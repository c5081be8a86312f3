"""Works through queued rows with one task for each lane, so that a slow lane holds up no other."""

import asyncio
import random
from collections.abc import Awaitable, Callable

import structlog
from sqlalchemy import Connection

from cordbot.engine.engine import Engine
from cordbot.store.database import ANYTHING, Topic
from cordbot.tasks import cancel

# A step does one piece of a lane's work, and returns the seconds until there is more, or None.
LaneStep = Callable[[str], Awaitable[float | None]]
SWEEP_SECONDS = 60
LINGER_SECONDS = 0.003, 0.02
MAX_BACKOFF_SECONDS = 30
log = structlog.get_logger()


def backoff(failures: int) -> float:
    """Return the seconds to put a failed row off for. Other rows go on meanwhile, so no loop retries it."""
    return float(min(0.25 * 2 ** min(failures, 10), MAX_BACKOFF_SECONDS))


class PartitionedWorker:
    """Runs `step` for each lane that a signal on `topic` names, and for those that `pending` lists."""

    def __init__(
        self, engine: Engine, topic: Topic, pending: Callable[[Connection], list[str]], step: LaneStep
    ) -> None:
        self._topic: Topic = topic
        self._engine, self._pending, self._step = engine, pending, step
        self._wakes: dict[str, asyncio.Event] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._sweep = asyncio.Event()
        self._busy = 0
        # This is set while every lane is empty or waiting for its time.
        self.idle = asyncio.Event()
        self.idle.set()

    async def run(self) -> None:
        clock, database = self._engine.clock, self._engine.database
        with database.listening(self._topic, self._signalled):
            try:
                while True:
                    try:
                        for lane in await database.read(self._pending):
                            self._wake(lane)
                    except Exception:
                        log.exception("cannot list the waiting work")
                    await clock.wait(self._sweep, clock.now() + SWEEP_SECONDS)
            finally:
                await cancel(*self._tasks)

    def _signalled(self, lane: str) -> None:
        if lane == ANYTHING:
            self._sweep.set()
        else:
            self._wake(lane)

    def _wake(self, lane: str) -> None:
        if lane in self._wakes:
            self._wakes[lane].set()
            return
        self._wakes[lane] = asyncio.Event()
        task = asyncio.create_task(self._work(lane, self._wakes[lane]))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _work(self, lane: str, wake: asyncio.Event) -> None:
        clock, failures = self._engine.clock, 0
        while True:
            self._busy += 1
            self.idle.clear()
            try:
                # This pause lets the signaller answer first, and turns a burst of signals into one query.
                await asyncio.sleep(random.uniform(*LINGER_SECONDS))
                wake.clear()
                while (delay := await self._step(lane)) == 0:
                    failures = 0
            except Exception:
                log.exception("work will be retried", lane=lane)
                failures += 1
                delay = backoff(failures)
            finally:
                self._busy -= 1
                if not self._busy:
                    self.idle.set()
            if delay is None and not wake.is_set():
                del self._wakes[lane]
                return
            if delay:
                await clock.wait(wake, clock.now() + delay)
