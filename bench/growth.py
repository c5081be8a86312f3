"""What size costs: many open questions, wide trees, long conversations and old runs."""

import asyncio
import gc
import sqlite3
import statistics
import tempfile
import time
import tracemalloc
from contextlib import closing
from pathlib import Path

import psutil

from bench import shapes
from bench.model_process import model_process
from bench.table import show
from bench.with_cord import cord, planned, settings_for
from bench.workspace import cordbot, milliseconds, workspace
from cordbot.clock import Clock
from cordbot.engine.starting import NewRun, start
from cordbot.interfaces.slack.dependencies import OWNER
from cordbot.ops.wiring import open_core
from cordbot.settings import Config
from cordbot.tree.model import Person, Place

OPEN_RUNS, QUESTIONS_EACH, OLD_RUNS = 1_000, 10, 100_000
IDLE_SECONDS = 20


async def open_questions():
    measured = []
    for runs in (0, OPEN_RUNS):
        async with workspace() as (team, folder):
            await _leave_questions_open(team, folder, runs)
            starts = []
            for _ in range(3):
                async with team.serving(cordbot, folder) as app:
                    starts.append(app.start_seconds)
            async with team.serving(cordbot, folder) as app:
                process = psutil.Process(app.pid)
                await asyncio.sleep(5)
                process.cpu_percent()
                await asyncio.sleep(IDLE_SECONDS)
                idle, memory = process.cpu_percent(), process.memory_info().rss / 2**20
                clicks = []
                for question in await team.questions(each=4):
                    await asyncio.sleep(0.2)
                    clicks.append(await milliseconds(team.slack.click(team.person, question, "Yes")))
            measured.append((memory, idle, statistics.median(starts), statistics.median(clicks)))
    names = "memory, MB", "idle CPU, %", "start-up, s", "a click, ms"
    rows = [
        (name, empty, full, full / empty if empty else "n/a")
        for name, empty, full in zip(names, *measured, strict=True)
    ]
    show("10,000 open questions", ("measure", "empty", "10,000 open", "ratio (≤ 1.25)"), rows)


async def _leave_questions_open(team, folder, runs):
    """As if they had been asked and delivered before this start."""
    plan = planned([*[("ask", {"question": "Go?", "kind": "text"})] * QUESTIONS_EACH, ("wait_for", {})])
    person = Person(team.person.id, "requester")
    async with open_core(settings_for(folder, team.model.url), Config(), Clock()) as core:
        places = (Place(team.channels[0].id, f"{n + 1}.000001") for n in range(runs))
        await asyncio.gather(
            *(start(core.engine, NewRun("Old", OWNER, person, place=at), plan) for at in places)
        )
    _execute(folder, "UPDATE outbox SET sent_revision = revision, message_ts = id || '.000002'")


async def tenfold():
    def talk(turns):
        return shapes.Shape("", ((f"talk {turns}", ()),))

    def bytes_sent(turns):
        """In units of one turn's text. The system prompt and the tools are about nine of them."""
        return sum(9 + turn for turn in range(turns + 1))

    async with model_process() as model:
        pairs = {
            "a node of a fan-out: 200, then 2,000": [
                await _cost(model, shapes.fan_out(width), per=width) for width in (200, 2000)
            ],
            "a byte sent in a conversation: 20 turns, then 200": [
                await _cost(model, talk(turns), per=bytes_sent(turns)) for turns in (20, 200)
            ],
            "a node of a chain: beside 10,000 old runs, then 100,000": [
                await _cost(model, shapes.chain(200), per=200, old_runs=old)
                for old in (OLD_RUNS // 10, OLD_RUNS)
            ],
        }
    rows = [(name, large[0] / small[0], large[1] / small[1]) for name, (small, large) in pairs.items()]
    show("Ten times the size", ("cost of", "time ratio (≤ 1.3)", "memory ratio (≤ 1.3)"), rows)


async def _cost(model, shape, per, old_runs=0):
    """The median time and the peak of Python's allocations."""
    with tempfile.TemporaryDirectory() as folder:
        async with cord(model.url, folder=folder) as run:
            await run(shapes.chain(5))
            copy_the_first_run(folder, old_runs)
            times = []
            for _ in range(3):
                gc.collect()
                began = time.perf_counter()
                await run(shape)
                times.append(time.perf_counter() - began)
            tracemalloc.start()
            await run(shape)
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
    return statistics.median(times) / per, peak / per


def copy_the_first_run(folder, copies):
    _execute(
        folder,
        f"""
        CREATE TEMP TABLE copies AS
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {copies})
            SELECT lower(hex(randomblob(6))) AS copy FROM n WHERE i <= {copies};
        CREATE TEMP TABLE more_runs AS SELECT copy, runs.* FROM runs, copies;
        CREATE TEMP TABLE more_nodes AS SELECT copy, nodes.* FROM nodes, copies WHERE id < 2;
        UPDATE more_runs SET id = copy, created_at = created_at - 86400, updated_at = updated_at - 86400;
        UPDATE more_nodes SET run_id = copy;
        ALTER TABLE more_runs DROP copy; INSERT INTO runs SELECT * FROM more_runs;
        ALTER TABLE more_nodes DROP copy; INSERT INTO nodes SELECT * FROM more_nodes;
        PRAGMA wal_checkpoint(TRUNCATE);
        """,
    )


def _execute(folder, script):
    with closing(sqlite3.connect(Path(folder) / "cord.db")) as database:
        database.executescript(script)
