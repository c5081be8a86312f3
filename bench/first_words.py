"""How soon a person sees an answer begin, and sees it end behind somebody else's long calls.

Real time, with the fake Slack's rate limits on. Set TEST_POSTGRES_URL for the rows with Postgres.
"""

import asyncio
import statistics
import time
from contextlib import ExitStack

from bench.office import unopened_office
from bench.table import show
from cordbot.clock import Clock
from cordbot.sandbox.model import Reply
from cordbot.sandbox.script import spawn, wait_for
from cordbot.settings import Settings
from tests.databases import SERVER, postgres_database

# They have no word in common, so that none recalls another.
QUICK_GOALS = "Launch date?", "Payroll cutoff?", "Offsite venue?", "Audit owner?", "Holiday rota?"
TRIALS = len(QUICK_GOALS)
SLOTS = Settings.model_fields["cord_max_agents"].default
LONG_CALLS, LONG_SECONDS = 35, 480


async def first_words():
    rows = []
    for store in ("SQLite", "Postgres") if SERVER else ("SQLite",):
        for name, measure in (
            ("a 2 s request behind 35 long calls of one run (3)", _behind_one_run),
            ("a 2 s request behind 35 long calls, one a run (3)", _behind_many_runs),
            ("from the model's first words to the draft (2)", _to_the_draft),
        ):
            with ExitStack() as stack:
                url = stack.enter_context(postgres_database()) if store == "Postgres" else None
                async with unopened_office(Clock()) as office:
                    office.settings["cord_max_agents"] = SLOTS
                    office.settings |= {"CORD_DATABASE_URL": url} if url else {}
                    seconds = await measure(office)
                    office.clock.advance(LONG_SECONDS)  # Calls that still stream would hold up the shutdown.
            rows.append((name, store, statistics.median(seconds), max(seconds)))
    show(f"First words, in seconds, of {TRIALS} trials", ("measure", "store", "median", "slowest"), rows)


async def _behind_one_run(office):
    parts = (spawn(f"Long {n}") for n in range(LONG_CALLS))
    await office.run(*parts, wait_for(), then={"Long": Reply("At last.", delay=LONG_SECONDS)})
    return await _quick_requests(office)


async def _behind_many_runs(office):
    await office.open({"Long": Reply("At last.", delay=LONG_SECONDS)})
    for n in range(LONG_CALLS):
        await office.slack.command(office.requester, office.eng, f"Long {n}")
    return await _quick_requests(office)


async def _quick_requests(office):
    await office.model.until(lambda: office.model.open_streams >= SLOTS, 60)
    office.model.script.default, seconds = Reply("Friday. " * 20, delay=2), []
    for n, goal in enumerate(QUICK_GOALS):
        channel = office.slack.add_channel(f"quick-{n}", [office.legal])
        await asyncio.sleep(1)
        began = time.monotonic()
        await office.final(await office.run(goal=goal, channel=channel, by=office.legal))
        seconds.append(time.monotonic() - began)
    return seconds


async def _to_the_draft(office):
    """Each answer begins at another moment of the second between two looks at its stream."""
    seconds, began = [], []

    async def answer(_):
        await asyncio.sleep(1 + len(seconds) / TRIALS)
        began.append(time.monotonic())
        return Reply("Friday. " * 400, delay=40, thinking=False)

    await office.open({"Write": answer})
    for _ in range(TRIALS):
        card = await office.run(goal="Write")
        await office.reply(card, "Friday.")
        seconds.append(time.monotonic() - began[-1])
    return seconds
