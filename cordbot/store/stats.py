"""Counts of what the database holds, for health checks and metrics."""

from typing import get_args

from sqlalchemy import Connection, func, select

from cordbot.store.outbox import PENDING
from cordbot.store.tables import outbox, runs, waits
from cordbot.tree.model import Status

STATUSES = (*get_args(Status), "paused")


def ping(connection: Connection) -> bool:
    """Reads a table, since a bare SELECT 1 never touches the disk."""
    connection.execute(select(runs.c.id).limit(1)).all()
    return True


def runs_by_status(connection: Connection) -> dict[str, int]:
    """Count the runs in each status. Nearly all are complete, so that count is found by subtraction."""
    others = [status for status in STATUSES if status != "complete"]
    query = select(runs.c.status, func.count()).where(runs.c.status.in_(others)).group_by(runs.c.status)
    counts = dict.fromkeys(STATUSES, 0) | {row.status: row[1] for row in connection.execute(query)}
    total = connection.scalar(select(func.count()).select_from(runs)) or 0
    return counts | {"complete": total - sum(counts.values())}


def open_questions(connection: Connection) -> int:
    questions = select(waits.c.run_id, waits.c.node_id).distinct().subquery()
    return connection.scalar(select(func.count()).select_from(questions)) or 0


def backlog(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(PENDING)) or 0


def unsent(connection: Connection, limit: int) -> list[tuple[int, int]]:
    """Each waiting message's id, and its last revision that was sent."""
    # Ordering by the index of unsent rows makes every planner use that index.
    query = select(outbox.c.id, outbox.c.sent_revision).where(PENDING).order_by("channel", "id")
    return [(row.id, row.sent_revision) for row in connection.execute(query.limit(limit))]
