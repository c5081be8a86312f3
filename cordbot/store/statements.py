"""Statements that are built once and run on either database."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, CursorResult, Table
from sqlalchemy.dialects import postgresql, sqlite

Row = Mapping[str, Any]


class Upsert:
    """Inserts rows. Where the `key` columns collide, it applies `update(new_row)`, or else does nothing."""

    def __init__(self, table: Table, key: Sequence[str], update: Callable[[Any], Row] | None = None) -> None:
        inserts: dict[str, Any] = {"sqlite": sqlite.insert(table), "postgresql": postgresql.insert(table)}
        self.by_dialect = {
            dialect: insert.on_conflict_do_update(index_elements=key, set_=update(insert.excluded))
            if update
            else insert.on_conflict_do_nothing(index_elements=key)
            for dialect, insert in inserts.items()
        }

    def __call__(self, connection: Connection, *rows: Row) -> CursorResult[Any]:
        return connection.execute(self.by_dialect[connection.dialect.name], rows)


class Frequent:
    """A statement that every step runs. SQLite's writer gets its SQL directly, at a fraction of the cost.

    So it may use only text, numbers and booleans, and only parameters that the caller gives.
    """

    def __init__(self, statement: Any) -> None:
        self._statement = statement
        self._sql: dict[tuple[str, ...], str] = {}

    def __call__(self, connection: Connection, *rows: Row) -> Sequence[Any]:
        """The rows that it returns, if any."""
        statement, driver = self._statement, connection.connection.driver_connection
        if isinstance(statement, Upsert):
            statement = statement.by_dialect[connection.dialect.name]
        if not isinstance(driver, sqlite3.Connection):
            result = connection.execute(statement, rows)
            return result.all() if result.returns_rows else ()
        if (names := tuple(rows[0])) not in self._sql:
            self._sql[names] = str(
                statement.compile(dialect=sqlite.dialect(paramstyle="named"), column_keys=names)
            )
        sql = self._sql[names]
        return (driver.executemany(sql, rows) if len(rows) > 1 else driver.execute(sql, rows[0])).fetchall()
