"""Files are stored once, whole or not at all, and their bytes go when their last run does."""

import asyncio
import json
import random
from contextlib import nullcontext

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import func, select, text
from sqlalchemy.ext.asyncio import create_async_engine

from cordbot.clock import Clock
from cordbot.engine.caps import Policy
from cordbot.engine.embedded_runner import EmbeddedRunner
from cordbot.engine.engine import Engine
from cordbot.engine.starting import NewRun, start
from cordbot.errors import Refused
from cordbot.records import File
from cordbot.services.deletion import delete_run, retention
from cordbot.store import files, migrations, tables
from cordbot.store.opening import opened
from cordbot.tree.model import Limits, Person
from tests.databases import NO_SERVER, SERVER, postgres_database

LARGE = File("large.bin", "application/octet-stream", random.Random(1).randbytes(2 * files.CHUNK_BYTES + 7))


@pytest.fixture
def engine(database):
    return Engine(database, EmbeddedRunner(database), Clock(), Policy(Limits(), 1, 1, 1, 100))


def request(*attached, goal="Read"):
    return NewRun(goal, "nobody", Person("U1", "Asker"), files=attached)


def stored_bytes(database):
    total = select(func.coalesce(func.sum(func.length(tables.chunks.c.data)), 0))
    return database.read(lambda connection: connection.scalar(total))


def load(database, run_id, file):
    return database.read(lambda connection: files.load(connection, run_id, file.name))


@pytest.mark.parametrize("size", [0, 1, files.CHUNK_BYTES, files.CHUNK_BYTES + 1])
async def test_a_file_of_any_size_comes_back_whole(engine, size):
    file = File("a.bin", "text/plain", LARGE.data[:size])
    async with files.staged(engine.database, [file]):
        run_id = await start(engine, request(file))
    assert await load(engine.database, run_id, file) == file


async def test_a_shared_file_is_stored_once_and_goes_with_its_last_run(engine):
    database = engine.database
    first, second = [await start(engine, request(LARGE)) for _ in range(2)]
    assert await stored_bytes(database) == len(LARGE.data)
    await delete_run(engine, first)
    assert await load(database, second, LARGE) == LARGE
    await delete_run(engine, second)
    assert await stored_bytes(database) == 0


async def test_a_refused_request_leaves_none_of_its_bytes(engine):
    database = engine.database
    with pytest.raises(Refused):
        async with files.staged(database, [LARGE]):
            await files.sweep(database)
            assert await stored_bytes(database) == len(LARGE.data)
            await start(engine, request(LARGE, goal=" "))
    assert await stored_bytes(database) == 0


async def test_chunks_that_a_crash_left_behind_are_swept(engine):
    database, left = engine.database, tables.chunks.insert().values(digest="d", position=0, data=b"half")
    await database.write(lambda transaction: transaction.connection.execute(left))
    await retention(engine, None)(engine.clock.now())
    assert await stored_bytes(database) == 0


async def test_a_file_that_lost_a_staged_chunk_is_still_added_whole(engine):
    database, second = engine.database, tables.chunks.delete().where(tables.chunks.c.position == 1)
    async with files.staged(database, [LARGE]):
        await database.write(lambda transaction: transaction.connection.execute(second))
        run_id = await start(engine, request(LARGE))
    assert await load(database, run_id, LARGE) == LARGE


async def test_another_process_that_sweeps_never_takes_part_of_a_runs_file(engine, other):
    database = engine.database
    for _ in range(5):
        earlier = await start(engine, request(LARGE))
        forget = tables.files.delete().where(tables.files.c.run_id == earlier)
        await database.write(lambda transaction, forget=forget: transaction.connection.execute(forget))
        _, run_id = await asyncio.gather(files.sweep(other), start(engine, request(LARGE)))
        assert await load(database, run_id, LARGE) == LARGE
        await delete_run(engine, run_id)


async def test_files_of_the_first_format_open_whole(store, tmp_path):
    if store == "postgres" and not SERVER:
        pytest.skip(NO_SERVER)
    old = [LARGE, File("copy.bin", "text/plain", LARGE.data), File("empty.txt", "text/plain", b"")]

    def write_first_format(connection):
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", migrations.__path__[0])
        command.upgrade(config, "0001")
        run = "'r', 'o', NULL, 'U1', NULL, NULL, 't', 'complete', true, 0, 0, 1, 0, 0, :state"
        state = json.dumps({"requester": {"id": "U1", "name": "Asker"}})
        connection.execute(text(f"INSERT INTO runs VALUES ({run})"), {"state": state})
        connection.execute(
            text("INSERT INTO files VALUES ('r', :name, :media_type, :data)"), [*map(vars, old)]
        )

    url = f"sqlite:///{tmp_path / 'old.db'}"
    with postgres_database() if store == "postgres" else nullcontext(url) as url:
        engine = create_async_engine(
            url.replace("sqlite:", "sqlite+aiosqlite:").replace("ql:", "ql+asyncpg:")
        )
        async with engine.begin() as connection:
            await connection.run_sync(write_first_format)
        await engine.dispose()
        async with opened(url) as database:
            assert [await load(database, "r", file) for file in old] == old
            assert await stored_bytes(database) == len(LARGE.data)
