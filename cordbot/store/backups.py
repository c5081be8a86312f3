"""Backing up. A backup is a SQLite file, whichever store it came from."""

import asyncio
import os
from pathlib import Path

from sqlalchemy import Connection

from cordbot.store import copying
from cordbot.store.database import SQLITE, Database, StoreError, opened
from cordbot.store.maintenance import clone, connected, existing, staged_beside
from cordbot.store.migrations import upgrade


async def back_up(url: str, file: Path) -> None:
    """Safe while the bot runs: the backup holds one moment's state."""
    if os.path.lexists(file):  # noqa: ASYNC240
        raise StoreError(f"{file} already exists. Choose another name, or remove it first.")
    if url.startswith(SQLITE):
        source = existing(url)
        with staged_beside(file) as staged:
            clone(source, staged)
            staged.rename(file)
    else:
        async with opened(url) as database:
            await dump_postgres(database, file)


async def dump_postgres(database: Database, file: Path) -> None:
    command = asyncio.current_task()
    with staged_beside(file) as staged:

        def dump(source: Connection) -> None:
            source.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            with connected(staged) as target:
                upgrade(target)
                copying.copy(source, target, command)
                target.commit()

        await database.read(dump)
        staged.rename(file)
