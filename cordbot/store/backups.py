"""Copies a whole database: to a backup, from one, or from SQLite to Postgres. A backup is a SQLite file."""

import asyncio
import os
import sqlite3
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import aiosqlite
from sqlalchemy import (
    JSON,
    URL,
    Connection,
    LargeBinary,
    NullPool,
    Table,
    column,
    create_engine,
    func,
    insert,
    inspect,
    select,
    table,
    tuple_,
)
from sqlalchemy.exc import DBAPIError

from cordbot.errors import StoreError, UserError
from cordbot.store import sqlite
from cordbot.store.database import Database, Transaction
from cordbot.store.migrations import upgrade
from cordbot.store.opening import SQLITE, is_postgres, opened
from cordbot.store.tables import metadata

if TYPE_CHECKING:
    from cordbot.store.postgres import Postgres

ROWS_AT_ONCE = 200
IN_USE = "Cord is running on this database. Stop every `cordbot` process, then try again."


def all_tables() -> list[Table]:
    """Each table comes after those that it refers to."""
    return metadata.sorted_tables


def is_empty(connection: Connection) -> bool:
    return not any(connection.scalar(select(1).select_from(each).limit(1)) for each in all_tables())


def clear(connection: Connection) -> None:
    for each in reversed(all_tables()):
        connection.execute(each.delete())


def copy(source: Connection, target: Connection, command: "asyncio.Task[Any] | None") -> None:
    """Copy every table. This stops if `command` is cancelled, since a transaction would run to its end."""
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


@asynccontextmanager
async def postgres_alone(url: str) -> AsyncIterator["Postgres"]:
    async with opened(url) as database:
        from cordbot.store.postgres import Postgres

        assert isinstance(database, Postgres)
        await database.keep_others_out(IN_USE)
        yield database


def existing(url: str) -> Path:
    path = sqlite.path_of(url.removeprefix(SQLITE))
    if not path.exists():
        raise StoreError(f"There is no database at {path}. Check CORD_DATABASE_URL.")
    return path


async def clone(source: Path, target: Path) -> None:
    try:
        async with aiosqlite.connect(source) as connection:
            # Damage must show in this read, because VACUUM would blame it on the target.
            await connection.execute_fetchall("SELECT * FROM sqlite_master")
            await connection.execute("VACUUM INTO CAST(? AS TEXT)", [bytes(target)])
    except sqlite3.DatabaseError as error:
        raise StoreError(f"Cannot copy {source}: {error}. Nothing was changed.") from None
    with target.open("r+b") as written:
        os.fsync(written)


def bring_up_to_date(connection: Connection, name: Path) -> None:
    if not all(map(inspect(connection).has_table, ("alembic_version", "runs"))):
        raise StoreError(f"{name} does not hold Cord's data. Nothing was changed.")
    upgrade(connection)
    connection.commit()


@contextmanager
def staged_beside(beside: Path) -> Iterator[Path]:
    """Yield a private temporary file, which is removed unless it has been renamed."""
    try:
        with tempfile.TemporaryDirectory(prefix=".cordbot-", dir=beside.parent) as folder:
            staged = Path(folder, "staged.db")
            staged.touch(mode=0o600)
            yield staged
    except OSError as error:
        if error.filename is None:
            raise
        raise StoreError(f"Cannot write to {beside}: {error.strerror}.") from None


@contextmanager
def connected(path: Path, alone: bool = False) -> Iterator[Connection]:
    """Open the file in a transaction. With `alone`, refuse if any other process has it open."""
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, poolclass=NullPool, connect_args={"timeout": 0.5}, hide_parameters=True)
    try:
        with engine.connect() as connection:
            if alone:
                connection.exec_driver_sql("PRAGMA locking_mode=EXCLUSIVE")
            connection.exec_driver_sql("BEGIN EXCLUSIVE")
            yield connection
    except DBAPIError as error:
        if sqlite.error_code(error) == sqlite3.SQLITE_BUSY:
            raise StoreError(IN_USE) from None
        if sqlite.is_fault(error):
            raise sqlite.explained(path, error) from error
        raise


