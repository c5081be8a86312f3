"""People who start runs and answer their questions. What Slack acknowledged, they never send again."""

import asyncio
import contextlib
import itertools
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager

import aiohttp

from cordbot.ops.wiring import open_core
from cordbot.services.api_tokens import ApiTokens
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
# A trigger starts this many runs an hour.
MAX_ALERTS = 10


def _core(office):
    settings = Settings(**{name.lower(): value for name, value in office.env.items()})
    return open_core(settings, Config(), office.clock)


async def stored_trees(office):
    async with _core(office) as core:
        return [await core.engine.view(each.id) for each in await core.engine.database.read(runs.newest)]


class Crowd:
    def __init__(self, office, channels=3, kinds=jobs.BASIC):
        self.office, self.slack = office, office.slack
        people = [office.requester, office.sre, office.legal, office.admin]
        self.channels = [self.slack.add_channel(f"room-{n}", people) for n in range(channels)]
        office.settings |= ROOMY
        office.model.script = jobs.script(office)
        self.acknowledged, self.answers = set(), 0
        self.about_to_act = lambda: None
        self._numbers, self._asked, self._tasks = itertools.count(), defaultdict(list), None
        self._seen, self._windows = set(), defaultdict(asyncio.Lock)
        self._kinds, self._turns = kinds, itertools.cycle(kinds)
        self._pager, self._token = self.slack.add_user("pager", bot=True), None

    async def prepare(self):
        """Sets up the trigger and the API token that the further kinds need. The bot must be serving."""
        office, owner = self.office, self.office.requester
        await self.slack.command(owner, self.channels[0], "when @pager posts here: Investigate")
        await self.slack.click(owner, await office.told(owner, "Turn on this"), "Confirm")
        await office.told(owner, "The trigger is on.")
        async with _core(office) as core:
            tokens = ApiTokens(core.engine.database)
            self._token = await tokens.create("ci", owner.id, [each.id for each in self.channels], 0)

    @asynccontextmanager
    async def answering(self):
        async with asyncio.TaskGroup() as self._tasks:
            watching = self._tasks.create_task(self._watch())
            yield
            watching.cancel()

    async def start_one(self):
        """The kinds take turns. One that cannot start yet misses its turn."""
        kind = next(each for each in self._turns if self._can_start(each))
        while not await self._start(kind):  # noqa: ASYNC110
            await asyncio.sleep(4 * PAUSE)

    async def start_each_kind(self, seconds=60):
        """Starts each kind that has not had a turn."""
        for kind in self._kinds:
            if not self._started(kind):
                await self.office.model.until(lambda kind=kind: self._can_start(kind), seconds)
                while not await self._start(kind):  # noqa: ASYNC110
                    await asyncio.sleep(4 * PAUSE)

    def _started(self, kind):
        return sum(jobs.kind_of(goal) == kind for goal in self.acknowledged)

    def _can_start(self, kind):
        if kind == "Recall":
            return bool(self._surveyed())
        return kind != "Investigate" or self._started(kind) < MAX_ALERTS

    def _surveyed(self):
        return [room for room in self.channels if any("Surveyed." in m.plain for m in room.history.values())]

    async def _start(self, kind):
        """Commands and mentions take turns. A goal that got no ack may still run."""
        number, requester = next(self._numbers), self.office.requester
        rooms = self._surveyed() if kind == "Recall" else self.channels
        goal, channel = f"{kind} {number}", rooms[number % len(rooms)]
        self.about_to_act()
        if kind == "Investigate":
            await self._alert(f"SEV1 on web-{number}")
        elif kind == "Release":
            await self._post(goal, channel)
        elif number % 5 == 0:
            await self.slack.say(requester, channel, f"@cord {goal}")
        elif not (await self.slack.command(requester, channel, goal)).ok:
            return False
        self.acknowledged.add(goal)
        return True

    async def _alert(self, text):
        alert = await self.slack.alert(self._pager, self.channels[0], text)
        if not all(ack.ok for ack in alert.acks):
            [event] = self.slack.events_for(alert)
            await self._acknowledged(lambda: self.slack.delivery.send_event(event))

    async def _post(self, goal, channel):
        """A program sends its request again, under the same key, until it gets an answer."""
        url = f"http://127.0.0.1:{self.office.port}/api/runs"
        headers = {"Authorization": f"Bearer {self._token}", "Idempotency-Key": goal.replace(" ", "-")}
        body = {"goal": goal, "channel": channel.id}
        while True:
            with contextlib.suppress(aiohttp.ClientError):
                async with aiohttp.request("POST", url, headers=headers, json=body) as response:
                    if response.status != 503:
                        assert response.ok, await response.text()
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
                if self.finals() >= len(trees) and self.acknowledged <= {*map(jobs.request_of, trees)}:
                    break
            self.office.clock.advance(hurry)
            await asyncio.sleep(PAUSE)
        else:
            unfinished = [jobs.shape(tree) for tree in await stored_trees(self.office) if not tree.finished]
            raise AssertionError(f"{self.finals()} finals for {len(self.acknowledged)} goals. {unfinished}")
        assert set(Counter(map(jobs.request_of, trees)).values()) == {1}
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
        if {"Approve", "Don't know", "Fill in"} & {*message.buttons}:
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
        elif text in ("Go ahead?", "Roll back?", "Deploy it?"):
            await self._click(office.legal, question, "Approve")
        elif text == "How many seats?":
            self.about_to_act()
            await self.slack.say(
                office.sre, self.slack.channels[question.channel], "Forty seats", question.thread_ts
            )
        elif text == "What do you need?":
            await self._fill(office.legal, question, "Fill in", {"Team": "Ops", "Seats": "12"})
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
                return about.startswith(ref) and view.inputs[: len(values)] == [*values] and view

            # A window that a crash kept from opening is asked for again.
            while not (view := form()):
                await self._click(user, on, label)
                with contextlib.suppress(TimeoutError):
                    await self.office.model.until(form, 1)
            await self._acknowledged(lambda: self.slack.submit(user, values, view=view))
