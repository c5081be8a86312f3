"""What drawing each Slack view costs, and delivering a backlog. The event loop acks nothing meanwhile."""

import asyncio
import gc
import json
import secrets
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager
from functools import partial

from prometheus_client import CollectorRegistry
from sqlalchemy import insert, select

from bench.table import show
from bench.view_inputs import CASES
from bench.with_cord import UNLIMITED, planned
from cordbot.clock import Clock
from cordbot.engine.starting import NewRun, start
from cordbot.interfaces.slack import app_home
from cordbot.interfaces.slack.delivery.dispatcher import deliveries
from cordbot.interfaces.slack.intake import subcommands
from cordbot.interfaces.slack.platform import Slack
from cordbot.interfaces.slack.requests import Addressed, Task
from cordbot.ops.platform import Host
from cordbot.ops.wiring import open_core
from cordbot.records import InboxItem
from cordbot.sandbox.slack import FakeSlack
from cordbot.settings import Config, Settings
from cordbot.store import inbox, outbox, tables
from cordbot.tasks import in_background
from cordbot.tree.model import Person, Place

REPEATS = 3


async def views():
    rows = [_row(name, sizes, [_drawing(case, n) for n in _tried(*sizes)]) for name, *sizes, case in CASES]
    home, status = zip(*[await _lists(runs) for runs in _tried(5, 10_000)], strict=True)
    rows += [
        _row("App Home: runs, each with an open question", (5, 10_000), home),
        _row("`/cord status`: runs, each with an open question", (5, 10_000), status),
    ]
    for name, sizes, backlog in (
        ("delivering a backlog: questions of one run", (5, 500), lambda n: _delivering(1, n)),
        ("delivering a backlog: runs in one channel", (2, 300), lambda n: _delivering(n, 1)),
    ):
        rows.append(_row(name, sizes, [await backlog(n) for n in _tried(*sizes)]))
    show(
        "Slack's views, in CPU time. The last four include the database and the fake Slack",
        (
            "view: what is counted",
            "small",
            "ms",
            "large",
            "ms",
            "large ÷ small",
            "per unit, ÷ a tenth (≤ 1.3)",
        ),
        rows,
    )


def _tried(small, large):
    return small, large // 10, large


def _row(name, sizes, milliseconds):
    (small, large), (at_small, at_a_tenth, at_large) = sizes, milliseconds
    return name, f"{small:,}", at_small, f"{large:,}", at_large, large / small, at_large / at_a_tenth / 10


@contextmanager
def _timed(times):
    began = time.process_time()
    yield
    times.append(1000 * (time.process_time() - began))


def _drawing(case, size):
    times = []
    for _ in range(REPEATS):
        draw = case(size)
        with _timed(times):
            draw()
    return min(times)


async def _lists(runs):
    home, status = [], []
    async with _waiting(1, 1) as (_, bot, me, database):
        await database.write(partial(_copy_the_run, runs - 1))
        await bot.services.outbox.visit_home(me.id)
        row = await database.read(partial(outbox.with_key, key=f"home:{me.id}"))
        for _ in range(REPEATS):
            item = InboxItem(secrets.token_hex(), "lane", "addressed", {}, bot.clock.now())
            await database.write(partial(inbox.add, item=item))
            with _timed(home):
                await app_home.compose(bot, [row])
            with _timed(status):
                task = Task(bot, item, Addressed(me.id, None, "status"))
                found = subcommands.named_by(task)
                assert found
                await subcommands.carry_out(task, *found)
    return min(home), min(status)


def _copy_the_run(copies, transaction):
    """Far quicker than starting that many."""
    connection = transaction.connection
    original = connection.scalar(select(tables.runs.c.id))
    for table in (tables.runs, tables.nodes, tables.waits):
        rows = json.dumps([dict(row) for row in connection.execute(select(table)).mappings()])
        copied = [row for n in range(copies) for row in json.loads(rows.replace(original, f"copy{n}"))]
        connection.execute(insert(table), copied)


async def _delivering(runs, questions_each):
    """The clock jumps whenever the courier waits for Slack's limits."""
    async with _waiting(runs, questions_each) as (slack, bot, _, database):
        courier, times = deliveries(bot), []
        with _timed(times):
            async with in_background(courier.run()):
                while await database.read(outbox.pending_channels):
                    await courier.idle.wait()
                    bot.clock.advance(30)
        assert sum(call.method == "chat.postMessage" for call in slack.calls) == runs * (1 + questions_each)
    return times[0]


@asynccontextmanager
async def _waiting(runs, questions_each):
    """A bot that has delivered nothing yet, and whose runs all wait on their one requester."""
    clock, config = Clock(), Config()
    plan = planned([*[("ask", {"question": "Go?", "kind": "text"})] * questions_each, ("wait_for", {})])
    with tempfile.TemporaryDirectory() as folder:
        async with FakeSlack(clock) as slack:
            me = slack.add_user("requester")
            channel = slack.add_channel("team", [me, slack.bot])
            settings = Settings(
                _env_file=None,
                anthropic_api_key="unused",
                cord_database_url=f"sqlite:///{folder}/cord.db",
                **{name.lower(): value for name, value in slack.env("http").items()} | UNLIMITED,
            )
            async with (
                open_core(settings, config, clock) as core,
                Slack.open(Host(core.engine, settings, config, CollectorRegistry(), True)) as platform,
            ):
                new = NewRun("Decide", Slack.owner, Person(me.id, "requester"), place=Place(channel.id))
                await asyncio.gather(*(start(core.engine, new, plan) for _ in range(runs)))
                gc.collect()
                yield slack, platform.bot, me, core.engine.database
