"""Reaching a Postgres server, and telling its faults from our own mistakes."""

import hashlib
from urllib.parse import parse_qsl, urlencode, urlsplit

import asyncpg
from sqlalchemy.exc import DBAPIError

from cordbot.store.database import StoreError

CONNECT_SECONDS = 5
STATEMENT_SECONDS = 60
# A process that froze or vanished must not keep its locks.
_SESSION = """
    SET application_name = cordbot; SET lock_timeout = '20s'; SET idle_in_transaction_session_timeout = '15s';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3
"""
# SQLSTATE prefixes: lost connection, deadlock, closed to connections, lock timeout, shutdown, idle too long,
# now a standby.
_PASSING = ("08", "40", "55000", "55P03", "57", "25P03", "25006")
# Wrong password, no such database, no privilege, out of disk or connections, I/O error, corruption.
_LASTING = ("28", "3D", "42501", "53", "58", "XX")
_MALFORMED = (
    "The database URL must look like postgresql://user:password@host:5432/name?sslmode=require. "
    "In a password, write @ as %40, / as %2F, ? as %3F and # as %23."
)


class Server:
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


def is_passing(error: BaseException) -> bool:
    """Whether trying again in a moment may work."""
    if isinstance(error, DBAPIError) and error.connection_invalidated:
        return True
    cause = _from_driver(error)
    if isinstance(cause, asyncpg.PostgresError):
        return _state(cause).startswith(_PASSING)
    lost = OSError | asyncpg.InterfaceError | asyncpg.InternalClientError
    return isinstance(cause, lost) and not isinstance(cause, ValueError)


def is_fault(error: BaseException) -> bool:
    """Whether the server or the network is to blame, and not the statement."""
    return is_passing(error) or _state(_from_driver(error)).startswith(_LASTING)


def lock_key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"cordbot:{name}".encode()).digest()[:8], signed=True)


def _from_driver(error: BaseException) -> BaseException:
    if isinstance(error, DBAPIError) and error.orig:
        return error.orig.__cause__ or error.orig
    return error


def _state(error: BaseException) -> str:
    return getattr(error, "sqlstate", None) or ""
