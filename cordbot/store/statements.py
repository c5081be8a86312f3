"""Statements that are built once and run on either database."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import aiosqlite
from sqlalchemy import JSON, AdaptedConnection, Connection, CursorResult, Table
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


class PreparedStatement:
    """A statement that most commands run. SQLite is given its SQL directly, at a fraction of the cost.

    So it may return only text and numbers, and its parameters may not be lists.
    """

    def __init__(self, statement: Any) -> None:
        """It takes a statement, an `Upsert`, or a statement for each dialect's name."""
        self._statement = statement.by_dialect if isinstance(statement, Upsert) else statement
        self._compiled: dict[tuple[str, ...], _ForSQLite] = {}

    def __call__(self, connection: Connection, *rows: Row) -> Sequence[Any]:
        """The rows that it returns, if any."""
        statement, driver = self._statement, connection.connection.driver_connection
        if isinstance(statement, dict):
            statement = statement[connection.dialect.name]
        is_one_read = isinstance(driver, aiosqlite.Connection) and not (statement.is_dml or rows[1:])
        if not (is_one_read or isinstance(driver, sqlite3.Connection)):
            result = connection.execute(statement, rows)
            return result.all() if result.returns_rows else ()
        if (names := tuple(rows[0])) not in self._compiled:
            self._compiled[names] = _ForSQLite(statement, names)
        compiled = self._compiled[names]
        if not isinstance(driver, sqlite3.Connection):
            # This is one trip to aiosqlite's thread, where a cursor takes four.
            adapter, values = cast(AdaptedConnection, connection.connection), compiled.parameters(rows[0])
            return [*adapter.run_async(lambda each: each.execute_fetchall(compiled.sql, values))]
        if len(rows) > 1:
            return driver.executemany(compiled.sql, map(compiled.parameters, rows)).fetchall()
        return driver.execute(compiled.sql, compiled.parameters(rows[0])).fetchall()


class _ForSQLite:
    def __init__(self, statement: Any, names: Sequence[str]) -> None:
        dialect = sqlite.dialect(paramstyle="named")
        compiled = statement.compile(dialect=dialect, column_keys=names)
        self.sql = str(compiled)
        self._constants = {name: value for name, value in compiled.params.items() if name not in names}
        types = {name: compiled.binds[name].type for name in names}
        self._encoders = {
            name: cast(Any, each).bind_processor(dialect)
            for name, each in types.items()
            if isinstance(each, JSON)
        }

    def parameters(self, row: Row) -> Row:
        if not (self._constants or self._encoders):
            return row
        encoded = {name: encode(row[name]) for name, encode in self._encoders.items() if encode}
        return {**self._constants, **row, **encoded}
