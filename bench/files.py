"""What large files cost: commands' waits, room in the database, and memory."""

import asyncio
import os
import sqlite3
import tempfile
import time
import urllib.request
from contextlib import closing
from pathlib import Path

import psutil

from bench.table import show
from bench.with_cord import settings_for
from bench.workspace import cordbot, workspace
from cordbot.clock import Clock
from cordbot.engine.starting import NewRun, start
from cordbot.ops.wiring import open_engine
from cordbot.records import MAX_FILE_BYTES, File
from cordbot.services.deletion import delete_run
from cordbot.store import files
from cordbot.tree.model import Person

FILES, FOLLOW_UPS, REQUESTS = 4, 10, 5
MB = 2**20
GAP_SECONDS = 0.005
PERSON = Person("bench", "bench")


async def behind_files():
    await _waits()
    await _follow_ups()
    await _requests_at_once()


async def _waits():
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


def _log(name, megabytes):
    """Text costs the most memory, since its conversion is as large as the file."""
    return f"{name}: all is well\n".encode().rjust(64, b".") * (megabytes * MB // 64)


async def _follow_ups():
    async with workspace() as (team, folder), team.serving(cordbot, folder):
        slack, channel = team.slack, team.channels[0]

        async def ask(thread=None, **more):
            asked = await slack.say(team.person, channel, "@cord Read", thread, **more)

            def is_final(message):
                return float(message.ts) > float(asked.ts) and team.person.id in message.pings

            await slack.until(lambda: any(map(is_final, slack.messages(channel, replies=True))), 120)
            return asked.ts

        thread = await ask(files={"a.log": _log("a", 10)})
        for _ in range(FOLLOW_UPS):
            await ask(thread)
        with closing(sqlite3.connect(f"{folder}/cord.db")) as database:
            [size] = database.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            )
        show(f"A 10 MB file and {FOLLOW_UPS} follow-ups", ("the whole database, MB",), [(size[0] / MB,)])


async def _requests_at_once():
    """The bot is in a process of its own. Its health check needs only the event loop; an ack, a write."""
    async with workspace() as (team, folder), team.serving(cordbot, folder) as app:
        server, health = psutil.Process(app.pid), app.url.replace("slack/events", "healthz")
        *channels, elsewhere = team.channels[: REQUESTS + 1]
        await team.slack.command(team.person, elsewhere, "timed")
        await team.model.next_timed_request()
        sent = [{f"{n}.log": _log(f"{each.id} {n}", 49) for n in range(FILES)} for each in channels]
        at_rest, stalls, own, in_all, acks = server.memory_info().rss, [], [], [], []

        async def all_begun():
            for _ in channels:
                await team.model.next_timed_request()

        def watch():
            while not begun.done():
                asked = time.perf_counter()
                urllib.request.urlopen(health).close()
                stalls.append(1000 * (time.perf_counter() - asked))
                own.append(server.memory_info().rss)
                in_all.append(own[-1] + sum(map(_memory_of, server.children())))
                time.sleep(0.01)

        began, begun = time.perf_counter(), asyncio.create_task(all_begun())
        watching = asyncio.create_task(asyncio.to_thread(watch))
        for channel, attached in zip(channels, sent, strict=True):
            await team.slack.say(team.person, channel, "@cord timed", files=attached)
        while not begun.done():
            asked = time.perf_counter()
            await team.slack.command(team.person, elsewhere, "help")  # Slack gives up after 3 s.
            acks.append(1000 * (time.perf_counter() - asked))
            await asyncio.sleep(1)
        await watching
        assert sum(each.stat().st_size for each in Path(folder).glob("cord.db*")) > REQUESTS * 196 * MB  # noqa: ASYNC240
    figures = {
        "seconds": time.perf_counter() - began,
        "memory at rest, MB": at_rest / MB,
        "peak, MB (≤ 500)": max(own) / MB,
        "with its converters, MB": max(in_all) / MB,
        "longest stall, ms": max(stalls),
        "longest ack, ms": max(acks),
    }
    show(f"{REQUESTS} requests of 196 MB at once", tuple(figures), [tuple(figures.values())])


def _memory_of(converter):
    try:
        # Until a new process has started its own program, it reports its parent's memory.
        return converter.memory_info().rss if "-P" in converter.cmdline() else 0
    except psutil.Error:
        return 0
