"""What lasts only as long as one Postgres connection: listening, and locks that outlive a transaction."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import asyncpg
import structlog
from tenacity import AsyncRetrying, retry_if_exception, retry_if_exception_type, wait_fixed

from cordbot.store.database import StoreError
from cordbot.store.postgres_server import Server, is_fault, lock_key
from cordbot.tasks import cancel, in_background

RECONNECT_SECONDS = 0.5
# Together well under the 11 s after which the server gives a silent client's locks to another.
PING_SECONDS, PONG_SECONDS = 2, 5
# Long enough for the server to notice that our own earlier connection is dead.
RETAKE_SECONDS = 15
log = structlog.get_logger()


async def until_lost(connection: asyncpg.Connection) -> None:
    closed = asyncio.Event()
    connection.add_termination_listener(lambda _: closed.set())
    with contextlib.suppress(Exception):
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(closed.wait(), PING_SECONDS)
            await connection.execute("SELECT 1", timeout=PONG_SECONDS)


async def reconnect(connect: Callable[[], Awaitable[asyncpg.Connection]]) -> asyncpg.Connection:
    """Whatever a server says to a new connection, it may say otherwise later."""
    refused = retry_if_exception(is_fault) | retry_if_exception_type(asyncpg.PostgresError)
    retrying = AsyncRetrying(retry=refused, wait=wait_fixed(RECONNECT_SECONDS))
    connection: asyncpg.Connection = await retrying(connect)
    return connection


async def lead(server: Server, name: str, work: Callable[[], Awaitable[None]]) -> None:
    while True:
        connection = await reconnect(partial(_lock, server, name))
        working, watching = asyncio.ensure_future(work()), asyncio.create_task(until_lost(connection))
        try:
            await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
            if working.done():
                return working.result()
            log.warning("lost the lead with the database connection", lock=name)
        finally:
            try:
                await cancel(working, watching)
            finally:
                connection.terminate()


@contextlib.asynccontextmanager
async def exclusively(server: Server, name: str, if_taken: str) -> AsyncIterator[None]:
    """If another process takes the lock during an outage, the body is interrupted."""
    try:
        connection = await _lock(server, name, if_taken, patience=0.1)
    except Exception as error:
        if is_fault(error):
            raise server.explained(error) from None
        raise

    async def keep() -> None:
        nonlocal connection
        while True:
            await until_lost(connection)
            connection.terminate()
            connection = await reconnect(partial(_lock, server, name, if_taken, RETAKE_SECONDS))

    try:
        async with in_background(keep()):
            yield
    finally:
        connection.terminate()


async def _lock(
    server: Server, name: str, if_taken: str = "", patience: float = math.inf
) -> asyncpg.Connection:
    """A connection that holds `name`. It polls, since a waiting statement would hold back vacuuming."""
    connection, deadline = await server.connect(), time.monotonic() + patience
    try:
        while not await connection.fetchval("SELECT pg_try_advisory_lock($1)", lock_key(f"hold:{name}")):
            if time.monotonic() > deadline:
                raise StoreError(if_taken)
            await asyncio.sleep(RECONNECT_SECONDS)
    except BaseException:
        connection.terminate()
        raise
    return connection
