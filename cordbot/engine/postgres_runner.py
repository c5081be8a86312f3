"""Jobs in PgQueuer's queue: enqueued with their command, and worked by any process."""

import asyncio
import contextlib
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta

import asyncpg
import structlog
from pgqueuer import Job as Queued
from pgqueuer import Queries
from pgqueuer.domain.types import QueueEntrypoint, QueueManagerId
from pgqueuer.ports.repository import EntrypointExecutionParameter
from sqlalchemy import func, select

from cordbot.engine.jobs import STALL_SECONDS, JobHandler, spare_slots, until_done
from cordbot.errors import StoreError
from cordbot.store import runs as stored
from cordbot.store.database import ANYTHING, Transaction
from cordbot.store.postgres import Postgres
from cordbot.store.postgres_connections import RECONNECT_SECONDS, is_fault
from cordbot.store.tables import nodes, runs
from cordbot.tasks import cancel
from cordbot.tree.model import Job

POLL_SECONDS = 1
HEARTBEAT_SECONDS = 2
ANSWER_SECONDS = 4
DEAD_AFTER = timedelta(seconds=10)
# After an outage, other workers get this long to reconnect and show that they are alive.
GRACE_SECONDS = 7
PRUNE_SECONDS = 300
# This moves to the front of the queue the best job of a run that no worker is working on, leaving out the
# given requesters. PgQueuer's own `dequeue` can choose by nothing but priority.
_PROMOTE = """
    UPDATE pgqueuer SET priority = 2147483647 FROM (
        SELECT job.id, runs.requester
        FROM pgqueuer job JOIN runs ON runs.id = split_part(job.dedupe_key, ':', 1)
        WHERE job.entrypoint = $1 AND job.status = 'queued' AND runs.requester <> ALL($2::text[])
            AND runs.id NOT IN (SELECT split_part(dedupe_key, ':', 1) FROM pgqueuer WHERE status = 'picked')
        ORDER BY job.priority DESC, job.id LIMIT 1 FOR UPDATE OF job SKIP LOCKED
    ) chosen WHERE pgqueuer.id = chosen.id RETURNING chosen.requester
"""
log = structlog.get_logger()


def _key_of(job: Job) -> str:
    return f"{job.run}:{job.node}:{job.ticket}"


def _job_of(key: str) -> Job:
    run, node, ticket = key.rsplit(":", 2)
    return Job(run, int(node), int(ticket))


