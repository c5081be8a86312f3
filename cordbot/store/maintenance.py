"""What backing up, restoring and moving share: whole files, and a database with nobody else on it."""

import os
import sqlite3
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import URL, Connection, NullPool, create_engine, inspect
from sqlalchemy.exc import DBAPIError

from cordbot.store import sqlite, sqlite_faults
from cordbot.store.database import SQLITE, StoreError, opened
from cordbot.store.migrations import upgrade

if TYPE_CHECKING:
    from cordbot.store.postgres import Postgres

IN_USE = "Cord is running on this database. Stop every `cordbot` process, then try again."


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


def clone(source: Path, target: Path) -> None:
    try:
        with closing(sqlite3.connect(source)) as connection:
            connection.execute("SELECT * FROM sqlite_master")  # VACUUM would blame damage on the target.
            connection.execute("VACUUM INTO CAST(? AS TEXT)", [bytes(target)])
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
def connected(path: Path, alone: bool = False) -> Iterator[Connection]:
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
