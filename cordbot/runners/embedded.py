"""Jobs as asyncio tasks: started with the command that issues them, and found again from the rows at boot."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from cordbot.runners.jobs import Work, until_done
from cordbot.store import runs
from cordbot.store.database import Database, Transaction
from cordbot.tree.model import Job


class EmbeddedRunner:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._work: Work | None = None
        self._tasks: dict[Job, asyncio.Task[None]] = {}

    def dispatch(self, transaction: Transaction, jobs: Sequence[Job], cancelled: Sequence[Job]) -> None:
        # A job begins with a write of its own, which ends no sooner than this one, so it need not wait.
        for job in jobs:
            self._start(job)
        transaction.on_rollback.append(lambda: self._cancel(jobs))
        transaction.on_commit.append(lambda: self._cancel(cancelled))

    @asynccontextmanager
    async def working(self, owner: str, work: Work) -> AsyncIterator[None]:
        """Work the owner's jobs. Those cut off by leaving stay in the database for the next start."""
        self._work = work
        try:
            for job in await self._database.read(lambda connection: runs.jobs(connection, owner)):
                self._start(job)
            yield
        finally:
            self._work = None
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _start(self, job: Job) -> None:
        # After a rollback the same ticket is issued again, perhaps before the cancelled task has ended.
        if self._work and (job not in self._tasks or self._tasks[job].cancelling()):
            task = self._tasks[job] = asyncio.create_task(until_done(self._work, job))
            task.add_done_callback(lambda _: self._tasks.get(job) is task and self._tasks.pop(job))

    def _cancel(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if task := self._tasks.get(job):
                task.cancel()
