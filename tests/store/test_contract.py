"""What every `Database` promises."""

import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import insert, select, text
from sqlalchemy.exc import DBAPIError

from cordbot.errors import StoreError
from cordbot.store.backups import all_tables
from cordbot.store.opening import open_database, opened
from cordbot.store.tables import metadata, prefixes
from tests.databases import postgres_database
from tests.store.counter import eventually, increment, value


async def test_a_commit_is_followed_by_its_effects_and_signals_once(database):
    heard = []

    def work(transaction):
        transaction.signal("runs", "a run")
        transaction.on_commit.append(lambda: heard.append("committed"))
        transaction.on_rollback.append(lambda: heard.append("rolled back"))
        return increment(transaction)

    with database.listening("runs", heard.append):
        assert await database.write(work) == 1
        assert await database.read(value) == 1
    assert heard == ["committed", "a run"]


async def test_a_failed_command_leaves_nothing_and_spares_its_neighbours(database):
    heard = []

    def fail(transaction):
        increment(transaction)
        transaction.signal("runs", "a run")
        transaction.on_rollback.append(lambda: heard.append("rolled back"))
        transaction.connection.execute(text("SELECT no_such_column FROM runs"))

    with database.listening("runs", heard.append):
        first, failed, last = await asyncio.gather(
            *map(database.write, (increment, fail, increment)), return_exceptions=True
        )
    assert (first, last, heard) == (1, 2, ["rolled back"])
    assert isinstance(failed, DBAPIError), "A mistake in a query must not be retried as an outage."


async def test_a_listener_that_fails_does_not_fail_the_command(database):
    with database.listening("runs", lambda _: 1 / 0):
        assert await database.write(lambda t: t.signal("runs") or increment(t)) == 1


async def test_a_write_is_finished_even_if_its_caller_is_cancelled_and_the_database_closed(database_url):
    async with opened(database_url) as database:
        writing = asyncio.create_task(database.write(increment))
        await asyncio.sleep(0)
        writing.cancel()
    with pytest.raises(StoreError, match="shutting down"):
        await database.write(increment)
    async with opened(database_url) as database:
        assert await database.read(value) == 1


async def test_32_concurrent_commands_under_a_lock_lose_no_update(database, other):
    def locked(each):
        return each.write(lambda transaction: each.lock(transaction, "counter") or increment(transaction))

    assert sorted(await asyncio.gather(*map(locked, [database, other] * 16))) == list(range(1, 33))


async def test_a_read_sees_one_moment(database):
    def twice(connection):
        return {value(connection) for _ in range(20)}

    writing = asyncio.gather(*(database.write(increment) for _ in range(40)))
    seen = await asyncio.gather(*(database.read(twice) for _ in range(4)))
    await writing
    assert [len(values) for values in seen] == [1] * 4


async def test_only_one_process_holds_a_name(database, other):
    async with database.exclusively("serve", "Taken."):
        with pytest.raises(StoreError, match="Taken"):
            async with other.exclusively("serve", "Taken."):
                pass
        async with other.exclusively("another name", "Taken."):
            pass
    async with other.exclusively("serve", "Taken."):
        pass


async def test_leading_ends_with_its_work(database, store):
    async def work():
        await database.write(increment)
        raise LookupError

    with pytest.raises(LookupError):
        await database.lead("delivery", work)
    assert await database.read(value) == 1
    assert database.shared == (store == "postgres")


async def test_text_with_a_nul_is_stored(database):
    await database.write(lambda t: t.connection.execute(insert(prefixes), {"hash": "h", "body": "a\0é😀"}))
    assert await database.read(lambda c: c.scalar(select(prefixes.c.body))) in ("a\0é😀", "a\ufffdé😀")


async def test_the_migrations_make_exactly_the_tables(database):
    def ours(name, kind, _):
        return not (name or "").startswith(("pgqueuer", "receipts", "passage_index"))

    def differences(connection):
        return compare_metadata(MigrationContext.configure(connection, opts={"include_name": ours}), metadata)

    assert await database.read(differences) == []


def test_all_that_belongs_to_a_run_goes_with_it():
    for table in all_tables():
        if "run_id" in table.c:
            assert [key.ondelete for key in table.c.run_id.foreign_keys] in (["CASCADE"], ["SET NULL"]), table


async def test_a_database_from_a_newer_version_is_refused_and_left_alone(database, database_url):
    await database.write(
        lambda t: t.connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    )
    with pytest.raises(StoreError, match=r"newer cordbot.*Upgrade"):
        await open_database(database_url)
    assert await database.read(lambda c: c.scalar(text("SELECT version_num FROM alembic_version"))) == "9999"


@pytest.mark.stores("postgres")
async def test_first_starts_at_the_same_time_all_succeed(store, postgres_template):
    async def start(url):
        async with opened(url) as database:
            return await database.read(value)

    with postgres_database() as url:
        assert await asyncio.gather(*map(start, [url] * 4)) == [0] * 4


@pytest.mark.stores("postgres")
async def test_signals_reach_other_processes(database, other):
    heard = []
    with other.listening("outbox", heard.append):
        await database.write(lambda transaction: transaction.signal("outbox", "a channel"))
        await eventually(lambda: heard)
    assert heard == ["a channel"]


async def test_a_command_that_runs_an_iterator_dry_fails_alone(database):
    writes = database.write(lambda _: next(iter(()))), database.write(increment)
    dry, counted = await asyncio.wait_for(asyncio.gather(*writes, return_exceptions=True), 10)
    assert (type(dry), counted) == (RuntimeError, 1)
