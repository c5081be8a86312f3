"""Jobs as asyncio tasks: started with the command that issues them, and found again from the rows at boot."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from cordbot.engine.jobs import JobHandler, until_done
from cordbot.errors import StoreError
from cordbot.store import runs
from cordbot.store.database import Database, Transaction
from cordbot.tasks import cancel, in_background
from cordbot.tree.model import Job

POLL_SECONDS = 2


class EmbeddedRunner:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._work: JobHandler | None = None
        self._tasks: dict[Job, asyncio.Task[None]] = {}

    def dispatch(self, transaction: Transaction, jobs: Sequence[Job], cancelled: Sequence[Job]) -> None:
        if self._work and not self._database.shared:
            # A job begins with a write, which can share this commit and cannot end before it.
            self._start(jobs)
            transaction.on_rollback.append(lambda: self._cancel(jobs))
        else:
            # `working` may begin before the commit, and Postgres may try this command a second time.
            transaction.on_commit.append(lambda: self._start(jobs))
        transaction.on_commit.append(lambda: self._cancel(cancelled))

    @asynccontextmanager
    async def working(self, owner: str, work: JobHandler) -> AsyncIterator[None]:
        """Work the owner's jobs. Those cut off by leaving stay in the database for the next start."""
        self._work = work
        try:
            self._start(await self._database.read(lambda connection: runs.jobs(connection, owner)))
            async with in_background(self._poll(owner)):
                yield
        finally:
            self._work = None
            await cancel(*self._tasks.values())

    async def _poll(self, owner: str) -> None:
        """Another process, such as `cordbot delete`, can issue a job but cannot start it here."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            started = set(self._tasks)
            with suppress(StoreError):  # The next look tries again.
                jobs = await self._database.read(lambda connection: runs.jobs(connection, owner))
                self._start([job for job in jobs if job not in started and job not in self._tasks])

    def _start(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            # After a rollback the same ticket is issued again, perhaps before the cancelled task has ended.
            if self._work and (job not in self._tasks or self._tasks[job].cancelling()):
                task = self._tasks[job] = asyncio.create_task(until_done(self._work, job))
                task.add_done_callback(partial(self._forget, job))

    def _forget(self, job: Job, task: "asyncio.Task[None]") -> None:
        if self._tasks.get(job) is task:
            del self._tasks[job]

    def _cancel(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if task := self._tasks.get(job):
                task.cancel()
