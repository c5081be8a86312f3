"""`cordbot backup`, `restore`, `migrate`, `delete` and `spend`, and retention."""

# ruff: noqa: ASYNC240

import asyncio
import json
import signal
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import insert, select

from cordbot.records import File
from cordbot.sandbox.script import Latch, ask, spawn, wait_for
from cordbot.services.deletion import retention
from cordbot.store import runs as stored
from cordbot.store.backups import all_tables
from cordbot.store.opening import opened
from cordbot.store.tables import spend
from cordbot.tree.budget import DAY
from cordbot.tree.model import Place
from tests.processes import cordbot as as_process
from tests.processes import started
from tests.store.counter import increment, value


@pytest.fixture
async def busy(team):
    """A run with a file, an open question and a call in flight."""
    part = Latch()
    script = {"Root": (ask("Which?", "A", "B"), spawn("Part"), wait_for()), "Part": part}
    attached = File("é.bin", "application/octet-stream", bytes(range(256)))
    run = await team.run(script, place=Place("C1", "1.0"), files=(attached,))
    await part.entered.wait()
    run.part = part
    return run


async def finish(run):
    run.part.release()
    await run.team.boot()
    await run.answer("Which?", "A")
    assert {node.status for node in (await run.finished()).nodes.values()} == {"complete"}


async def everything(url):
    def rows(connection):
        return {table.name: sorted(connection.execute(select(table)), key=repr) for table in all_tables()}

    async with opened(url) as database:
        return await database.read(rows)


async def test_a_backup_made_while_running_restores_and_goes_on(busy, team, cordbot, database_url):
    await cordbot("backup", "saved.db")
    assert stat.S_IMODE(Path("saved.db").stat().st_mode) == 0o600
    before = await everything(database_url)
    await (await team.run(goal="Later")).finished()
    refused = await as_process("restore", "saved.db", env={"CORD_DATABASE_URL": database_url})
    assert (refused.status, "Cord is running" in refused.err) == (2, True)

    await team.stack.aclose()
    replaced = await everything(database_url)
    kept = (await cordbot("restore", "saved.db")).partition(" is in ")[2].strip().removesuffix(".")
    assert await everything(database_url) == before != replaced
    assert await everything(f"sqlite:///{kept}") == replaced
    await finish(busy)


async def test_a_backup_overwrites_nothing_and_names_a_missing_folder(database, cordbot):
    Path("saved.db").write_text("Precious")
    assert "already exists" in await cordbot("backup", "saved.db", status=2)
    assert Path("saved.db").read_text() == "Precious"
    assert "Cannot write to nowhere/saved.db" in await cordbot("backup", "nowhere/saved.db", status=2)


async def test_only_a_sound_backup_is_restored(cordbot, database_url):
    async with opened(database_url) as database:
        await database.write(increment)
    await cordbot("backup", "newer.db")
    Path("cut.db").write_bytes(Path("newer.db").read_bytes()[:20_000])
    Path("notes.db").write_text("Notes. " * 100)
    Path("empty.db").touch()
    with closing(sqlite3.connect("newer.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    causes = {
        "cut": "malformed",
        "notes": "not a database",
        "empty": "does not hold",
        "newer": "newer cordbot",
    }
    for name, cause in causes.items():
        assert cause in await cordbot("restore", f"{name}.db", status=2)
    async with opened(database_url) as database:
        assert await database.read(value) == 1


@pytest.mark.stores("sqlite")
async def test_a_damaged_database_is_replaced_and_kept(cordbot, database_url, tmp_path):
    assert "There is no database" in await cordbot("backup", "saved.db", status=2)
    async with opened(database_url) as database:
        await database.write(increment)
    await cordbot("backup", "saved.db")
    database.path.write_text("Damage. " * 100)
    await cordbot("restore", "saved.db")
    assert [file.read_text() for file in tmp_path.glob("cord.db.replaced-*")] == ["Damage. " * 100]
    assert stat.S_IMODE(database.path.stat().st_mode) == 0o600
    async with opened(database_url) as database:
        assert await database.read(value) == 1


@pytest.mark.stores("sqlite")
async def test_moving_to_postgres_keeps_open_questions_and_jobs(
    postgres_url, busy, team, cordbot, database_url
):
    assert "Cord is running" in await cordbot("migrate", "--to", postgres_url, status=2)
    await team.stack.aclose()
    assert "--to must look like" in await cordbot("migrate", "--to", "sqlite:///other.db", status=2)
    await cordbot("migrate", "--to", postgres_url)
    assert await everything(postgres_url) == await everything(database_url)
    assert "already holds" in await cordbot("migrate", "--to", postgres_url, status=2)
    team.settings["cord_database_url"] = postgres_url
    await finish(busy)


@pytest.mark.stores("sqlite")
async def test_ctrl_c_during_a_move_leaves_postgres_empty(postgres_url, busy, team, database_url):
    asyncpg = pytest.importorskip("asyncpg")
    await team.stack.aclose()
    holder = await asyncpg.connect(postgres_url)
    await holder.execute("BEGIN; LOCK TABLE nodes IN SHARE MODE")
    async with started("migrate", "--to", postgres_url, env={"CORD_DATABASE_URL": database_url}) as process:
        waiters = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'nodes'::regclass"
        while not await holder.fetchval(waiters):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        process.send_signal(signal.SIGINT)
        await holder.close()
        assert (await process.communicate(), process.returncode) == ((b"", b""), 130)
    assert not any((await everything(postgres_url)).values())


async def test_deleting_an_open_run_leaves_only_what_it_spent(busy, team, cordbot, database_url):
    other = await team.run(goal="Other")
    await other.finished()
    await cordbot("delete", busy.id)
    left = await everything(database_url)
    assert busy.id not in repr(left)
    assert other.id in repr(left["messages"])
    assert "C1" in repr(left["spend"])
    assert "There is no run" in await cordbot("delete", busy.id, status=2)


async def test_spend_is_summed_by_person_and_channel(database, cordbot, clock):
    today = int(clock.now() // DAY)
    rows = [
        (today, "U1", "C1", 1.5),
        (today - 6, "U2", "C1", 2),
        (today, "U1", "", 1),
        (today - 7, "U1", "C2", 9),
    ]
    await database.write(lambda transaction: transaction.connection.execute(insert(spend).values(rows)))
    report = json.loads(await cordbot("spend", "--days", "7", "--json"))
    assert report["total"] == 4.5
    assert report["people"] == [{"person": "U1", "cost": 2.5}, {"person": "U2", "cost": 2}]
    assert report["channels"] == [{"channel": "C1", "cost": 3.5}, {"channel": None, "cost": 1}]
    assert "$11.50  U1" in await cordbot("spend")


async def test_retention_deletes_only_runs_that_ended_long_ago(busy, team, clock):
    async def left_after(days):
        await sweep(clock.now() + days * DAY)
        return {run.title for run in await team.engine.database.read(stored.newest)}

    sweep = retention(team.engine, 30)
    await (await team.run(goal="Ended")).finished()
    assert await left_after(29) == {"Root", "Ended"}
    assert await left_after(31) == {"Root"}
