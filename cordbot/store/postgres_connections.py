"""Connects to Postgres, tells its faults from our mistakes, and holds locks while a connection lasts."""

import asyncio
import contextlib
import hashlib
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from urllib.parse import parse_qsl, urlencode, urlsplit

import asyncpg
import structlog
from sqlalchemy.exc import DBAPIError
from tenacity import AsyncRetrying, retry_if_exception, retry_if_exception_type, wait_fixed

from cordbot.errors import StoreError
from cordbot.tasks import cancel, in_background

CONNECT_SECONDS = 5
STATEMENT_SECONDS = 60
# A process that froze or vanished must not keep its locks.
_SESSION = """
    SET application_name = cordbot; SET lock_timeout = '20s'; SET idle_in_transaction_session_timeout = '15s';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3
"""
# These SQLSTATE prefixes mean a lost connection, a deadlock, a server closed to connections, a lock timeout,
# a shutdown, a transaction left idle, and a server that has become a standby.
_TRANSIENT = ("08", "40", "55000", "55P03", "57", "25P03", "25006")
# These mean a wrong password, no such database, no privilege, no disk or connections, bad I/O and corruption.
_PERMANENT = ("28", "3D", "42501", "53", "58", "XX")
_MALFORMED = (
    "The database URL must look like postgresql://user:password@host:5432/name?sslmode=require. "
    "In a password, write @ as %40, / as %2F, ? as %3F and # as %23."
)


class PostgresServer:
    def __init__(self, url: str) -> None:
        # A URL that is split in the wrong place would put part of its password into messages.
        try:
            parts = urlsplit(url)
            options = dict(parse_qsl(parts.query))
            self._timeout = float(options.pop("connect_timeout", 0)) or CONNECT_SECONDS
        except ValueError:
            raise StoreError(_MALFORMED) from None
        if url.count("@") > min(1, parts.netloc.count("@")):
            raise StoreError(_MALFORMED)
        self._dsn = f"postgresql://{parts.netloc}{parts.path}?{urlencode(options)}"
        self.name = parts.netloc.rpartition("@")[2] + parts.path

    async def connect(self) -> asyncpg.Connection:
        try:
            connection = await asyncpg.connect(
                self._dsn, timeout=self._timeout, command_timeout=STATEMENT_SECONDS
            )
        except asyncpg.ClientConfigurationError as error:
            raise self.explained(error) from None
        except (ValueError, OverflowError):
            raise StoreError(_MALFORMED) from None
        try:
            await connection.execute(_SESSION)
        except BaseException:
            connection.terminate()
            raise
        return connection

    def explained(self, error: BaseException) -> StoreError:
        cause = str(_from_driver(error)).partition("\n")[0].rstrip(".") or "it does not answer"
        return StoreError(
            f"The Postgres database {self.name} cannot be used: {cause}. "
            "Check the database URL, and that the server is running and has room."
        )


def is_transient(error: BaseException) -> bool:
    """Whether trying again in a moment may work."""
    if isinstance(error, DBAPIError) and error.connection_invalidated:
        return True
    cause = _from_driver(error)
    if isinstance(cause, asyncpg.PostgresError):
        return _state(cause).startswith(_TRANSIENT)
    lost = OSError | asyncpg.InterfaceError | asyncpg.InternalClientError
    return isinstance(cause, lost) and not isinstance(cause, ValueError)


def is_fault(error: BaseException) -> bool:
    """Whether the server or the network is to blame, and not the statement."""
    return is_transient(error) or _state(_from_driver(error)).startswith(_PERMANENT)


def lock_key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"cordbot:{name}".encode()).digest()[:8], signed=True)


def _from_driver(error: BaseException) -> BaseException:
    if isinstance(error, DBAPIError) and error.orig:
        return error.orig.__cause__ or error.orig
    return error


def _state(error: BaseException) -> str:
    return getattr(error, "sqlstate", None) or ""


RECONNECT_SECONDS = 0.5
# Their sum stays well under the 11 s after which the server gives a silent client's locks to another.
PING_SECONDS, PONG_SECONDS = 2, 5
# This is long enough for the server to notice that our own earlier connection is dead.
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
    """Keep trying to connect. Any refusal is retried, since an operator may put its cause right."""
    refused = retry_if_exception(is_fault) | retry_if_exception_type(asyncpg.PostgresError)
    retrying = AsyncRetrying(retry=refused, wait=wait_fixed(RECONNECT_SECONDS))
    connection: asyncpg.Connection = await retrying(connect)
    return connection


async def lead(server: PostgresServer, name: str, work: Callable[[], Awaitable[None]]) -> None:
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
async def exclusively(server: PostgresServer, name: str, if_taken: str) -> AsyncIterator[None]:
    """Hold `name` for the body, which is interrupted if another process takes it during an outage."""
    try:
        connection = await _lock(server, name, if_taken, timeout=0.1)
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
    server: PostgresServer, name: str, if_taken: str = "", timeout: float = math.inf
) -> asyncpg.Connection:
    """Return a connection that holds `name`. It polls, since a waiting statement would delay vacuuming."""
    connection, deadline = await server.connect(), time.monotonic() + timeout
    try:
        while not await connection.fetchval("SELECT pg_try_advisory_lock($1)", lock_key(f"hold:{name}")):
            if time.monotonic() > deadline:
                raise StoreError(if_taken)
            await asyncio.sleep(RECONNECT_SECONDS)
    except BaseException:
        connection.terminate()
        raise
    return connection
