"""Goals that start by themselves: at set times, or on a message or a reaction."""

from dataclasses import asdict
from typing import TypedDict, Unpack

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from cordbot.cadence import Cadence
from cordbot.records import Condition, Firing, Schedule
from cordbot.store.database import Transaction
from cordbot.store.tables import explained_apps, runs, schedules
from cordbot.tree.model import Person

# How the origin of a scheduled run begins.
ORIGIN = "schedule:"
_SCHEDULE = TypeAdapter(Schedule)


class ScheduleUpdate(TypedDict, total=False):
    owner: str
    offered_to: str | None
    goal: str
    mentioned: tuple[Person, ...]
    cadence: Cadence | None
    condition: Condition | None
    quiet: bool
    firings: tuple[Firing, ...]
    capped_at: float | None
    last_ran_at: float
    next_at: float | None
    wake_at: float | None
    paused: str
    wrapping_since: float | None
    last_run: str
    result_run: str | None


def add(transaction: Transaction, schedule: Schedule) -> None:
    transaction.connection.execute(insert(schedules), asdict(schedule))
    transaction.signal("timers")


def change(transaction: Transaction, schedule_id: str, **values: Unpack[ScheduleUpdate]) -> None:
    this = update(schedules).where(schedules.c.id == schedule_id)
    transaction.connection.execute(this.values(to_jsonable_python(values)))
    transaction.signal("timers")


def remove(transaction: Transaction, schedule_id: str) -> None:
    transaction.connection.execute(delete(schedules).where(schedules.c.id == schedule_id))


def with_id(connection: Connection, schedule_id: str, lock: bool = False) -> Schedule | None:
    return next(iter(_where(connection, schedules.c.id == schedule_id, lock)), None)


def in_channel(connection: Connection, channel: str) -> list[Schedule]:
    return _where(connection, schedules.c.channel == channel)


def is_explained(connection: Connection, app: str) -> bool:
    """Says whether an admin has been told that Cord ignores this app."""
    return connection.scalar(select(explained_apps.c.app).where(explained_apps.c.app == app)) is not None


def mark_explained(connection: Connection, app: str) -> None:
    connection.execute(insert(explained_apps), {"app": app})


def last_run_as(connection: Connection, channel: str, run_id: str) -> list[Schedule]:
    return _where(connection, (schedules.c.channel == channel) & (schedules.c.last_run == run_id))


def started(connection: Connection, run_id: str) -> bool:
    """Whether a schedule started that run."""
    return (connection.scalar(select(runs.c.origin).where(runs.c.id == run_id)) or "").startswith(ORIGIN)


def runs_after(connection: Connection, run_id: str) -> list[str]:
    """The later runs of the schedule that started this one, if any did, oldest first."""
    origin, began = connection.execute(
        select(runs.c.origin, runs.c.created_at).where(runs.c.id == run_id)
    ).one()
    if not (origin or "").startswith(ORIGIN):
        return []
    same = runs.c.origin.startswith(origin.rpartition(":")[0] + ":")
    return list(
        connection.scalars(select(runs.c.id).where(same, runs.c.created_at > began).order_by("created_at"))
    )


def listed(connection: Connection, owner: str, channel: str | None = None) -> list[Schedule]:
    """Returns that person's schedules, and that channel's."""
    return _where(connection, (schedules.c.owner == owner) | (schedules.c.channel == channel))


def next_due(connection: Connection) -> float | None:
    return connection.scalars(
        select(func.min(schedules.c.wake_at)).where(schedules.c.wake_at.is_not(None))
    ).first()


def due(connection: Connection, now: float, limit: int) -> list[str]:
    query = select(schedules.c.id).where(schedules.c.wake_at <= now).order_by(schedules.c.wake_at)
    return list(connection.scalars(query.limit(limit)))


def _where(connection: Connection, which: ColumnElement[bool], lock: bool = False) -> list[Schedule]:
    query = select(schedules).where(which).order_by(schedules.c.created_at)
    rows = connection.execute(query.with_for_update() if lock else query).mappings()
    return [_SCHEDULE.validate_python(dict(row)) for row in rows]
