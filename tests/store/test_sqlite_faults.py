import sqlite3
import stat
from contextlib import closing

import pytest
from sqlalchemy import insert

from cordbot.errors import StoreError
from cordbot.store import sqlite
from cordbot.store.opening import open_database, opened
from cordbot.store.tables import prefixes
from tests.store.counter import increment, value

pytestmark = pytest.mark.stores("sqlite")


async def test_a_full_disk_is_named_and_loses_nothing(database):
    def limit(pages):
        return database.write(lambda t: t.connection.exec_driver_sql(f"PRAGMA max_page_count={pages}").all())

    def add_much(transaction):
        increment(transaction)
        transaction.connection.execute(insert(prefixes), {"hash": "h", "body": "x" * 1_000_000})

    await database.write(increment)
    await limit(1)  # SQLite now answers as it does on a full disk.
    with pytest.raises(StoreError, match="disk has room"):
        await database.write(add_much)
    assert await database.read(value) == 1
    await limit(100_000)
    await database.write(add_much)
    assert await database.read(value) == 2


async def test_a_locked_file_is_named_and_can_still_be_read(database_url, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_WAIT_SECONDS", 0)
    async with opened(database_url) as database:
        with closing(sqlite3.connect(database.path)) as another_program:
            another_program.execute("BEGIN IMMEDIATE")
            with pytest.raises(StoreError, match="has it locked"):
                await database.write(increment)
            assert await database.read(value) == 0
        assert await database.write(increment) == 1


async def test_a_file_that_is_no_database_is_refused_and_left_alone(database_url, tmp_path):
    (file := tmp_path / "cord.db").write_text("Notes. " * 100)
    with pytest.raises(StoreError, match=r"not a database.*cordbot restore"):
        await open_database(database_url)
    assert file.read_text() == "Notes. " * 100


async def test_a_folder_is_refused(database_url, tmp_path):
    (tmp_path / "cord.db").mkdir()
    with pytest.raises(StoreError, match="is a folder"):
        await open_database(database_url)


async def test_only_its_owner_can_read_the_database(database, tmp_path):
    await database.write(increment)
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.glob("cord.db*")}
    assert modes == {"cord.db": 0o600, "cord.db-wal": 0o600, "cord.db-shm": 0o600}
