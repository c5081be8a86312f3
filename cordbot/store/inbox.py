"""Requests from chat, committed before they are acknowledged and carried out afterwards."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import Connection, delete, select, text, update

from cordbot.records import InboxItem
from cordbot.store.database import Transaction
from cordbot.store.statements import PreparedStatement, Upsert
from cordbot.store.tables import inbox

REMEMBERED_SECONDS = 14 * 86_400
_add = PreparedStatement(Upsert(inbox, ["key"]))
_mark = Upsert(inbox, ["key"], lambda new: {"received_at": new.received_at})
_HEARD = "last-heard"
_PENDING = text("NOT done")  # SQLite uses the index only if this is spelled as the index spells it.


_ITEM = [inbox.c[field.name] for field in fields(InboxItem)]


def thread_lane(channel: str | None, thread: str) -> str:
    return f"{channel}:{thread}"


def add(transaction: Transaction, item: InboxItem) -> None:
    _add(transaction.connection, vars(item) | {"done": False})
    transaction.signal("inbox", item.lane)


def pending_lanes(connection: Connection) -> list[str]:
    return list(connection.scalars(select(inbox.c.lane).where(_PENDING).distinct()))


def first_in(connection: Connection, lane: str) -> InboxItem | None:
    query = select(*_ITEM).where(_PENDING, inbox.c.lane == lane)
    row = connection.execute(query.order_by(inbox.c.id).limit(1)).first()
    return InboxItem(*row) if row else None


def finish(transaction: Transaction, item: InboxItem, keep: bool = False) -> bool:
    """Mark the item done, or return False if it was. With `keep`, its payload stays for a later click."""
    statement = update(inbox).where(inbox.c.key == item.key, _PENDING)
    changed = transaction.connection.execute(
        statement.values(done=True, payload=item.payload if keep else None)
    )
    forgotten = inbox.c.received_at < item.received_at - REMEMBERED_SECONDS
    transaction.connection.execute(delete(inbox).where(inbox.c.done, forgotten))
    return changed.rowcount == 1


def mark_heard(transaction: Transaction, at: float) -> None:
    """Keeps the time of chat's latest event, as a row that is already done."""
    _mark(transaction.connection, vars(InboxItem(_HEARD, "", "", {}, at)) | {"done": True})


def last_heard(connection: Connection) -> float | None:
    return connection.scalars(select(inbox.c.received_at).where(inbox.c.key == _HEARD)).first()


def all_kept(connection: Connection, since: float) -> list[InboxItem]:
    """The finished items that still have their payload."""
    query = select(*_ITEM).where(inbox.c.done, inbox.c.received_at >= since, inbox.c.key != _HEARD)
    return [InboxItem(*row) for row in connection.execute(query.where(inbox.c.payload.is_not(None)))]


def forget(transaction: Transaction, keys: Sequence[str]) -> None:
    """Erase these items' payloads. Their keys stay, so that a repeated delivery still counts once."""
    transaction.connection.execute(update(inbox).where(inbox.c.key.in_(keys)).values(payload=None))


def kept(connection: Connection, key: str) -> dict[str, Any] | None:
    return connection.scalars(select(inbox.c.payload).where(inbox.c.key == key)).first()


def update_kept(transaction: Transaction, key: str, **changes: Any) -> None:
    """Change the payload that is kept under that key, if there is one."""
    if payload := kept(transaction.connection, key):
        statement = update(inbox).where(inbox.c.key == key)
        transaction.connection.execute(statement.values(payload=payload | changes))
