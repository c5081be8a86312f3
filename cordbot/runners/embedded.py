"""Jobs as asyncio tasks: started after the commit, and found again from the rows at boot."""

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
        def act() -> None:
            for job in jobs:
                self._start(job)
            for job in cancelled:
                if task := self._tasks.get(job):
                    task.cancel()

        transaction.on_commit.append(act)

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
        if self._work and job not in self._tasks:
            task = self._tasks[job] = asyncio.create_task(until_done(self._work, job))
            task.add_done_callback(lambda _: self._tasks.pop(job))
