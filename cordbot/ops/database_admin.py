"""Reads, backs up, restores and moves the configured database. None of it needs Slack or a model's key.

Only deleting and forgetting need the engine. They import it late, so that the commands that read stay quick.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cordbot.clock import Clock
from cordbot.services.api_tokens import ApiTokens
from cordbot.services.operator_reads import Archive
from cordbot.settings import Settings, load_settings
from cordbot.store import backups
from cordbot.store.opening import SQLITE, opened

if TYPE_CHECKING:
    from cordbot.services.personal_data import Erased, PersonalData


@asynccontextmanager
async def open_archive() -> AsyncIterator[Archive]:
    async with opened(_database_url()) as database:
        yield Archive(database)


@asynccontextmanager
async def open_tokens() -> AsyncIterator[ApiTokens]:
    async with opened(_database_url()) as database:
        yield ApiTokens(database)


async def check_database(settings: Settings) -> str:
    url = settings.cord_database_url.get_secret_value()
    async with opened(url) as database:
        await database.write(lambda _: None)
    return f"{'Postgres' if database.shared else url.removeprefix(SQLITE)} can be read and written."


async def back_up(file: Path) -> None:
    await backups.back_up(_database_url(), file)


async def restore(file: Path) -> Path | None:
    """Returns the file that holds the replaced data, if there was any."""
    return await backups.restore(_database_url(), file)


async def move_to_postgres(target_url: str) -> None:
    await backups.move_to_postgres(_database_url(), target_url)


async def delete_run(run_id: str) -> list[str]:
    """Returns the ids of the later runs that lose what they were given of it."""
    from cordbot.ops.wiring import open_engine
    from cordbot.services import deletion

    async with open_engine(load_settings(), Clock(), shared=True) as (engine, _):
        return await deletion.delete_run(engine, run_id)


async def find_person(person: str, other_names: Sequence[str] = ()) -> "PersonalData":
    from cordbot.services import personal_data

    async with opened(_database_url()) as database:
        return await personal_data.find(database, person.strip(), other_names)


async def forget_person(data: "PersonalData") -> "Erased":
    from cordbot.ops.wiring import open_engine
    from cordbot.services import personal_data

    async with open_engine(load_settings(), Clock(), shared=True) as (engine, _):
        return await personal_data.forget(engine, data)


def _database_url() -> str:
    return load_settings().cord_database_url.get_secret_value()
