"""Statements that SQLite and Postgres spell alike but SQLAlchemy builds apart."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, CursorResult, Table
from sqlalchemy.dialects import postgresql, sqlite


class Upsert:
    """Inserts rows. Where the `key` columns collide, it applies `update(new_row)`, or else does nothing."""

    def __init__(
        self, table: Table, key: Sequence[str], update: Callable[[Any], Mapping[str, Any]] | None = None
    ) -> None:
        inserts: dict[str, Any] = {"sqlite": sqlite.insert(table), "postgresql": postgresql.insert(table)}
        self._by_dialect = {
            dialect: insert.on_conflict_do_update(index_elements=key, set_=update(insert.excluded))
            if update
            else insert.on_conflict_do_nothing(index_elements=key)
            for dialect, insert in inserts.items()
        }

    def __call__(self, connection: Connection, *rows: Mapping[str, Any]) -> CursorResult[Any]:
        return connection.execute(self._by_dialect[connection.dialect.name], rows)
