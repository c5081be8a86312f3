"""Questions that span runs: listings, what is due, and what was in flight."""

from dataclasses import fields

from pydantic_core import to_json
from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select, update

from cordbot.records import RunSummary
from cordbot.store.database import Transaction
from cordbot.store.statements import PreparedStatement
from cordbot.store.tables import nodes, runs
from cordbot.tree.model import Job, Place

# Quotes in people's text are escaped in the stored JSON, so only the field itself matches.
COST_IS_ESTIMATE = runs.c.state.contains('"cost_is_estimate":true', autoescape=True)
_origin = PreparedStatement(select(runs.c.origin).where(runs.c.id == bindparam("run")))


def newest(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[RunSummary]:
    columns = (runs.c[field.name] for field in fields(RunSummary) if field.name != "cost_is_estimate")
    query = (
        select(*columns, COST_IS_ESTIMATE).where(*conditions).order_by(runs.c.created_at.desc()).limit(limit)
    )
    return [RunSummary(*row) for row in connection.execute(query)]


def live(connection: Connection, owner: str) -> list[RunSummary]:
    return newest(connection, runs.c.owner == owner, ~runs.c.finished)


def that_met_a_cap(connection: Connection, owner: str) -> list[str]:
    """Lists the unfinished runs that a cap holds, or once held."""
    is_held = nodes.c.state.contains('":"daily_budget"', autoescape=True)
    has_one = select(nodes.c.id).where(nodes.c.run_id == runs.c.id, is_held).exists()
    query = select(runs.c.id).where(runs.c.owner == owner, ~runs.c.finished, has_one)
    return list(connection.scalars(query.order_by(runs.c.created_at)))


def in_thread(connection: Connection, channel: str, thread: str) -> list[RunSummary]:
    return newest(connection, runs.c.channel == channel, runs.c.thread == thread)


def ever_in(connection: Connection, place: Place, after: float) -> list[str]:
    """List the runs begun in that thread since `after`, including any that have moved out of it."""
    stored = runs.c.state.contains(to_json(place).decode(), autoescape=True)
    return [run.id for run in newest(connection, runs.c.created_at > after, stored)] if place.thread else []


def set_owner(connection: Connection, run_id: str, owner: str) -> None:
    connection.execute(update(runs).where(runs.c.id == run_id).values(owner=owner))


def lock_expired(connection: Connection, before: float, limit: int) -> list[str]:
    """Returns finished runs that last changed before then. The lock spares one that is being reopened."""
    query = select(runs.c.id).where(runs.c.finished, runs.c.updated_at < before).limit(limit)
    return list(connection.scalars(query.with_for_update(skip_locked=True)))


def remove(transaction: Transaction, run_id: str) -> None:
    transaction.connection.execute(delete(runs).where(runs.c.id == run_id))
    transaction.signal("runs", run_id)


def with_id(connection: Connection, owner: str, run_id: str) -> list[RunSummary]:
    return newest(connection, runs.c.owner == owner, runs.c.id == run_id)


def live_of(connection: Connection, owner: str, person: str, limit: int | None = None) -> list[RunSummary]:
    return newest(connection, _requested_by(owner, person), ~runs.c.finished, limit=limit)


def ended_of(connection: Connection, owner: str, person: str, limit: int) -> list[RunSummary]:
    return newest(connection, _requested_by(owner, person), runs.c.finished, limit=limit)


def of_person(connection: Connection, owner: str, person: str, start: int, limit: int) -> list[RunSummary]:
    """List one page of a person's runs, with the live ones first."""
    first = live_of(connection, owner, person, start + limit)
    return [*first, *ended_of(connection, owner, person, start + limit - len(first))][start:]


def count_of_person(connection: Connection, owner: str, person: str) -> int:
    return connection.scalar(select(func.count()).where(_requested_by(owner, person))) or 0


def with_origin(connection: Connection, origin: str) -> str | None:
    return connection.scalars(select(runs.c.id).where(runs.c.origin == origin)).first()


def origin_of(connection: Connection, run_id: str) -> str | None:
    return next((origin for (origin,) in _origin(connection, {"run": run_id})), None)


def started_by(connection: Connection, person: str, since: float) -> int:
    query = select(func.count()).where(runs.c.requester == person, runs.c.created_at > since)
    return connection.scalar(query) or 0


def jobs(connection: Connection, owner: str) -> list[Job]:
    query = select(nodes.c.run_id, nodes.c.id, nodes.c.ticket).where(
        nodes.c.ticket.is_not(None), _owned(owner)
    )
    return [Job(*row) for row in connection.execute(query.order_by(nodes.c.ticket))]


def next_timers(connection: Connection, owner: str, limit: int) -> list[tuple[str, float]]:
    query = select(nodes.c.run_id, nodes.c.due_at).where(nodes.c.due_at.is_not(None), _owned(owner))
    return [
        (row.run_id, row.due_at) for row in connection.execute(query.order_by(nodes.c.due_at).limit(limit))
    ]


def _requested_by(owner: str, person: str) -> ColumnElement[bool]:
    return (runs.c.requester == person) & (runs.c.owner == owner)


def _owned(owner: str) -> ColumnElement[bool]:
    # This is a subquery because a planner may start a join from the table of all runs.
    return select(runs.c.owner).where(runs.c.id == nodes.c.run_id).scalar_subquery() == owner
