"""Several workers on one Postgres."""

import asyncio
from pathlib import Path

import pytest

from cordbot.engine.starting import NewRun, start, start_within
from cordbot.sandbox.model import Reply
from cordbot.sandbox.script import Latch, Script, goal_of, spawn, wait_for
from cordbot.tree import controls
from tests.databases import sql
from tests.protocol.team import OWNER, REQUESTER, Team
from tests.store.counter import eventually
from tests.store.worker import onlooker, worker

pytestmark = pytest.mark.stores("postgres")


async def server(*arguments):
    script = Path(__file__).parents[2] / ".ci/postgres"
    process = await asyncio.create_subprocess_exec(script, *arguments, stdout=asyncio.subprocess.PIPE)
    out, _ = await process.communicate()
    assert process.returncode == 0
    return out.decode().strip()


def fan_out(width):
    return (*(spawn(f"Part {n}") for n in range(width)), wait_for())


async def test_a_dead_workers_job_is_taken_over_and_a_live_workers_is_not(team, model, clock, database_url):
    slow, orphaned = Latch(), Latch()
    await team.boot(max_agents=1)
    lasting = await team.run({"Slow": slow, "Orphan": orphaned}, "Slow")
    await slow.entered.wait()
    async with worker(model, database_url) as doomed:
        run = await team.run(goal="Orphan")
        await orphaned.entered.wait()
        doomed.kill()
    async with Team(model, clock, database_url) as heir:
        await heir.boot()
        await eventually(lambda: len(team.requests("Orphan")) == 2, seconds=15)
        orphaned.release()
        assert (await run.finished()).root.status == "complete"
        assert len(team.requests("Slow")) == 1
        slow.release()
        await lasting.finished()


async def test_stop_cancels_a_call_in_another_process_and_shutdown_hands_jobs_back(
    model, clock, database_url
):
    async with onlooker(model, clock, database_url) as team, worker(model, database_url) as process:
        stopped = await team.run({"Root": Reply("A long answer.", delay=60), "Kept": (kept := Latch())})
        await eventually(lambda: model.open_streams == 1)
        await stopped.do(controls.stop, REQUESTER)
        await eventually(lambda: model.open_streams == 0)

        run = await team.run(goal="Kept")
        await kept.entered.wait()
        process.terminate()
        assert await process.wait() == 0
        assert [row[0] for row in await sql(database_url, "SELECT status::text FROM pgqueuer")] == ["queued"]
        kept.release()
        await team.boot()
        assert (await run.finished()).root.status == "complete"


async def test_runs_outlive_a_crash_of_postgres_and_repeat_no_call(store, postgres_template, model, clock):
    url, parts = await server("start"), Latch()
    try:
        async with worker(model, url, max_agents=4), Team(model, clock, url) as team:
            await team.boot(max_agents=4)
            runs = [await team.run({"Root": fan_out(4), "Part": parts}) for _ in range(3)]
            await eventually(lambda: sum(goal_of(each) != "Root" for each in model.requests) == 8)
            parts.release()
            await server("restart", url)
            for run in runs:
                assert [node.status for node in (await run.finished()).nodes.values()] == ["complete"] * 5
            assert len(model.requests) == 3 * 6
    finally:
        await server("stop", url)


async def test_a_small_run_overtakes_a_wide_one(team):
    parts = Latch()
    await team.boot(max_agents=2, run_budget_usd=100)
    await team.run({"Root": fan_out(199), "Part": parts})
    await eventually(lambda: len(team.model.requests) == 3)
    small = await team.run(goal="Small")
    parts.release()
    await small.finished()
    assert [goal_of(request) for request in team.model.requests].index("Small") <= 6


async def test_a_worker_leaves_other_owners_jobs_alone(team):
    await team.boot()
    await start(team.engine, NewRun("Foreign", f"not {OWNER}", REQUESTER))
    await (await team.run({})).finished()
    assert [goal_of(request) for request in team.model.requests] == ["Root"]


async def test_a_job_goes_with_the_command_that_is_rolled_back(model, clock, database_url):
    async with onlooker(model, clock, database_url) as team:
        with pytest.raises(ZeroDivisionError):
            new = NewRun("Root", OWNER, REQUESTER)
            await team.engine.database.write(lambda t: (start_within(team.engine, t, new), 1 / 0))
    assert await sql(database_url, "SELECT * FROM pgqueuer") == []


async def test_two_processes_lose_no_change_to_one_run(model, clock, database_url):
    async with onlooker(model, clock, database_url) as one, onlooker(model, clock, database_url) as two:
        run = await one.run({})
        await asyncio.gather(
            *(each.engine.change(run.id, controls.note, REQUESTER, "Hello") for each in [one, two] * 16)
        )
        assert len((await run.tree()).root.news) == 32


async def test_the_daily_budget_holds_across_processes(team, model, database_url):
    """With every call held in flight, what is reserved is all that the two workers let through."""
    settings = {"daily_budget_usd": 1, "run_budget_usd": 0.5, "max_agents": 8, "max_runs_per_minute": 16}
    model.script = Script(default=Latch())
    await team.boot(**settings)
    async with worker(model, database_url, **settings):
        runs = await asyncio.gather(*(team.run() for _ in range(16)))
        for run in runs:
            await run.until(lambda tree: tree.run.reserved or tree.root.wake_at)
        reserved = [(await run.tree()).run.reserved for run in runs]
    assert 1 - 0.05 - max(reserved) < sum(reserved) <= 1
    assert 0 in reserved


async def test_two_processes_cannot_both_reserve_the_last_of_the_daily_budget(model, clock, database_url):
    def reserve_the_rest(team, run):
        def work(command):
            room = team.engine.cap_room(command).now
            command.connection.exec_driver_sql("SELECT pg_sleep(0.2)")  # Time for the other to look too.
            command.tree.change_run(reserved=room)
            return room

        return team.engine.command(run.id, work)

    async with onlooker(model, clock, database_url) as one, onlooker(model, clock, database_url) as two:
        rooms = await asyncio.gather(*[reserve_the_rest(team, await team.run()) for team in (one, two)])
        assert min(rooms) == 0 < max(rooms) <= one.engine.policy.person_daily_budget
