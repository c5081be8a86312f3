"""What it costs to take a request in, at three sizes. The CPU time includes the fakes'."""

import asyncio
import gc
import time
from contextlib import asynccontextmanager

from bench.office import unopened_office
from bench.table import show
from cordbot.clock import Clock
from cordbot.sandbox.script import Latch, ask, spawn, wait_for
from cordbot.store import inbox, outbox, reminders
from tests.slack.times import at


async def drained(office, pending=inbox.pending_lanes):
    while await office.database.read(pending):
        office.clock.advance(4)
        await asyncio.sleep(0.01)


async def saying(office, text, thread=None):
    """Returns the act of sending it, up to the model's first request."""
    before = len(office.model.requests)

    async def act():
        await office.slack.say(office.requester, office.eng, f"@cord {text}", thread)
        await office.model.until(lambda: len(office.model.requests) > before)

    return act


async def long_thread(office, messages):
    root = office.slack.store(office.eng, office.sre.id, text="The site is down")
    for number in range(messages):
        text = f"{office.sre.mention} check {number}: <https://example.com/{number}> is slow"
        office.slack.store(office.eng, office.legal.id, text=text, thread_ts=root.ts)
    return await saying(office, "Hold on", root.ts)


async def follow_up(office, nodes):
    office.model.script.by_goal["Plan"] = (*(spawn(f"Part {number}") for number in range(nodes)), wait_for())
    card = await office.run(goal="Plan")
    await office.final(card, hurry=0.5)
    return await saying(office, "Hold on", card.ts)


async def many_mentions(office, characters):
    people = [office.slack.add_user(f"p{number}") for number in range(characters // 15)]
    return await saying(office, "Hold " + " ".join(f"@{each.name}" for each in people)[: characters - 5])


def schedule_like(words):
    async def prepare(office, characters):
        return await saying(office, ("schedule every Monday" + words * characters)[: characters - 1] + "!")

    return prepare


async def catching_up(office, conversations):
    await office.close()
    for number in range(conversations):
        channel = office.slack.add_channel(f"c{number}", [office.sre])
        for _ in range(20):
            office.slack.store(channel, office.sre.id, text="Chatter")

    async def act():
        await office.open()
        await drained(office)

    return act


async def digest(office, answers):
    each_run = min(answers, 100)
    questions = (ask(f"Is {number} right?", assignees=[office.sre.id]) for number in range(each_run))
    office.model.script.by_goal["Plan"] = (*questions, wait_for())
    for number in range(answers // each_run):
        await office.run(goal="Plan", channel=office.slack.add_channel(f"c{number}", [office.sre]))
    while len(await office.database.read(lambda db: reminders.of(db, office.sre.id))) < answers:
        await drained(office, outbox.pending_channels)
    await drained(office, outbox.pending_channels)

    async def act():
        office.clock.advance(at("2027-03-08 12:00") - office.clock.now())
        await office.told(office.sre, f"{answers:,} questions are waiting")

    return act


CASES = {
    "A mention under a thread (messages)": (long_thread, 10, 500, 5_000),
    "A follow-up to a run (nodes)": (follow_up, 2, 20, 200),
    "Catching up (conversations)": (catching_up, 2, 20, 200),
    "A digest (answers owed)": (digest, 10, 100, 1_000),
    "A goal of mentions (characters)": (many_mentions, 400, 4_000, 40_000),
    "A goal of weekdays (characters)": (schedule_like(", every Tuesday at 9"), 400, 4_000, 40_000),
    "A schedule's opening, then spaces (characters)": (schedule_like(" "), 400, 4_000, 40_000),
}


@asynccontextmanager
async def warm_office():
    async with unopened_office(Clock(at("2027-03-05 18:00"))) as office:
        await office.open({"Hold": Latch(), "schedule": Latch()})
        await office.final(await office.run(goal="Warm up"))
        yield office


async def milliseconds(prepare, size):
    async with warm_office() as office:
        act = await prepare(office, size)
        gc.collect()  # Or a full collection of everything that was imported may fall inside.
        start = time.process_time()
        await act()
        return 1_000 * (time.process_time() - start)


async def intake():
    rows = []
    for name, (prepare, *sizes) in CASES.items():
        costs = [await milliseconds(prepare, size) for size in sizes]
        rows.append([name, " / ".join(f"{size:,}" for size in sizes), *costs, costs[2] / costs[1]])
    show("Taking requests in", ["request", "sizes", "small, ms", "medium", "large", "large ÷ medium"], rows)
