"""How long commands wait while large files are saved, loaded and deleted."""

import asyncio
import os
import tempfile
import time

from bench.table import show
from bench.with_cord import settings_for
from cordbot.clock import Clock
from cordbot.engine.starting import NewRun, start
from cordbot.ops.wiring import open_engine
from cordbot.records import MAX_FILE_BYTES, File
from cordbot.services.deletion import delete_run
from cordbot.store import files
from cordbot.tree.model import Person

FILES = 4
GAP_SECONDS = 0.005
PERSON = Person("bench", "bench")


async def behind_files():
    new = [File(f"{n}.bin", "application/octet-stream", os.urandom(MAX_FILE_BYTES)) for n in range(FILES)]
    with tempfile.TemporaryDirectory() as folder:
        async with open_engine(settings_for(folder, None), Clock()) as (engine, _):
            ids, rows = {}, []

            async def save(file):
                async with files.staged(engine.database, [file]):
                    ids[file.name] = await start(engine, NewRun("Read", "bench", PERSON, files=(file,)))

            async def load(file):
                loaded = await engine.database.read(lambda db: files.load(db, ids[file.name], file.name))
                assert len(loaded.data) == MAX_FILE_BYTES

            for name, work in (
                ("nothing", lambda _: asyncio.sleep(2)),
                ("saving", save),
                ("loading", load),
                ("deleting", lambda file: delete_run(engine, ids[file.name])),
            ):
                rows.append((name, *await _commands_during(engine, asyncio.gather(*map(work, new)))))
    columns = ("meanwhile", "seconds", "commands", "median, ms", "slowest, ms (≤ 250)")
    show(f"Starting a run and reading it back, beside {FILES} files of 50 MB", columns, rows)


async def _commands_during(engine, work):
    began, waits = time.perf_counter(), []
    while not work.done():
        # The time counts from when the command was due, so that a stalled event loop shows.
        due = time.perf_counter() + GAP_SECONDS
        await asyncio.sleep(GAP_SECONDS)
        await engine.view(await start(engine, NewRun("Hello", "bench", PERSON)))
        waits.append(1000 * (time.perf_counter() - due))
    await work
    return time.perf_counter() - began, len(waits), sorted(waits)[len(waits) // 2], max(waits)
