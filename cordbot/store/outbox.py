"""Queues chat messages in the transaction of the change that they report, and tracks their delivery."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    RowMapping,
    Update,
    bindparam,
    delete,
    func,
    literal_column,
    select,
    update,
)

from cordbot.outbox_payloads import (
    EDITABLE_KINDS,
    DraftAnswer,
    OutboxRow,
    OutgoingMessage,
    Payload,
    QuestionPost,
    parse_payload,
)
from cordbot.store.database import Transaction
from cordbot.store.schedules import ORIGIN
from cordbot.store.statements import PreparedStatement, Upsert
from cordbot.store.tables import outbox, runs

_queue = PreparedStatement(
    Upsert(outbox, ["key"], lambda new: {"revision": outbox.c.revision + 1, "payload": new.payload})
)
PENDING = outbox.c.revision > outbox.c.sent_revision
_NOT_TRYING = {"attempt": None, "attempted_at": None}
_PARKED = "parked"


@dataclass(frozen=True)
class Replaced:
    """The messages of the payload's kind about these nodes show what no longer stands."""

    payload: Payload
    node_ids: Sequence[int]


_WITH_RUNS = outbox.outerjoin(runs, runs.c.id == outbox.c.run_id)
_OF_THE_RUN = {
    "is_scheduled": runs.c.origin.like(literal_column(f"'{ORIGIN}%'")).is_(True),
    "run_has_ended": runs.c.finished.is_(True),
}
_ROWS = (
    select(
        outbox.c.kind,
        *(outbox.c[field.name] for field in fields(OutboxRow) if field.name not in _OF_THE_RUN),
        *(value.label(name) for name, value in _OF_THE_RUN.items()),
    )
    .select_from(_WITH_RUNS)
    .order_by(outbox.c.id)
)
# Rows wait in one line if they are equally urgent: of one kind, all new or all edits, and of like runs.
_LINE = outbox.c.kind, outbox.c.message_ts.is_(None), *_OF_THE_RUN.values()
_FIRST = func.min(outbox.c.id)
_FIRSTS = (
    select(
        _FIRST.label("id"),
        func.coalesce(outbox.c.run_id, "").label("run"),
        func.row_number().over(partition_by=_LINE, order_by=_FIRST).label("place"),
    )
    .select_from(_WITH_RUNS)
    .where(PENDING, outbox.c.channel == bindparam("channel"))
    .group_by(*_LINE, outbox.c.run_id)
    .cte()
)
_LEADING_RUNS = select(_FIRSTS.c.run).where(_FIRSTS.c.place <= bindparam("runs"))
_FRONT = _ROWS.where(outbox.c.id.in_(select(_FIRSTS.c.id).where(_FIRSTS.c.run.in_(_LEADING_RUNS))))
_WITH_KEY = _ROWS.where(outbox.c.key == bindparam("key"))
_REVISE = update(outbox).values(revision=outbox.c.revision + 1).returning(outbox.c.channel)
_revise_followers = PreparedStatement(_REVISE.where(outbox.c.follows == bindparam("question")))


def queue(transaction: Transaction, *messages: OutgoingMessage) -> None:
    if not messages:
        return
    latest = {message.key: message for message in messages}.values()
    rows = (vars(each) | {"kind": each.kind, "payload": _stored(each.payload)} for each in latest)
    _queue(transaction.connection, *rows)
    for message in latest:
        transaction.signal("outbox", message.channel)
        if isinstance(message.payload, QuestionPost):
            for (channel,) in _revise_followers(transaction.connection, {"question": message.key}):
                transaction.signal("outbox", channel)


def mark_replaced(transaction: Transaction, run_id: str, replaced: Replaced) -> None:
    """Queue an edit of what was posted, and void what was not. Such a row belongs to no epoch any more."""
    rows = (
        outbox.c.run_id == run_id,
        outbox.c.kind == replaced.payload.kind,
        outbox.c.node_id.in_(replaced.node_ids),
        outbox.c.epoch.is_not(None),
        PENDING | outbox.c.message_ts.is_not(None) | outbox.c.attempt.is_not(None),
    )
    _revise(transaction, _REVISE.where(*rows).values(epoch=None, payload=_stored(replaced.payload)))


def pending_channels(connection: Connection) -> list[str]:
    return list(connection.scalars(select(outbox.c.channel).where(PENDING).distinct()))


def pending(connection: Connection, channel: str) -> list[OutboxRow]:
    return _rows(connection, PENDING, outbox.c.channel == channel)


