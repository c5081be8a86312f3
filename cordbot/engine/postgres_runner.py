"""Jobs in PgQueuer's queue: enqueued with their command, and worked by any process."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence

import structlog
from sqlalchemy import func, select

from cordbot.engine.jobs import Work
from cordbot.engine.postgres_worker import Worker, key_of
from cordbot.errors import StoreError
from cordbot.store import runs as stored
from cordbot.store.database import Transaction
from cordbot.store.postgres import Postgres
from cordbot.store.tables import nodes, runs
from cordbot.tree.model import Job

# A job waits as if it had come this much later for each job that its run already has. So a small run
# overtakes a wide one, and the wide one's last jobs still get their turn.
HANDICAP_SECONDS = 60
_PRIORITY_EPOCH = 2**31
HAND_BACK_SECONDS = 3
log = structlog.get_logger()


class PostgresRunner:
    def __init__(self, database: Postgres, max_jobs: int) -> None:
        self._database, self._max_jobs = database, max_jobs

    def dispatch(self, transaction: Transaction, jobs: Sequence[Job], cancelled: Sequence[Job]) -> None:
        # A cancelled job that is still queued needs nothing: it finds its ticket void.
        for job in cancelled:
            transaction.signal("cancelled", key_of(job))
        if jobs:
            run_id = jobs[0].run
            working = select(func.count()).where(nodes.c.run_id == run_id, nodes.c.ticket.is_not(None))
            query = select(runs.c.owner, working.scalar_subquery()).where(runs.c.id == run_id)
            owner, count = transaction.connection.execute(query).one()
            _enqueue(transaction, owner, jobs, Counter({run_id: max(0, count - len(jobs))}))

    @contextlib.asynccontextmanager
    async def working(self, owner: str, work: Work) -> AsyncIterator[None]:
        def enqueue_missing(transaction: Transaction) -> None:
            """A migration or a restore brings the nodes' tickets, but not the queue."""
            if jobs := stored.jobs(transaction.connection, owner):
                _enqueue(transaction, owner, jobs, Counter())

        await self._database.write(enqueue_missing)
        worker = Worker(self._database, owner, work, self._max_jobs)
        running = asyncio.create_task(worker.run())
        try:
            yield
        finally:
            worker.stop()
            await running
            await self._hand_back(worker, owner)

    async def _hand_back(self, worker: Worker, owner: str) -> None:
        def hand_back(transaction: Transaction) -> None:
            Postgres.with_queue(transaction, worker.hand_back)
            transaction.signal("jobs", owner)

        try:
            await asyncio.wait_for(self._database.write(hand_back), HAND_BACK_SECONDS)
        except (StoreError, TimeoutError):
            log.warning("could not hand jobs back; other workers will take them over")


def _enqueue(transaction: Transaction, owner: str, jobs: Sequence[Job], ahead: Counter[str]) -> None:
    priorities, keys = [], [key_of(job) for job in jobs]
    for job in jobs:
        priorities.append(_PRIORITY_EPOCH - int(time.time()) - HANDICAP_SECONDS * ahead[job.run])
        ahead[job.run] += 1
    Postgres.with_queue(
        transaction,
        lambda queue: queue.enqueue(
            [owner] * len(jobs), [key.encode() for key in keys], priorities, None, [*keys], on_conflict="skip"
        ),
    )
    transaction.signal("jobs", owner)