class _QueueWorker:
    """Takes jobs from the queue, as many as this process has room for.

    PgQueuer's own manager stops listening when its connection is lost, and after an outage it takes live
    workers' jobs, whose heartbeats have all gone stale together.
    """

    def __init__(self, database: Postgres, owner: str, work: JobHandler, max_jobs: int) -> None:
        self._database, self._owner, self._work, self._max_jobs = database, owner, work, max_jobs
        self._id = QueueManagerId(uuid.uuid4())
        self._taken: dict[Job, tuple[Queued, asyncio.Task[None]]] = {}
        # These are the jobs taken beyond `max_jobs`, each with its requester.
        self._on_spares: dict[Job, str] = {}
        self._took_at = 0.0
        self._unfinished: list[Queued] = []
        self._wake = asyncio.Event()
        self._stopping = self._missed_signals = False

    async def run(self) -> None:
        try:
            await self._until_stopped()
        finally:
            running = [(queued, task) for queued, task in self._taken.values() if not task.done()]
            self._unfinished = [queued for queued, _ in running]
            await cancel(*(task for _, task in running))

    async def _until_stopped(self) -> None:
        with (
            self._database.listening("jobs", lambda _: self._wake.set()),
            self._database.listening("cancelled", self._cancel),
        ):
            while not self._stopping:
                try:
                    await self._while_connected()
                except Exception as error:
                    if not is_fault(error):
                        log.exception("cannot take jobs; will keep trying")
                    await asyncio.sleep(RECONNECT_SECONDS)

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    async def hand_back(self, queue: Queries) -> None:
        for queued in self._unfinished:
            await queue.retry_job(queued, timedelta(0), None)
        finished = (queued for queued, _ in self._taken.values() if queued not in self._unfinished)
        await queue.log_jobs([(queued, "successful", None) for queued in finished])

    async def _while_connected(self) -> None:
        connection = await self._database.server.connect()
        queue, connected_at = Queries.from_asyncpg_connection(connection), time.monotonic()
        next_beat, next_pruning = connected_at, connected_at + PRUNE_SECONDS
        try:
            while not self._stopping:
                self._wake.clear()
                now = time.monotonic()
                async with asyncio.timeout(ANSWER_SECONDS):
                    await self._remove_finished(queue)
                    if self._taken and now >= next_beat:
                        await queue.update_heartbeat([queued.id for queued, _ in self._taken.values()])
                        next_beat = now + HEARTBEAT_SECONDS
                    await self._take(queue, from_dead_workers=now > connected_at + GRACE_SECONDS)
                    await self._take_on_spares(connection, queue)
                    if now >= next_pruning:
                        next_pruning = now + PRUNE_SECONDS
                        await queue.clear_queue_log(self._owner)
                    if self._missed_signals:
                        await self._cancel_void()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), POLL_SECONDS if self._room else STALL_SECONDS)
        finally:
            connection.terminate()

    async def _remove_finished(self, queue: Queries) -> None:
        if finished := {job: queued for job, (queued, task) in self._taken.items() if task.done()}:
            await queue.log_jobs([(queued, "successful", None) for queued in finished.values()])
            for job in finished:
                del self._taken[job]
                self._on_spares.pop(job, None)

    @property
    def _room(self) -> int:
        return self._max_jobs + len(self._on_spares) - len(self._taken)

    async def _take(self, queue: Queries, from_dead_workers: bool) -> None:
        if self._room and await self._dequeue(queue, self._room, from_dead_workers):
            self._took_at = time.monotonic()

    async def _take_on_spares(self, connection: asyncpg.Connection, queue: Queries) -> None:
        """While long jobs fill the worker, take one each for a few people whose runs would have to wait."""
        if self._room or time.monotonic() - self._took_at < STALL_SECONDS:
            return
        while len(self._on_spares) < spare_slots(self._max_jobs):
            requester = await connection.fetchval(_PROMOTE, self._owner, [*self._on_spares.values()])
            if not (requester and (taken := await self._dequeue(queue, 1, from_dead_workers=False))):
                return
            self._on_spares[taken[0]] = requester

    async def _dequeue(self, queue: Queries, count: int, from_dead_workers: bool) -> list[Job]:
        started = []
        unlimited = {QueueEntrypoint(self._owner): EntrypointExecutionParameter(concurrency_limit=0)}
        dead_after = DEAD_AFTER if from_dead_workers else timedelta(days=36_500)
        for queued in await queue.dequeue(count, unlimited, self._id, None, dead_after):
            assert queued.payload
            job = _job_of(queued.payload.decode())
            if job not in self._taken:
                task = asyncio.create_task(until_done(self._work, job))
                task.add_done_callback(lambda _: self._wake.set())
                self._taken[job] = queued, task
                started.append(job)
        return started

    def _cancel(self, key: str) -> None:
        if key == ANYTHING:
            self._missed_signals = True
            self._wake.set()
        elif taken := self._taken.get(_job_of(key)):
            taken[1].cancel()

    async def _cancel_void(self) -> None:
        wanted = await self._database.read(lambda connection: stored.jobs(connection, self._owner))
        self._missed_signals = False
        for job in self._taken.keys() - wanted:
            self._cancel(_key_of(job))


# A job waits as if it had come this much later for each job that its run already has. So a small run
# overtakes a wide one, and the wide one's last jobs still get their turn.
HANDICAP_SECONDS = 60
_PRIORITY_EPOCH = 2**31
HAND_BACK_SECONDS = 3


class PostgresRunner:
    def __init__(self, database: Postgres, max_jobs: int) -> None:
        self._database, self._max_jobs = database, max_jobs

    def dispatch(self, transaction: Transaction, jobs: Sequence[Job], cancelled: Sequence[Job]) -> None:
        # A cancelled job that is still queued needs nothing: it finds its ticket void.
        for job in cancelled:
            transaction.signal("cancelled", _key_of(job))
        if jobs:
            run_id = jobs[0].run
            working = select(func.count()).where(nodes.c.run_id == run_id, nodes.c.ticket.is_not(None))
            query = select(runs.c.owner, working.scalar_subquery()).where(runs.c.id == run_id)
            owner, count = transaction.connection.execute(query).one()
            _enqueue(transaction, owner, jobs, Counter({run_id: max(0, count - len(jobs))}))

    @contextlib.asynccontextmanager
    async def working(self, owner: str, work: JobHandler) -> AsyncIterator[None]:
        def enqueue_missing(transaction: Transaction) -> None:
            """Queue the jobs again, since a move or a restore brings the nodes' tickets but not the queue."""
            if jobs := stored.jobs(transaction.connection, owner):
                _enqueue(transaction, owner, jobs, Counter())

        await self._database.write(enqueue_missing)
        worker = _QueueWorker(self._database, owner, work, self._max_jobs)
        running = asyncio.create_task(worker.run())
        try:
            yield
        finally:
            worker.stop()
            await running
            await self._hand_back(worker, owner)

    async def _hand_back(self, worker: _QueueWorker, owner: str) -> None:
        def hand_back(transaction: Transaction) -> None:
            Postgres.with_queue(transaction, worker.hand_back)
            transaction.signal("jobs", owner)

        try:
            await asyncio.wait_for(self._database.write(hand_back), HAND_BACK_SECONDS)
        except (StoreError, TimeoutError):
            log.warning("could not hand jobs back; other workers will take them over")


def _enqueue(transaction: Transaction, owner: str, jobs: Sequence[Job], ahead: Counter[str]) -> None:
    priorities, keys = [], [_key_of(job) for job in jobs]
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
