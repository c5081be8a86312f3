"""SQLite: reads and files' bytes go through aiosqlite, and commands through one batching writer."""

import asyncio
import contextlib
import sqlite3
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.ext.asyncio import create_async_engine
from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay, wait_fixed, wait_random
from tenacity.wait import wait_base

from cordbot.errors import StoreError
from cordbot.store.database import MAX_READS, SHUTTING_DOWN, Database, Transaction
from cordbot.store.migrations import is_current, upgrade

LOCK_WAIT_SECONDS = 5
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


def error_code(error: BaseException) -> int:
    return int(getattr(getattr(error, "orig", error), "sqlite_errorcode", 0)) & 0xFF


def is_fault(error: BaseException) -> bool:
    """Whether the file is to blame, and not the statement."""
    return error_code(error) in _FIXES


def explained(path: Path, error: BaseException) -> StoreError:
    cause = getattr(error, "orig", error)
    return StoreError(f"The database {path} cannot be used: {cause}. {_FIXES[error_code(error)]}")


T = TypeVar("T")
# How long waiting commands may keep the event loop before they are committed together.
BATCH_SECONDS = 0.005


@dataclass
class _Command:
    work: Callable[[Transaction], Any]
    future: "asyncio.Future[Any]"
    transaction: Transaction | None = None
    result: Any = None
    error: Exception | None = None


class BatchWriter:
    """Commits commands in batches. They run on the event loop, and only the flush to disk on a thread.

    A command has several short statements, and sending each to aiosqlite's thread costs more than it does.
    """

    def __init__(self, engine: Engine, committed: Callable[[Transaction], None]) -> None:
        self._engine, self._committed = engine, committed
        self._connection: Connection | None = None
        self._waiting: deque[_Command] = deque()
        self._draining: asyncio.Task[None] | None = None
        self._flusher = ThreadPoolExecutor(1, "sqlite-flush")
        # Whoever writes in this process holds this, so that writers queue in order and never poll.
        self.turn = asyncio.Lock()

    def submit(self, work: Callable[[Transaction], T]) -> "asyncio.Future[T]":
        command = _Command(work, asyncio.get_running_loop().create_future())
        self._waiting.append(command)
        self._draining = self._draining or asyncio.create_task(self._drain())
        return command.future

    async def close(self) -> None:
        if self._draining:
            await asyncio.shield(self._draining)
        self._flusher.shutdown()
        if self._connection:
            self._connection.close()

    async def _drain(self) -> None:
        try:
            while self._waiting:
                batch: list[_Command] = []
                try:
                    async with self.turn:
                        await self._commit_some(batch)
                except Exception as error:
                    # If the transaction could not begin, all who wait for it have waited long enough.
                    batch = batch or [self._waiting.popleft() for _ in range(len(self._waiting))]
                    for command in batch:
                        _fail(command, error)
                for command in batch:
                    self._finish(command)
                if self._waiting:
                    await asyncio.sleep(0)  # Those who waited for this commit go before the next.
        finally:
            self._draining = None

    async def _commit_some(self, batch: list[_Command]) -> None:
        connection = self._connection = self._connection or self._connect()
        driver = connection.connection.driver_connection
        assert driver
        await _begin(driver)
        try:
            until = time.perf_counter() + BATCH_SECONDS
            while self._waiting and (not batch or time.perf_counter() < until):
                batch.append(self._waiting.popleft())
                _run(batch[-1], connection, driver)
                if not self._waiting:
                    await asyncio.sleep(0)  # A job that the command started can share its commit.
            await asyncio.get_running_loop().run_in_executor(self._flusher, driver.commit)
        except Exception:
            driver.rollback()
            raise

    def _connect(self) -> Connection:
        connection = self._engine.connect()
        # SQLAlchemy's transaction stays open for good. The real ones are begun and ended on the driver.
        connection.exec_driver_sql("PRAGMA busy_timeout=0")
        return connection

    def _finish(self, command: _Command) -> None:
        if command.error is None and command.transaction:
            self._committed(command.transaction)
        if command.future.cancelled():
            return
        if isinstance(command.error, StopIteration):  # A future refuses to hold one.
            error = RuntimeError("a command raised StopIteration")
            error.__cause__ = command.error
            command.future.set_exception(error)
        elif command.error:
            command.future.set_exception(command.error)
        else:
            command.future.set_result(command.result)


async def _begin(driver: sqlite3.Connection) -> None:
    """Poll for another process's lock, because SQLite's own waiting would block the event loop."""
    try:
        driver.execute("BEGIN IMMEDIATE")  # Nearly every try succeeds, and is cheaper than a retry loop.
    except sqlite3.OperationalError:
        async for attempt in _while_busy(wait_fixed(0.002), LOCK_WAIT_SECONDS):
            with attempt:
                driver.execute("BEGIN IMMEDIATE")


def _run(command: _Command, connection: Connection, driver: sqlite3.Connection) -> None:
    """A savepoint keeps a command's failure from the others in its commit."""
    command.transaction = Transaction(connection)
    driver.execute("SAVEPOINT command")
    try:
        command.result = command.work(command.transaction)
    except Exception as error:
        if is_fault(error):
            raise
        _fail(command, error)
        driver.execute("ROLLBACK TO command")
    driver.execute("RELEASE command")


def _fail(command: _Command, error: Exception) -> None:
    if command.error is None:
        command.error = error
        if command.transaction:
            command.transaction.rolled_back()


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._engine = create_engine(URL.create("sqlite", database=str(path)), hide_parameters=True)
        self._pool = create_async_engine(
            URL.create("sqlite+aiosqlite", database=str(path)),
            pool_size=MAX_READS + 1,
            hide_parameters=True,
        )
        for engine in (self._engine, self._pool.sync_engine):
            event.listen(engine, "connect", _configure)
        self._writer = BatchWriter(self._engine, self._committed)

    @classmethod
    async def open(cls, location: str) -> "SQLite":
        database = cls(_private_file(location))
        try:
            # SQLite's busy timeout does not cover the switch to WAL, which another start may be making.
            async for attempt in _while_busy(wait_random(0, 0.1), 2):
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
            # It is removed while held: filelock refuses a file that lost its name as it was being locked.
            with contextlib.suppress(OSError):  # On Windows this fails, and the release removes it.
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


def _while_busy(wait: wait_base, seconds: float) -> AsyncRetrying:
    busy = retry_if_exception(lambda error: error_code(error.__cause__ or error) == sqlite3.SQLITE_BUSY)
    return AsyncRetrying(retry=busy, wait=wait, stop=stop_after_delay(seconds), reraise=True)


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
