"""Backing up, restoring, and moving to Postgres. A backup is a SQLite file, whichever store it came from."""

# ruff: noqa: ASYNC240 - these are one-off commands, with nothing else on the event loop.

import os
import sqlite3
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import URL, Connection, NullPool, create_engine, inspect
from sqlalchemy.exc import DBAPIError

from cordbot.store import copying, sqlite, sqlite_faults
from cordbot.store.database import SQLITE, Database, StoreError, Transaction, is_postgres, opened
from cordbot.store.migrations import upgrade

if TYPE_CHECKING:
    from cordbot.store.postgres import Postgres

IN_USE = "Cord is running on this database. Stop every `cordbot` process, then try again."


async def back_up(url: str, file: Path) -> None:
    """Safe while the bot runs: the backup holds one moment's state."""
    if os.path.lexists(file):
        raise StoreError(f"{file} already exists. Choose another name, or remove it first.")
    if url.startswith(SQLITE):
        source = _existing(url)
        with _staged(file) as staged:
            _clone(source, staged)
            staged.rename(file)
    else:
        async with opened(url) as database:
            await _dump(database, file)


async def restore(url: str, file: Path) -> Path | None:
    """Returns the file in which the data that was replaced is kept."""
    suffix = f".replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    if url.startswith(SQLITE):
        return _restore_file(sqlite.path_of(url.removeprefix(SQLITE)), file, suffix)
    with _staged(Path(tempfile.gettempdir(), file.name)) as staged:
        _clone_checked(file, staged)
        async with _postgres_alone(url) as database:
            kept = None if await database.read(copying.is_empty) else Path(file.name + suffix).resolve()
            if kept:
                await _dump(database, kept)
            await _replace_all(database, staged)
    return kept


async def move_to_postgres(url: str, target_url: str) -> None:
    if is_postgres(url):
        raise StoreError("CORD_DATABASE_URL is already on Postgres. Point it at the SQLite file to move.")
    if not is_postgres(target_url):
        raise StoreError("--to must look like postgresql://user:password@host/name.")
    source = _existing(url)
    with _connected(source, alone=True) as connection:
        _bring_up_to_date(connection, source)
        async with _postgres_alone(target_url) as database:
            if not await database.read(copying.is_empty):
                raise StoreError("The Postgres database already holds Cord's data. Give an empty one.")
            await database.write(lambda transaction: copying.copy(connection, transaction.connection))


def _restore_file(path: Path, file: Path, suffix: str) -> Path | None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    kept = Path(f"{path}{suffix}") if path.exists() else None
    with _staged(path) as staged:
        _clone_checked(file, staged)
        if kept:
            try:
                with _connected(path, alone=True):
                    pass
            except StoreError as error:
                if sqlite_faults.error_code(error.__cause__ or error) not in sqlite_faults.DAMAGED:
                    raise
        # A log left beside the new file would be replayed into it.
        for part in ("", "-wal", "-shm"):
            if Path(f"{path}{part}").exists():
                Path(f"{path}{part}").rename(f"{path}{suffix}{part}")
        staged.rename(path)
    return kept


async def _dump(database: Database, file: Path) -> None:
    with _staged(file) as staged:

        def dump(source: Connection) -> None:
            source.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            with _connected(staged) as target:
                upgrade(target)
                copying.copy(source, target)
                target.commit()

        await database.read(dump)
        staged.rename(file)


async def _replace_all(database: "Postgres", file: Path) -> None:
    def replace(transaction: Transaction) -> None:
        copying.clear(transaction.connection)
        database.with_queue(transaction, lambda queue: queue.clear_queue())
        with _connected(file) as source:
            copying.copy(source, transaction.connection)

    await database.write(replace)


@asynccontextmanager
async def _postgres_alone(url: str) -> AsyncIterator["Postgres"]:
    async with opened(url) as database:
        from cordbot.store.postgres import Postgres

        assert isinstance(database, Postgres)
        await database.keep_others_out(IN_USE)
        yield database


def _existing(url: str) -> Path:
    path = sqlite.path_of(url.removeprefix(SQLITE))
    if not path.exists():
        raise StoreError(f"There is no database at {path}. Check CORD_DATABASE_URL.")
    return path


def _clone(source: Path, target: Path) -> None:
    try:
        with closing(sqlite3.connect(source)) as connection:
            connection.execute("SELECT * FROM sqlite_master")  # VACUUM would blame damage on the target.
            connection.execute("VACUUM INTO ?", [str(target)])
    except sqlite3.DatabaseError as error:
        raise StoreError(f"Cannot copy {source}: {error}. Nothing was changed.") from None
    with target.open("r+b") as written:
        os.fsync(written)


def _clone_checked(backup: Path, target: Path) -> None:
    _clone(backup, target)
    with _connected(target) as connection:
        _bring_up_to_date(connection, backup)


def _bring_up_to_date(connection: Connection, name: Path) -> None:
    if not all(map(inspect(connection).has_table, ("alembic_version", "runs"))):
        raise StoreError(f"{name} does not hold Cord's data. Nothing was changed.")
    upgrade(connection)
    connection.commit()


@contextmanager
def _staged(beside: Path) -> Iterator[Path]:
    """A private file, which is removed unless it has been renamed."""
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
def _connected(path: Path, alone: bool = False) -> Iterator[Connection]:
    """Any process that has the database open holds a shared lock on it, which `alone` runs into."""
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, poolclass=NullPool, connect_args={"timeout": 0.5}, hide_parameters=True)
    try:
        with engine.connect() as connection:
            if alone:
                connection.exec_driver_sql("PRAGMA locking_mode=EXCLUSIVE")
            connection.exec_driver_sql("BEGIN EXCLUSIVE")
            yield connection
    except DBAPIError as error:
        if sqlite_faults.error_code(error) == sqlite3.SQLITE_BUSY:
            raise StoreError(IN_USE) from None
        if sqlite_faults.is_fault(error):
            raise sqlite_faults.explained(path, error) from error
        raise