async def back_up(url: str, file: Path) -> None:
    """Copy one moment's state to `file`. This is safe while the bot runs."""
    if os.path.lexists(file):
        raise StoreError(f"{file} already exists. Choose another name, or remove it first.")
    if url.startswith(SQLITE):
        source = existing(url)
        with staged_beside(file) as staged:
            await clone(source, staged)
            staged.rename(file)
    else:
        async with opened(url) as database:
            await dump_postgres(database, file)


async def dump_postgres(database: Database, file: Path) -> None:
    command = asyncio.current_task()
    with staged_beside(file) as staged:

        def dump(source: Connection) -> None:
            source.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            with connected(staged) as target:
                upgrade(target)
                copy(source, target, command)
                target.commit()

        await database.read(dump)
        staged.rename(file)


# ruff: noqa: ASYNC240 - a one-off command, with nothing else on the event loop.


async def restore(url: str, file: Path) -> Path | None:
    """Replace the database with a backup, and return the file that keeps the replaced data."""
    suffix = f".replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    if url.startswith(SQLITE):
        return await _onto_sqlite(sqlite.path_of(url.removeprefix(SQLITE)), file, suffix)
    return await _onto_postgres(url, file, suffix)


async def _onto_sqlite(path: Path, file: Path, suffix: str) -> Path | None:
    sqlite.make_folder(path)
    kept = Path(f"{path}{suffix}") if path.exists() else None
    with staged_beside(path) as staged:
        await _clone_checked(file, staged)
        if kept:
            _check_unused(path)
        # A log left beside the new file would be replayed into it.
        for part in ("", "-wal", "-shm"):
            if Path(f"{path}{part}").exists():
                Path(f"{path}{part}").rename(f"{path}{suffix}{part}")
        staged.rename(path)
    return kept


async def _onto_postgres(url: str, file: Path, suffix: str) -> Path | None:
    command = asyncio.current_task()

    def replace(transaction: Transaction) -> None:
        clear(transaction.connection)
        database.with_queue(transaction, lambda queue: queue.clear_queue())
        with connected(staged) as source:
            copy(source, transaction.connection, command)

    with staged_beside(Path(tempfile.gettempdir(), file.name)) as staged:
        await _clone_checked(file, staged)
        async with postgres_alone(url) as database:
            kept = None if await database.read(is_empty) else Path(file.name + suffix).resolve()
            if kept:
                await dump_postgres(database, kept)
            await database.write(replace)
    return kept


def _check_unused(path: Path) -> None:
    """Raise if a process has the database open. A damaged file is accepted, since a restore replaces it."""
    try:
        with connected(path, alone=True):
            pass
    except StoreError as error:
        if sqlite.error_code(error.__cause__ or error) not in sqlite.DAMAGED:
            raise


async def _clone_checked(backup: Path, target: Path) -> None:
    await clone(backup, target)
    with connected(target) as connection:
        bring_up_to_date(connection, backup)
    await asyncio.sleep(0)  # A Ctrl-C made meanwhile takes effect here, before anything is replaced.


async def move_to_postgres(url: str, target_url: str) -> None:
    if is_postgres(url):
        raise StoreError("CORD_DATABASE_URL is already on Postgres. Point it at the SQLite file to move.")
    if not is_postgres(target_url):
        raise StoreError("--to must look like postgresql://user:password@host/name.")
    source, command = existing(url), asyncio.current_task()
    with connected(source, alone=True) as connection:
        bring_up_to_date(connection, source)
        async with postgres_alone(target_url) as database:
            if not await database.read(is_empty):
                raise StoreError("The Postgres database already holds Cord's data. Give an empty one.")
            await database.write(lambda transaction: copy(connection, transaction.connection, command))
