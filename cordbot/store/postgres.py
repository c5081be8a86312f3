"""Postgres: whole commands through `run_sync`, and signals through LISTEN and NOTIFY.

Like SQLite, each process writes one command at a time. Postgres frees a failed transaction's locks before
its client hears of the failure, so a second command could otherwise pick up a half-changed cached tree.
"""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar, cast

import asyncpg
import structlog
from pgqueuer import Queries
from sqlalchemy import AdaptedConnection, Connection, event, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from tenacity import retry, retry_if_exception, wait_exponential, wait_fixed

from cordbot.errors import StoreError
from cordbot.store import postgres_connections as sessions
from cordbot.store.database import ANYTHING, Database, Topic, Transaction
from cordbot.store.migrations import upgrade
from cordbot.store.postgres_connections import PostgresServer, is_fault, is_transient, lock_key
from cordbot.tasks import cancel

T = TypeVar("T")
# How long a read or a write waits out a restart before it raises `StoreError`.
RETRY_SECONDS = 10
# The pool opens more than this only while they are needed.
IDLE_CONNECTIONS = 5
CHANNEL = "cordbot"
log = structlog.get_logger()

# Each process records its latest commit, so that it can learn the fate of one whose answer was lost.
_RECEIPTS = """
    CREATE TABLE IF NOT EXISTS receipts (writer text PRIMARY KEY, number bigint NOT NULL, at timestamptz);
    DELETE FROM receipts WHERE at < now() - interval '30 days'
"""
_SIGN_AND_SIGNAL = text(f"""
    WITH signed AS (
        INSERT INTO receipts VALUES (:writer, :number, now())
        ON CONFLICT (writer) DO UPDATE SET number = excluded.number, at = excluded.at
    )
    SELECT pg_notify('{CHANNEL}', signal) FROM unnest(CAST(:signals AS text[])) AS signal
""")
# This is an upsert so that it waits for a commit that is still under way.
_LAST_SIGNED = text("""
    INSERT INTO receipts VALUES (:writer, 0, now()) ON CONFLICT (writer) DO UPDATE SET at = now()
    RETURNING number
""")
_LOCK = text("SELECT pg_advisory_xact_lock(:key)")
_IN_USE = lock_key("in use")


