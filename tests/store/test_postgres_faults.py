import asyncio
import sys
import traceback
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import pytest

from cordbot.errors import StoreError
from cordbot.store import postgres_connections
from cordbot.store.database import ANYTHING
from cordbot.store.opening import open_database, opened
from cordbot.store.postgres_connections import lock_key
from cordbot.tasks import in_background
from tests.databases import SERVER, sql
from tests.store.counter import eventually, increment, value

pytestmark = pytest.mark.stores("postgres")
CUT = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'cordbot'"""


@asynccontextmanager
async def relay(url, cuts):
    """Yields a URL that leads to the same server. Each of `cuts` breaks one COMMIT, "before" or "after"."""
    server = urlsplit(url)

    async def serve(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(server.hostname, server.port)

        async def answers():
            while data := await from_server.read(65536):
                to_client.write(data)
            to_client.close()

        async with in_background(answers()):
            with suppress(ConnectionError):
                while (data := await from_client.read(65536)) and not (cuts and b"COMMIT;" in data):
                    to_server.write(data)
        if data and cuts.pop(0) == "after":
            to_server.write(data)
        to_client.close()
        to_server.close()

    async with await asyncio.start_server(serve, "127.0.0.1") as listener:
        yield url.replace(f":{server.port}/", f":{listener.sockets[0].getsockname()[1]}/")


@pytest.mark.parametrize(("cut", "fates"), [("after", ["kept"]), ("before", ["undone", "kept"])])
async def test_a_command_whose_commit_gets_no_answer_counts_once(database_url, cut, fates):
    cuts, seen = [], []

    def work(transaction):
        transaction.on_commit.append(lambda: seen.append("kept"))
        transaction.on_rollback.append(lambda: seen.append("undone"))
        return increment(transaction)

    async with relay(database_url, cuts) as url, opened(url) as database:
        await database.write(increment)
        cuts.append(cut)
        assert await database.write(work) == 2
        assert (await database.read(value), seen, cuts) == (2, fates, [])


async def test_after_lost_connections_commands_go_on_and_every_listener_wakes(database, database_url):
    heard = []
    await database.write(increment)
    with database.listening("timers", heard.append), database.listening("outbox", heard.append):
        await sql(database_url, CUT)
        assert await database.write(increment) == 2
        await eventually(lambda: heard == [ANYTHING, ANYTHING])


async def test_a_deadlock_is_retried(database, other):
    attempts = []

    def crossing(each, first, second):
        def work(transaction):
            attempts.append(first)
            each.lock(transaction, first)
            while len(attempts) < 2:
                transaction.connection.exec_driver_sql("SELECT")
            transaction.connection.exec_driver_sql("SELECT pg_sleep(0.1)")
            each.lock(transaction, second)
            return increment(transaction)

        return each.write(work)

    assert sorted(await asyncio.gather(crossing(database, "a", "b"), crossing(other, "b", "a"))) == [1, 2]
    assert len(attempts) == 3


async def test_one_process_leads_and_stops_when_it_loses_its_lock(database, other, database_url):
    log = []

    async def work():
        log.append("began")
        try:
            await asyncio.Future()
        finally:
            log.append("ended")

    async with in_background(database.lead("delivery", work)):
        await eventually(lambda: log)
        await sql(database_url, CUT)
        await eventually(lambda: log == ["began", "ended", "began"])
        following = asyncio.create_task(other.lead("delivery", work))
        await asyncio.wait([following], timeout=0.3)
        assert len(log) == 3
    await eventually(lambda: log[3:] == ["ended", "began"])
    following.cancel()
    await asyncio.wait([following])


async def test_a_name_taken_during_an_outage_interrupts_its_holder(database, database_url, monkeypatch):
    monkeypatch.setattr(postgres_connections, "RETAKE_SECONDS", 0)
    rival = await database.server.connect()
    cut_then_take = f"{CUT} AND pid <> pg_backend_pid(); SELECT pg_advisory_lock({lock_key('hold:run')})"
    with pytest.raises(StoreError, match="Taken"):
        async with database.exclusively("run", "Taken."):
            await asyncio.shield(rival.execute(cut_then_take))
            await asyncio.Future()
    await rival.close()


async def test_the_short_scheme_and_libpq_options_are_understood(database_url):
    url = database_url.replace("postgresql:", "postgres:") + "?sslmode=disable&connect_timeout=3"
    async with opened(url) as database:
        assert await database.read(value) == 0


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("postgresql://cord:hunter2@{place}", "password authentication failed"),
        ("postgresql://cord:hunter2@hunter2@{place}", "write @ as %40"),
        ("postgresql://cord:1/hunter2@{place}", "write @ as %40"),
        ("postgresql://cord:hunter2#x@{place}", "write @ as %40"),
        ("postgresql://cord:hunter2@{place}?sslmode=sometimes", "sslmode"),
        ("{url}?sslmode=require", "rejected SSL"),
        ("{url}?colour=red", "colour"),
        ("{url}_missing", "does not exist"),
        ("mysql://cord:hunter2@{place}", "must look like"),
    ],
)
async def test_a_bad_url_is_explained_without_its_password(store, postgres_template, form, cause):
    with pytest.raises(StoreError, match=cause) as raised:
        await open_database(form.format(url=SERVER, place=SERVER.rpartition("@")[2]))
    shown = "".join(traceback.format_exception(raised.value))
    assert "hunter2" not in shown
    assert (urlsplit(SERVER).password or "hunter2") not in shown


async def test_the_missing_extra_is_named(database_url, monkeypatch):
    monkeypatch.setitem(sys.modules, "pgqueuer", None)
    with pytest.raises(StoreError, match=r"cordbot\[postgres\]"):
        await open_database(database_url)
