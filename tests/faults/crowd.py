"""People who start runs and answer their questions. What Slack acknowledged, they never send again."""

import asyncio
import contextlib
import itertools
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager

from cordbot.ops.wiring import open_core
from cordbot.settings import Config, Settings
from cordbot.store import runs
from tests.faults import jobs

ROOMY = {
    "CORD_RUN_BUDGET_USD": "1000",
    "CORD_PERSON_DAILY_BUDGET_USD": "100000",
    "CORD_DAILY_BUDGET_USD": "100000",
    "CORD_MAX_RUNS_PER_MINUTE": "10000",
}
PAUSE = 0.05


async def stored_trees(office):
    settings = Settings(**{name.lower(): value for name, value in office.env.items()})
    async with open_core(settings, Config(), office.clock) as core:
        return [await core.engine.view(each.id) for each in await core.engine.database.read(runs.newest)]


class Crowd:
    def __init__(self, office, channels=3):
        self.office, self.slack = office, office.slack
        people = [office.requester, office.sre, office.legal, office.admin]
        self.channels = [self.slack.add_channel(f"room-{n}", people) for n in range(channels)]
        office.settings |= ROOMY
        office.model.script = jobs.script(office)
        self.acknowledged, self.answers = set(), 0
        self.about_to_act = lambda: None
        self._numbers, self._asked, self._tasks = itertools.count(), defaultdict(list), None
        self._seen, self._windows = set(), defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def answering(self):
        async with asyncio.TaskGroup() as self._tasks:
            watching = self._tasks.create_task(self._watch())
            yield
            watching.cancel()

    async def start_one(self):
        """The kinds take turns, as do commands and mentions. A goal that got no ack may still run."""
        while True:
            number = next(self._numbers)
            goal, channel = (
                f"{[*jobs.TREES][number % 4]} {number}",
                self.channels[number % len(self.channels)],
            )
            self.about_to_act()
            if number % 5:
                taken = (await self.slack.command(self.office.requester, channel, goal)).ok
            else:
                taken = bool(await self.slack.say(self.office.requester, channel, f"@cord {goal}"))
            if taken:
                self.acknowledged.add(goal)
                return
            await asyncio.sleep(4 * PAUSE)

    async def keep_busy(self, open_runs, more):
        while more():
            if len(self.acknowledged) - self.finals() < open_runs:
                await self.start_one()
            await asyncio.sleep(PAUSE)

    def finals(self):
        posted = (each for channel in self.channels for each in channel.history.values())
        return sum(each.thread_ts is not None and self.office.requester.id in each.pings for each in posted)

    async def check(self, seconds=60, hurry=0):
        """Waits for the end of every run, and returns how many there were."""
        deadline, trees = time.monotonic() + seconds, []
        while time.monotonic() < deadline:
            if self.finals() >= len(self.acknowledged):
                trees = await stored_trees(self.office)
                if self.finals() >= len(trees) and self.acknowledged <= {tree.root.goal for tree in trees}:
                    break
            self.office.clock.advance(hurry)
            await asyncio.sleep(PAUSE)
        else:
            unfinished = [jobs.shape(tree) for tree in await stored_trees(self.office) if not tree.finished]
            raise AssertionError(f"{self.finals()} finals for {len(self.acknowledged)} goals. {unfinished}")
        assert set(Counter(tree.root.goal for tree in trees).values()) == {1}
        for tree in trees:
            assert jobs.shape(tree) == jobs.TREES[jobs.kind_of(tree.root.goal)]
            jobs.check_thread(self.office, tree, [text for text, _ in self._asked[tree.run.place.thread]])
        tops = [each.ts for channel in self.channels for each in self.slack.messages(channel)]
        assert sorted(tops) == sorted(tree.run.place.thread for tree in trees)
        return len(trees)

    async def _watch(self):
        while True:
            for message in [each for channel in self.channels for each in channel.history.values()]:
                if message.ts not in self._seen:
                    self._seen.add(message.ts)
                    self.notice(message)
            await asyncio.sleep(PAUSE / 2)

    def notice(self, message):
        if {"Approve", "Don't know"} & {*message.buttons}:
            [text] = [each for each in jobs.QUESTIONS if each in message.plain]
            earlier = [seen for asked, seen in self._asked[message.thread_ts] if asked == text]
            self._asked[message.thread_ts].append((text, message.snapshot()))
            self._tasks.create_task(self._answer(text, message.snapshot(), earlier))

    async def _answer(self, text, question, earlier):
        """A bystander and an old button each try first, and must change nothing."""
        office = self.office
        if text == "Which scale?":
            await self._click(office.legal, question, "Small")
            await self._click(office.sre, question, "Large")
        elif text == "Go ahead?":
            await self._click(office.legal, question, "Approve")
        elif text == "What name?":
            await self._fill(office.sre, question, "Answer", {"Your answer": "Zephyr"})
        elif not earlier:
            await self._fill(office.legal, question, "Request changes", {"What should change?": "Too harsh"})
        else:
            await self._click(office.legal, earlier[0], "Approve")
            await self._fill(office.legal, question, "Reject", {"Why?": "Too late"})
        self.answers += 1

    async def _acknowledged(self, act):
        while True:
            self.about_to_act()
            if (await act()).ok:
                return
            await asyncio.sleep(4 * PAUSE)

    async def _click(self, user, on, label):
        await self._acknowledged(lambda: self.slack.click(user, on, label))

    async def _fill(self, user, on, label, values):
        async with self._windows[user.id]:
            ref = next(each for each in on.controls if each.label == label).element["value"]

            def form():
                view = self.slack.modal(user)
                about = view.definition.get("private_metadata", "") if view else ""
                return about.startswith(ref) and view.inputs[:1] == [*values] and view

            # A window that a crash kept from opening is asked for again.
            while not (view := form()):
                await self._click(user, on, label)
                with contextlib.suppress(TimeoutError):
                    await self.office.model.until(form, 1)
            await self._acknowledged(lambda: self.slack.submit(user, values, view=view))
