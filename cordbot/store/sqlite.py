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
from sqlalchemy.exc import DatabaseError, IntegrityError
from sqlalchemy.ext.asyncio import create_async_engine

from cordbot.store.database import Database, StoreError, Transaction
from cordbot.store.migrations import is_current, upgrade

T = TypeVar("T")
LOCK_WAIT_SECONDS = 5
MOST_PER_COMMIT = 32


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
        self.path = path
        self._loop = asyncio.get_running_loop()
        self._queue: SimpleQueue[_Command | None] = SimpleQueue()
        self._writer = create_engine(URL.create("sqlite", database=str(path)))
        self._readers = create_async_engine(URL.create("sqlite+aiosqlite", database=str(path)))
        _configure(self._writer, begin="BEGIN IMMEDIATE")
        _configure(self._readers.sync_engine, begin="BEGIN")
        self._thread = threading.Thread(target=self._write_until_closed, name="sqlite-writer", daemon=True)
        self._thread.start()

    @classmethod
    async def open(cls, location: str) -> "SQLite":
        database = cls(_private_file(location))
        try:
            if not await database.read(is_current):
                await database.write(lambda transaction: upgrade(transaction.connection))
        except BaseException:
            await database.close()
            raise
        return database

    async def write(self, work: Callable[[Transaction], T]) -> T:
        future: asyncio.Future[T] = self._loop.create_future()
        self._queue.put(_Command(work, future))
        return await future

    async def read(self, work: Callable[[Connection], T]) -> T:
        async def to_the_end() -> T:
            try:
                async with self._readers.connect() as connection:
                    return await connection.run_sync(work)
            except DatabaseError as error:
                raise self._explained(error) from error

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
                for effect in command.transaction.on_commit:
                    effect()
                for signal in command.transaction.signals:
                    self._announce(*signal)
            if command.future.cancelled():
                continue
            if command.error:
                command.future.set_exception(self._explained(command.error))
            else:
                command.future.set_result(command.result)

    def _explained(self, error: BaseException) -> BaseException:
        if not _is_storage_fault(error):
            return error
        return StoreError(
            f"The database {self.path} cannot be used: {getattr(error, 'orig', error)}. "
            "Check that its disk has room and that no other program has it locked."
        )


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
                if _is_storage_fault(error):
                    raise
                command.error = error
                command.transaction.rolled_back()
                driver.execute("ROLLBACK TO command")
            driver.execute("RELEASE command")


def _is_storage_fault(error: BaseException) -> bool:
    return isinstance(error, DatabaseError | sqlite3.DatabaseError) and not isinstance(error, IntegrityError)


def _private_file(location: str) -> Path:
    path = Path(location).expanduser().resolve()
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
