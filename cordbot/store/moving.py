"""Moving an installation from SQLite to Postgres."""

import asyncio

from cordbot.store import copying
from cordbot.store.database import StoreError, is_postgres
from cordbot.store.maintenance import bring_up_to_date, connected, existing, postgres_alone


async def move_to_postgres(url: str, target_url: str) -> None:
    if is_postgres(url):
        raise StoreError("CORD_DATABASE_URL is already on Postgres. Point it at the SQLite file to move.")
    if not is_postgres(target_url):
        raise StoreError("--to must look like postgresql://user:password@host/name.")
    source, command = existing(url), asyncio.current_task()
    with connected(source, alone=True) as connection:
        bring_up_to_date(connection, source)
        async with postgres_alone(target_url) as database:
            if not await database.read(copying.is_empty):
                raise StoreError("The Postgres database already holds Cord's data. Give an empty one.")
            await database.write(
                lambda transaction: copying.copy(connection, transaction.connection, command)
            )
