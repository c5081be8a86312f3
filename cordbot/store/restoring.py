"""Replacing a database with a backup. What it held is kept in a file."""

# ruff: noqa: ASYNC240 - a one-off command, with nothing else on the event loop.

import asyncio
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from cordbot.store import copying, sqlite, sqlite_faults
from cordbot.store.backups import dump_postgres
from cordbot.store.database import SQLITE, StoreError, Transaction
from cordbot.store.maintenance import bring_up_to_date, clone, connected, postgres_alone, staged_beside


async def restore(url: str, file: Path) -> Path | None:
    """Returns the file in which the data that was replaced is kept."""
    suffix = f".replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    if url.startswith(SQLITE):
        return await _onto_sqlite(sqlite.path_of(url.removeprefix(SQLITE)), file, suffix)
    return await _onto_postgres(url, file, suffix)


async def _onto_sqlite(path: Path, file: Path, suffix: str) -> Path | None:
    sqlite.make_folder(path)
    kept = Path(f"{path}{suffix}") if path.exists() else None
    with staged_beside(path) as staged:
        await _clone_checked(file, staged)
        if kept:
            _check_unused(path)
        # A log left beside the new file would be replayed into it.
        for part in ("", "-wal", "-shm"):
            if Path(f"{path}{part}").exists():
                Path(f"{path}{part}").rename(f"{path}{suffix}{part}")
        staged.rename(path)
    return kept


async def _onto_postgres(url: str, file: Path, suffix: str) -> Path | None:
    command = asyncio.current_task()

    def replace(transaction: Transaction) -> None:
        copying.clear(transaction.connection)
        database.with_queue(transaction, lambda queue: queue.clear_queue())
        with connected(staged) as source:
            copying.copy(source, transaction.connection, command)

    with staged_beside(Path(tempfile.gettempdir(), file.name)) as staged:
        await _clone_checked(file, staged)
        async with postgres_alone(url) as database:
            kept = None if await database.read(copying.is_empty) else Path(file.name + suffix).resolve()
            if kept:
                await dump_postgres(database, kept)
            await database.write(replace)
    return kept


def _check_unused(path: Path) -> None:
    """A damaged file passes, since that is what a restore is for."""
    try:
        with connected(path, alone=True):
            pass
    except StoreError as error:
        if sqlite_faults.error_code(error.__cause__ or error) not in sqlite_faults.DAMAGED:
            raise


async def _clone_checked(backup: Path, target: Path) -> None:
    clone(backup, target)
    with connected(target) as connection:
        bring_up_to_date(connection, backup)
    await asyncio.sleep(0)  # A Ctrl-C made meanwhile takes effect here, before anything is replaced.