class Postgres(Database):
    shared = True

    def __init__(self, server: PostgresServer) -> None:
        super().__init__()
        self.server = server
        self._writer, self._number = secrets.token_hex(8), 0
        self._writing = asyncio.Lock()
        self._listener: asyncpg.Connection | None = None
        self._listening: asyncio.Task[None] | None = None
        self._pool = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=server.connect,
            pool_size=IDLE_CONNECTIONS,
            isolation_level="READ COMMITTED",
            hide_parameters=True,
        )
        self._snapshots = self._pool.execution_options(isolation_level="REPEATABLE READ")
        event.listen(self._pool.sync_engine, "before_cursor_execute", _without_nul, retval=True)

    @classmethod
    async def open(cls, url: str) -> "Postgres":
        database = cls(PostgresServer(url))
        try:
            await database._install()
            database._listening = asyncio.create_task(database._keep_listening(await database._listen()))
        except BaseException as error:
            await database.close()
            if is_fault(error) or isinstance(error, DBAPIError | asyncpg.PostgresError):
                raise database.server.explained(error) from None
            raise
        return database

    async def write(self, work: Callable[[Transaction], T]) -> T:
        return await self._to_the_end(self._retrying(self._writing, lambda: self._commit(work)))

    async def read(self, work: Callable[[Connection], T]) -> T:
        async def attempt() -> T:
            async with self._snapshots.connect() as connection:
                return await connection.run_sync(work)

        return await self._to_the_end(self._retrying(self._reading, attempt))

    def lock(self, transaction: Transaction, name: str) -> None:
        transaction.connection.execute(_LOCK, {"key": lock_key(name)})

    def exclusively(self, name: str, if_taken: str) -> AbstractAsyncContextManager[None]:
        return sessions.exclusively(self.server, name, if_taken)

    async def lead(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        await sessions.lead(self.server, name, work)

    @staticmethod
    def with_queue(transaction: Transaction, use: Callable[[Queries], Awaitable[object]]) -> None:
        """Change PgQueuer's queue as part of the transaction."""
        driver = transaction.connection.connection.driver_connection
        adapter = transaction.connection.connection.dbapi_connection
        assert driver and isinstance(adapter, AdaptedConnection)
        if not driver.is_in_transaction():
            transaction.connection.execute(text("SELECT"))  # SQLAlchemy begins with its first statement.
        adapter.run_async(lambda connection: use(Queries.from_asyncpg_connection(connection)))

    async def keep_others_out(self, if_in_use: str) -> None:
        """Be the only process with this database open, from now until `close`."""
        assert self._listener and self._listening
        await cancel(self._listening)
        if not await self._listener.fetchval("SELECT pg_try_advisory_lock($1)", _IN_USE):
            raise StoreError(if_in_use)

    async def close(self) -> None:
        await self._stop_accepting()
        if self._listening:
            await cancel(self._listening)
        if self._listener:
            with contextlib.suppress(Exception):
                await self._listener.close(timeout=1)
        await self._pool.dispose()

    async def _retrying(
        self, turn: AbstractAsyncContextManager[None], attempt: Callable[[], Awaitable[T]]
    ) -> T:
        deadline = time.monotonic() + RETRY_SECONDS  # The wait for a turn counts too.

        @retry(
            retry=retry_if_exception(is_transient),
            wait=wait_exponential(0.04, max=0.5),
            stop=lambda _: self._closing or time.monotonic() > deadline,
            reraise=True,
        )
        async def on_a_sound_pool() -> T:
            try:
                return await attempt()
            except Exception as error:
                if is_fault(error):
                    # Pooled connections may be dead too, or lead to a server that is now a standby.
                    await self._pool.dispose()
                raise

        async with turn:
            try:
                return await on_a_sound_pool()
            except Exception as error:
                if is_fault(error):
                    raise self.server.explained(error) from None
                raise

    async def _commit(self, work: Callable[[Transaction], T]) -> T:
        self._number += 1
        async with self._connection() as connection:
            transaction = Transaction(cast(Connection, connection.sync_connection))
            try:
                result = await connection.run_sync(lambda _: work(transaction))
                signals = [f"{self._writer} {topic} {detail}" for topic, detail in transaction.signals]
                receipt = {"writer": self._writer, "number": self._number, "signals": signals}
                await connection.execute(_SIGN_AND_SIGNAL, receipt)
                try:
                    await connection.commit()
                except Exception as error:
                    await connection.invalidate()
                    if not (is_fault(error) and await self._went_through()):
                        raise
            except BaseException:
                transaction.rolled_back()
                raise
        self._committed(transaction)
        return result

    @contextlib.asynccontextmanager
    async def _connection(self) -> AsyncIterator[AsyncConnection]:
        """Lend a connection. A failure to roll it back must not hide the error that caused the rollback."""
        connection = await self._pool.connect()
        try:
            yield connection
        finally:
            with contextlib.suppress(Exception):
                await connection.close()

    async def _went_through(self) -> bool:
        """Whether the last commit was saved. This waits to know, as a guess could double a command."""

        @retry(
            retry=retry_if_exception(is_fault),
            wait=wait_fixed(sessions.RECONNECT_SECONDS),
            stop=lambda _: self._closing,
        )
        async def last_saved() -> object:
            async with self._pool.begin() as connection:
                return await connection.scalar(_LAST_SIGNED, {"writer": self._writer})

        try:
            return await last_saved() == self._number
        except Exception:
            raise StoreError("Postgres went away, and the last change may not be saved.") from None

    async def _install(self) -> None:
        async with self._connection() as connection:
            driver = (await connection.get_raw_connection()).driver_connection
            assert driver
            try:
                await driver.execute("SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0")
                await driver.execute("SELECT pg_advisory_lock($1)", lock_key("install"))
                await connection.run_sync(upgrade)
                await connection.commit()
                await driver.execute(_RECEIPTS)
                queue = Queries.from_asyncpg_connection(driver)
                await (queue.upgrade() if await queue.schema_is_installed() else queue.install())
            finally:
                await connection.invalidate()  # The lock and the settings end with the connection.

    async def _listen(self) -> asyncpg.Connection:
        if self._listener:
            self._listener.terminate()
        self._listener = connection = await self.server.connect()
        await connection.execute("SELECT pg_advisory_lock_shared($1)", _IN_USE)
        await connection.add_listener(CHANNEL, self._hear)
        return connection

    async def _keep_listening(self, connection: asyncpg.Connection) -> None:
        while True:
            await sessions.until_lost(connection)
            log.warning("lost the connection to Postgres; reconnecting")
            connection = await sessions.reconnect(self._listen)
            for topic in tuple(self._listeners):
                self._announce(topic, ANYTHING)

    def _hear(self, _connection: object, _pid: int, _channel: str, payload: object) -> None:
        writer, topic, detail = str(payload).split(" ", 2)
        if writer != self._writer:
            self._announce(cast(Topic, topic), detail)


def _without_nul(_c: object, _k: object, statement: str, parameters: Any, *_: object) -> tuple[str, Any]:
    """Postgres refuses text that holds NUL, which people and models can produce."""

    def clean(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(clean, value))
        return value.replace("\0", "\ufffd") if isinstance(value, str) else value

    return statement, clean(parameters)
