"""cordbot as a contender: the real store, engine, runner and agent, with the root's plan already made."""

import asyncio
import tempfile
from contextlib import asynccontextmanager

from bench.model_process import TEXT
from bench.shapes import CONCURRENCY
from cordbot.clock import Clock
from cordbot.engine.starting import NewRun, start
from cordbot.ops.wiring import open_core
from cordbot.sandbox.model import FakeModel
from cordbot.services.local import LocalWorkspace
from cordbot.settings import Config, Settings
from cordbot.store import runs
from cordbot.store.tables import runs as runs_table
from cordbot.tree import lifecycle, steps, turn
from cordbot.tree.model import Person

OWNER = "bench"
# No limit gets in the way; everything else is as shipped.
UNLIMITED = {
    "cord_max_agents": CONCURRENCY,
    **dict.fromkeys(("cord_max_nodes", "cord_max_turns", "cord_max_runs_per_minute"), 100_000),
    **dict.fromkeys(("cord_run_budget_usd", "cord_daily_budget_usd", "cord_person_daily_budget_usd"), 1e9),
}
AROUND = turn.TurnContext()


def settings_for(folder, model_url):
    return Settings(
        _env_file=None,
        anthropic_api_key=FakeModel.api_key,
        anthropic_base_url=model_url,
        cord_database_url=f"sqlite:///{folder}/cord.db",
        **UNLIMITED,
    )


def planned(calls):
    """Gives a new run's root these tool calls as its first response."""

    def plan(command):
        requested = [turn.Requested.parse(str(n), name, fields) for n, (name, fields) in enumerate(calls)]
        lifecycle.start(command.tree, command.tree.root)
        turn.apply(command.tree, command.tree.root, "", requested, AROUND)

    return plan


def calls_for(shape):
    spawns = [
        ("spawn", {"goal": goal, "prompt": "", "blocked_by": [f"#{each + 1}" for each in needs]})
        for goal, needs in shape.nodes
    ]
    return [*spawns, ("wait_for", {"result_from": f"#{len(spawns)}"})]


@asynccontextmanager
async def cord(model_url, calls_model=True, folder=None):
    """Yields a function that runs a shape to its end."""
    with tempfile.TemporaryDirectory() as temporary:
        async with open_core(settings_for(folder or temporary, model_url), Config(), Clock()) as core:
            engine = core.engine

            async def without_model(job):
                """The two transactions of a real step, with nothing between them."""
                await engine.change(job.run, steps.claim, job)
                await engine.change(job.run, lambda tree: turn.apply(tree, tree[job.node], TEXT, (), AROUND))

            async with (
                core.working(OWNER, LocalWorkspace())
                if calls_model
                else core.runner.working(OWNER, without_model)
            ):
                yield lambda shape: _run(engine, shape)


async def _run(engine, shape):
    new, plan = NewRun("Benchmark", OWNER, Person("bench", "bench")), planned(calls_for(shape))
    unfinished, done = {}, asyncio.Event()

    def begin(command):
        plan(command)
        unfinished[command.tree.run.id] = command.tree

    def committed(run_id):
        # Polling the database instead would cost more than a node does.
        if run_id in unfinished and unfinished[run_id].finished:
            del unfinished[run_id]
            if not unfinished:
                done.set()

    with engine.database.listening("runs", committed):
        ids = await asyncio.gather(*(start(engine, new, begin) for _ in range(shape.runs)))
        while unfinished:
            await done.wait()
            done.clear()
    await engine.database.write(lambda _: None)  # Whatever was still being committed is now on disk.
    ended = await engine.database.read(lambda db: runs.newest(db, runs_table.c.id.in_(ids)))
    assert {run.status for run in ended} == {"complete"}
    return ids
