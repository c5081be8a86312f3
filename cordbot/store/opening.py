"""Opens the database that a URL names."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec

from cordbot.errors import StoreError
from cordbot.store.database import Database

SQLITE = "sqlite:///"


def is_postgres(url: str) -> bool:
    return url.startswith(("postgresql://", "postgres://", "postgresql+asyncpg://"))


async def open_database(url: str) -> Database:
    """Connect, and bring the tables up to date."""
    if url.startswith(SQLITE):
        from cordbot.store.sqlite import SQLite

        return await SQLite.open(url.removeprefix(SQLITE))
    if not is_postgres(url):
        raise StoreError(
            "CORD_DATABASE_URL must look like sqlite:///path/to/cord.db or postgresql://user:password@host/name."
        )
    if not (find_spec("asyncpg") and find_spec("pgqueuer")):
        raise StoreError("Postgres needs more packages. Install cordbot with its extra: cordbot[postgres].")
    from cordbot.store.postgres import Postgres

    return await Postgres.open(url)


@asynccontextmanager
async def opened(url: str) -> AsyncIterator[Database]:
    database = await open_database(url)
    try:
        yield database
    finally:
        await database.close()
