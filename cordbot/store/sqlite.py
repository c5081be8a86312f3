"""SQLite: one writer, and a few threads that read."""

import asyncio
import contextlib
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, create_engine, event
from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay, wait_random

from cordbot.errors import StoreError
from cordbot.store.database import Database, Transaction
from cordbot.store.migrations import is_current, upgrade
from cordbot.store.sqlite_errors import LOCK_WAIT_SECONDS, error_code, explained, is_fault
from cordbot.store.sqlite_writer import Writer

T = TypeVar("T")
# Each more thread is one more that the event loop must win the interpreter's lock back from.
READERS = 2


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self._closed = path, False
        self._engine = create_engine(URL.create("sqlite", database=str(path)), hide_parameters=True)
        event.listen(self._engine, "connect", _configure)
        self._writer = Writer(self._engine, self._committed)
        self._readers = ThreadPoolExecutor(READERS, "sqlite-read")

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
        return await self._explaining_faults(lambda: self._writer.submit(work))

    async def read(self, work: Callable[[Connection], T]) -> T:
        def on_a_snapshot() -> T:
            with self._engine.connect() as connection:
                connection.exec_driver_sql("BEGIN")
                return work(connection)

        loop = asyncio.get_running_loop()
        return await self._explaining_faults(lambda: loop.run_in_executor(self._readers, on_a_snapshot))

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
        except OSError as error:
            raise StoreError(f"Cannot create {lock.lock_file}: {error.strerror}.") from None
        try:
            yield
        finally:
            # Removed while it is held: filelock refuses a file that lost its name as it was being locked.
            with contextlib.suppress(OSError):  # Windows will not, and there the release does it.
                Path(lock.lock_file).unlink()  # noqa: ASYNC240
            lock.release()

    async def lead(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        await work()

    async def close(self) -> None:
        self._closed = True
        await self._writer.close()
        await asyncio.to_thread(self._readers.shutdown)
        self._engine.dispose()

    async def _explaining_faults(self, begin: Callable[[], Awaitable[T]]) -> T:
        if self._closed:
            raise StoreError("Cord is shutting down.")
        try:
            return await begin()
        except Exception as error:
            if is_fault(error):
                raise explained(self.path, error) from error
            raise


def _while_another_start_switches_to_wal() -> AsyncRetrying:
    """SQLite's own waiting does not cover that switch."""
    busy = retry_if_exception(lambda error: error_code(error.__cause__ or error) == sqlite3.SQLITE_BUSY)
    return AsyncRetrying(retry=busy, wait=wait_random(0, 0.1), stop=stop_after_delay(2), reraise=True)


def path_of(location: str) -> Path:
    try:
        path = Path(location).expanduser().resolve()
        is_folder = path.is_dir()
    except (OSError, RuntimeError) as error:
        raise StoreError(f"CORD_DATABASE_URL names a path that cannot be used: {error}") from None
    if is_folder:
        raise StoreError(f"{path} is a folder. CORD_DATABASE_URL must name a file, such as cord.db in it.")
    return path


def make_folder(path: Path) -> None:
    with _creating(path):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)


def _private_file(location: str) -> Path:
    path = path_of(location)
    make_folder(path)
    # Opening and closing an existing file would drop this process's locks on it.
    if not path.exists():
        with _creating(path):
            path.touch(mode=0o600)
    return path


@contextlib.contextmanager
def _creating(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{path.parent} is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise StoreError(f"Cannot create the database {path}: {cause}. Set CORD_DATABASE_URL.") from None


def _configure(driver: Any, _: object) -> None:
    driver.isolation_level = None
    cursor = driver.cursor()
    for pragma in (
        f"busy_timeout={LOCK_WAIT_SECONDS * 1000}",
        *("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"),
    ):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()
