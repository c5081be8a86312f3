"""The names of a large workspace's people, as they were last listed."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, delete, select

from cordbot.store.database import Transaction
from cordbot.store.statements import Upsert
from cordbot.store.tables import people

FIELDS = tuple(people.c.keys())
_save = Upsert(people, ["id"], lambda new: {name: new[name] for name in FIELDS if name != "id"})


def load(connection: Connection, ids: Collection[str] | None = None) -> dict[str, dict[str, Any]]:
    query = select(people) if ids is None else select(people).where(people.c.id.in_(ids))
    return {row["id"]: dict(row) for row in connection.execute(query).mappings()}


def has_any(connection: Connection) -> bool:
    return connection.scalar(select(people.c.id).limit(1)) is not None


def save(transaction: Transaction, rows: Sequence[Mapping[str, Any]]) -> None:
    _save(transaction.connection, *map(dict, rows))


def remove(transaction: Transaction, ids: Collection[str]) -> None:
    transaction.connection.execute(delete(people).where(people.c.id.in_(ids)))
