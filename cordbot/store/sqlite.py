"""SQLite: reads and files' bytes go through aiosqlite, and commands through one batching writer."""

import asyncio
import contextlib
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.ext.asyncio import create_async_engine
from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay, wait_random

from cordbot.errors import StoreError
from cordbot.store.database import SHUTTING_DOWN, Database, Transaction
from cordbot.store.migrations import is_current, upgrade
from cordbot.store.sqlite_errors import LOCK_WAIT_SECONDS, error_code, explained, is_fault
from cordbot.store.sqlite_writer import Writer

T = TypeVar("T")
# There are enough that short reads get past a few large files. Each is opened when it is first needed.
CONNECTIONS = 6


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._engine = create_engine(URL.create("sqlite", database=str(path)), hide_parameters=True)
        self._pool = create_async_engine(
            URL.create("sqlite+aiosqlite", database=str(path)),
            pool_size=CONNECTIONS + 1,
            hide_parameters=True,
        )
        for engine in (self._engine, self._pool.sync_engine):
            event.listen(engine, "connect", _configure)
        self._writer = Writer(self._engine, self._committed)
        self._reading = asyncio.Semaphore(CONNECTIONS)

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
        if self._closing:
            raise StoreError(SHUTTING_DOWN)
        with self._explaining_faults():
            return await self._writer.submit(work)

    async def read(self, work: Callable[[Connection], T]) -> T:
        return await self._to_the_end(self._transact(self._reading, "BEGIN", work))

    async def _write_bytes(self, work: Callable[[Connection], object]) -> None:
        def committed(connection: Connection) -> None:
            work(connection)
            connection.commit()

        await self._to_the_end(self._transact(self._writer.turn, "BEGIN IMMEDIATE", committed))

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
        await self._stop_accepting()
        await self._writer.close()
        await self._pool.dispose()
        self._engine.dispose()

    async def _transact(
        self, turn: contextlib.AbstractAsyncContextManager[None], begin: str, work: Callable[[Connection], T]
    ) -> T:
        with self._explaining_faults():
            async with turn, self._pool.connect() as connection:
                driver = (await connection.get_raw_connection()).driver_connection
                assert driver
                await driver.execute(begin)
                return await connection.run_sync(work)

    @contextlib.contextmanager
    def _explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if is_fault(error):
                raise explained(self.path, error) from error
            raise


def _while_another_start_switches_to_wal() -> AsyncRetrying:
    """SQLite's busy timeout does not cover the switch to WAL, so two first starts need these retries."""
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
