"""SQLite: whole commands on one writer thread, reads through aiosqlite."""

import asyncio
import contextlib
import sqlite3
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DatabaseError
from sqlalchemy.ext.asyncio import create_async_engine
from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay, wait_random

from cordbot.store.database import Database, StoreError, Transaction
from cordbot.store.migrations import is_current, upgrade

T = TypeVar("T")
LOCK_WAIT_SECONDS = 5
MOST_PER_COMMIT = 32
DAMAGED = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
_FIXES = {
    **dict.fromkeys(DAMAGED, "Check the path. If the file is damaged, run `cordbot restore` with a backup."),
    **dict.fromkeys((sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR), "Check that its disk has room."),
    **dict.fromkeys(
        (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL), "Close the other program that has it locked."
    ),
    **dict.fromkeys(
        (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM),
        "Check that it is a file, and that this user may write to it and its folder.",
    ),
}


@dataclass
class _Command:
    work: Callable[[Transaction], Any]
    future: "asyncio.Future[Any]"
    transaction: Transaction | None = None
    result: Any = None
    error: BaseException | None = None


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self._closed = path, False
        self._loop = asyncio.get_running_loop()
        self._queue: SimpleQueue[_Command | None] = SimpleQueue()
        self._writer = create_engine(URL.create("sqlite", database=str(path)), hide_parameters=True)
        self._readers = create_async_engine(
            URL.create("sqlite+aiosqlite", database=str(path)), hide_parameters=True
        )
        _configure(self._writer, begin="BEGIN IMMEDIATE")
        _configure(self._readers.sync_engine, begin="BEGIN")
        self._thread = threading.Thread(target=self._write_until_closed, name="sqlite-writer", daemon=True)
        self._thread.start()

    @classmethod
    async def open(cls, location: str) -> "SQLite":
        database = cls(_private_file(location))
        try:
            async for attempt in _while_another_start_switches_to_wal():
                with attempt:
                    current = await database.read(is_current)
            if not current:
                await database.write(lambda transaction: upgrade(transaction.connection))
        except BaseException:
            await database.close()
            raise
        return database

    async def write(self, work: Callable[[Transaction], T]) -> T:
        if self._closed:
            raise StoreError("Cord is shutting down.")
        future: asyncio.Future[T] = self._loop.create_future()
        self._queue.put(_Command(work, future))
        return await future

    async def read(self, work: Callable[[Connection], T]) -> T:
        async def to_the_end() -> T:
            try:
                async with self._readers.connect() as connection:
                    return await connection.run_sync(work)
            except DatabaseError as error:
                if is_fault(error):
                    raise explained(self.path, error) from error
                raise

        # A read cancelled halfway would cost the pool its connection.
        return await asyncio.shield(to_the_end())

    def lock(self, transaction: Transaction, name: str) -> None:
        """BEGIN IMMEDIATE has already locked everything."""

    @contextlib.asynccontextmanager
    async def exclusively(self, name: str, if_taken: str) -> AsyncIterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(f"{self.path}-{name}.lock", blocking=False, mode=0o600)
        try:
            lock.acquire()
        except Timeout:
            raise StoreError(if_taken) from None
        try:
            yield
        finally:
            lock.release()

    async def lead(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        await work()

    async def close(self) -> None:
        self._closed = True
        self._queue.put(None)
        await asyncio.to_thread(self._thread.join)
        await self._readers.dispose()

    def _write_until_closed(self) -> None:
        connection, closing = None, False
        while not closing:
            waiting = [self._queue.get()]
            while len(waiting) < MOST_PER_COMMIT and not self._queue.empty():
                waiting.append(self._queue.get())
            batch = [command for command in waiting if command]
            closing = len(batch) < len(waiting)
            if not batch:
                continue
            try:
                connection = connection or self._writer.connect()
                _commit_together(connection, batch)
            except Exception as error:
                for command in batch:
                    command.error = command.error or error
                    if command.transaction:
                        command.transaction.rolled_back()
            self._loop.call_soon_threadsafe(self._finish, batch)
        if connection:
            connection.close()
        self._writer.dispose()

    def _finish(self, batch: list[_Command]) -> None:
        for command in batch:
            if command.error is None and command.transaction:
                self._committed(command.transaction)
            if command.future.cancelled():
                continue
            if command.error:
                error = command.error
                command.future.set_exception(explained(self.path, error) if is_fault(error) else error)
            else:
                command.future.set_result(command.result)


def _commit_together(connection: Connection, batch: list[_Command]) -> None:
    """One flush to disk for all waiting commands; a savepoint keeps each one's failure to itself."""
    driver = connection.connection.driver_connection
    assert driver
    with connection.begin():
        for command in batch:
            command.transaction = Transaction(connection)
            driver.execute("SAVEPOINT command")
            try:
                command.result = command.work(command.transaction)
            except Exception as error:
                if is_fault(error):
                    raise
                command.error = error
                command.transaction.rolled_back()
                driver.execute("ROLLBACK TO command")
            driver.execute("RELEASE command")


def error_code(error: BaseException) -> int:
    return int(getattr(getattr(error, "orig", error), "sqlite_errorcode", 0)) & 0xFF


def is_fault(error: BaseException) -> bool:
    """Whether the file is to blame, and not the statement."""
    return error_code(error) in _FIXES


def explained(path: Path, error: BaseException) -> StoreError:
    cause = getattr(error, "orig", error)
    return StoreError(f"The database {path} cannot be used: {cause}. {_FIXES[error_code(error)]}")


def _while_another_start_switches_to_wal() -> AsyncRetrying:
    """SQLite's own waiting does not cover that switch."""
    busy = retry_if_exception(lambda error: error_code(error.__cause__ or error) == sqlite3.SQLITE_BUSY)
    return AsyncRetrying(retry=busy, wait=wait_random(0, 0.1), stop=stop_after_delay(2), reraise=True)


def path_of(location: str) -> Path:
    return Path(location).expanduser().resolve()


def _private_file(location: str) -> Path:
    path = path_of(location)
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        # Opening and closing an existing file would drop this process's locks on it.
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise StoreError(
            f"Cannot create the database {path}: {error.strerror}. Set CORD_DATABASE_URL."
        ) from None
    return path


def _configure(engine: Engine, begin: str) -> None:
    @event.listens_for(engine, "connect")
    def set_up(driver: Any, _: object) -> None:
        driver.isolation_level = None
        cursor = driver.cursor()
        for pragma in (
            f"busy_timeout={LOCK_WAIT_SECONDS * 1000}",
            *("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"),
        ):
            cursor.execute(f"PRAGMA {pragma}")
        cursor.close()

    @event.listens_for(engine, "begin")
    def begin_explicitly(connection: Connection) -> None:
        connection.exec_driver_sql(begin)