def front(connection: Connection, channel: str, runs: int) -> list[OutboxRow]:
    """For the first few `runs` in any of the channel's lines, their first row in every line."""
    return [*map(_parsed, connection.execute(_FRONT, {"channel": channel, "runs": runs}).mappings())]


def alike(connection: Connection, row: OutboxRow, limit: int) -> list[OutboxRow]:
    """The first rows that can share its message. Those tried together stay together: one look settles all."""
    same = (
        outbox.c[name] == getattr(row, name)
        for name in ("channel", "run_id", "kind", "attempt", "message_ts")
    )
    return _rows(connection, PENDING, *same, limit=limit)


def with_key(connection: Connection, key: str) -> OutboxRow | None:
    found = connection.execute(_WITH_KEY, {"key": key}).mappings().first()
    return _parsed(found) if found else None


def posted_as(connection: Connection, channel: str, message_ts: str) -> OutboxRow | None:
    return next(iter(_rows(connection, outbox.c.message_ts == message_ts, outbox.c.channel == channel)), None)


def in_one_message(connection: Connection, row: OutboxRow) -> list[OutboxRow]:
    same = (outbox.c[name] == getattr(row, name) for name in ("message_ts", "run_id", "kind"))
    return _rows(connection, *same)


def attempting(
    transaction: Transaction, rows: Sequence[OutboxRow], attempt: str | None, at: float | None
) -> None:
    transaction.connection.execute(
        update(outbox).where(_among(rows)).values(attempt=attempt, attempted_at=at)
    )


def landed(transaction: Transaction, rows: Sequence[OutboxRow], message_ts: str | None) -> None:
    statement = update(outbox).where(_among(rows)).values(message_ts=message_ts, **_NOT_TRYING)
    transaction.connection.execute(statement)


def settle(transaction: Transaction, rows: Sequence[OutboxRow]) -> None:
    """These revisions need no more work. A message that is never edited leaves none of its text behind."""
    for row in rows:
        this = outbox.c.id == row.id
        if row.run_id is None and not row.editable:
            transaction.connection.execute(delete(outbox).where(this))
            continue
        transaction.connection.execute(update(outbox).where(this).values(sent_revision=row.revision))
        if not row.editable:
            transaction.connection.execute(update(outbox).where(this, ~PENDING).values(payload=None))


def park(transaction: Transaction, rows: Sequence[OutboxRow]) -> None:
    """Keep these rows whole, but try them no more until `unpark`."""
    parked = {"sent_revision": outbox.c.revision, "attempt": _PARKED}
    transaction.connection.execute(update(outbox).where(_among(rows)).values(parked))


def unpark(transaction: Transaction, channel: str) -> None:
    parked = outbox.c.channel == channel, outbox.c.attempt == _PARKED
    _revise(transaction, _REVISE.where(*parked).values(_NOT_TRYING))


def post_afresh(transaction: Transaction, row: OutboxRow) -> None:
    """The row's message is gone, or can no longer be edited."""
    _revise(transaction, _REVISE.where(outbox.c.id == row.id).values(message_ts=None))


def move(transaction: Transaction, run_id: str, old: str, new: str) -> None:
    """Send a run's messages to another channel from now on, and post its editable ones there afresh."""
    here = (outbox.c.run_id == run_id) & (outbox.c.channel == old)
    draft = DraftAnswer(withdrawn=True)
    _revise(transaction, _REVISE.where(here, outbox.c.kind == draft.kind).values(payload=_stored(draft)))
    here &= outbox.c.kind != draft.kind
    _revise(transaction, _REVISE.where(here, outbox.c.kind.in_(EDITABLE_KINDS)).values(message_ts=None))
    transaction.connection.execute(update(outbox).where(here).values(channel=new, **_NOT_TRYING))
    transaction.signal("outbox", new)


def _revise(transaction: Transaction, statement: Update) -> None:
    for channel in transaction.connection.scalars(statement):
        transaction.signal("outbox", channel)


def _among(rows: Sequence[OutboxRow]) -> ColumnElement[bool]:
    return outbox.c.id.in_([row.id for row in rows])


def _rows(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[OutboxRow]:
    return [*map(_parsed, connection.execute(_ROWS.where(*conditions).limit(limit)).mappings())]


def _parsed(found: RowMapping) -> OutboxRow:
    values = dict(found)
    values["payload"] = parse_payload(values.pop("kind"), values["payload"])
    return OutboxRow(**values)


def _stored(payload: Payload) -> dict[str, Any] | None:
    return payload.model_dump(exclude={"kind"}) or None
