"""Copies every row of every table from one database to another, of either kind."""

import asyncio
from collections.abc import Iterator
from typing import Any

from sqlalchemy import JSON, Connection, LargeBinary, Table, column, func, insert, select, table, tuple_

from cordbot.errors import UserError
from cordbot.store import outbox_tables, team_tables  # noqa: F401 - they add their tables to `metadata`.
from cordbot.store.tables import metadata

ROWS_AT_ONCE = 200


def all_tables() -> list[Table]:
    """Each comes after those it refers to."""
    return metadata.sorted_tables


def is_empty(connection: Connection) -> bool:
    return not any(connection.scalar(select(1).select_from(each).limit(1)) for each in all_tables())


def clear(connection: Connection) -> None:
    for each in reversed(all_tables()):
        connection.execute(each.delete())


def copy(source: Connection, target: Connection, command: "asyncio.Task[Any] | None") -> None:
    """Gives up once `command` is cancelled, as by Ctrl-C. A transaction would otherwise run to its end."""
    for each in all_tables():
        # Both NULL and JSON's null are read as None; wherever NULL is allowed, it is the one meant.
        columns = (
            column(c.name, JSON(none_as_null=bool(c.nullable)) if isinstance(c.type, JSON) else c.type)
            for c in each.columns
        )
        statement = insert(table(each.name, *columns))
        for rows in _pages(source, each):
            target.execute(statement, rows)
            if command and command.cancelling():
                raise UserError("Interrupted. Nothing was changed.")
        if target.dialect.name == "postgresql" and (serial := each.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(each.name, serial.name)
            target.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 0) + 1, False)))


def _pages(source: Connection, of: Table) -> Iterator[list[dict[str, Any]]]:
    key, holds_files = list(of.primary_key), any(isinstance(c.type, LargeBinary) for c in of.columns)
    query = first = select(of).order_by(*key).limit((1 if holds_files else ROWS_AT_ONCE) if key else None)
    while rows := [dict(row) for row in source.execute(query).mappings()]:
        yield rows
        if not key:
            return
        query = first.where(tuple_(*key) > tuple(rows[-1][part.name] for part in key))
