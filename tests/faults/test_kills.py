"""`cordbot serve` is killed at random moments of real work."""

import asyncio
import contextlib
import random
from collections import Counter

import pytest

from cordbot.sandbox.script import Latch, spawn, wait_for
from tests.faults import jobs
from tests.faults.crowd import Crowd, stored_trees

# What the bot has just begun when it is killed. The first is the likeliest to double something.
MOMENTS = ("chat.postMessage", "model", "person", "chat.update", "files", "conversations", "views.open")
SOAK_KILLS, QUICK_KILLS = 100, 3
# A new process does not know what the last one sent, so it may have to wait out a minute's limit, or two.
PATIENCE_SECONDS = 150


class Assassin:
    def __init__(self, crowd, seed):
        self.random, self.kills, self._wanted = random.Random(seed), Counter(), lambda _: None
        model, script = crowd.office.model, crowd.office.model.script
        model.script = lambda request: self._wanted("model") or script(request)
        crowd.about_to_act = lambda: self._wanted("person")
        # These never fire. They see each call just before it lands.
        for method in (
            "files.completeUploadExternal",
            "conversations.replies",
            "conversations.info",
            *MOMENTS,
        ):
            crowd.slack.faults.fail(method, 500, when=lambda _, method=method: self._wanted(method))

    async def strike(self, process):
        """At a chosen moment or just after it. If that is long in coming, any other will do."""
        chosen = MOMENTS[self.kills.total() % len(MOMENTS)]
        # A post is caught before its answer every other time.
        exact = self.kills.total() // len(MOMENTS) % 2 == 0 and chosen != "person"
        delay, struck = 0 if exact else self.random.uniform(0, 0.05), asyncio.Event()

        def at(moment):
            if moment.startswith(chosen) and not struck.is_set():
                struck.set()
                self.kills[moment] += 1
                asyncio.get_running_loop().call_later(delay, process.kill) if delay else process.kill()

        await asyncio.sleep(self.random.choice([0, self.random.uniform(0, 1)]))
        self._wanted = at
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(struck.wait(), 2)
        chosen = ""
        await asyncio.wait_for(struck.wait(), PATIENCE_SECONDS)


@pytest.mark.parametrize("mode", ["socket", "http"])
async def test_no_kill_changes_a_tree_loses_an_answer_or_doubles_a_message(
    office, fleet, soak, mode, record_property
):
    kills = SOAK_KILLS if soak else QUICK_KILLS
    office.slack.settings.rate_limits = soak
    fleet.use_http() if mode == "http" else fleet.fix_port()
    crowd = Crowd(office, kinds=jobs.KINDS if soak else jobs.BASIC)
    assassin, process = Assassin(crowd, mode), await fleet.serve()
    if soak:
        await crowd.prepare()
    async with crowd.answering(), asyncio.TaskGroup() as group:
        busy = group.create_task(crowd.keep_busy(4, lambda: assassin.kills.total() < kills))
        for _ in range(kills):
            await assassin.strike(process)
            assert await fleet.ended(process) == -9
            process = await fleet.serve()
        await busy
        # The last kill can come before each kind has had its turn.
        await crowd.start_each_kind(PATIENCE_SECONDS)
        runs = await crowd.check(PATIENCE_SECONDS if soak else 60)
    assert runs >= 4
    record_property("numbers", f"{runs} runs, {crowd.answers} answers, kills at {dict(assassin.kills)}")


async def test_sigterm_finishes_the_sends_in_flight_and_waits_for_no_model_or_hung_call(office, fleet, slack):
    slow = Latch()
    office.model.script.by_goal = {"Plan": (spawn("Slow"), spawn("Stuck"), wait_for()), "Slow": slow}
    hang = slack.faults.fail("chat.postMessage", "hang", when=lambda args: "#2 Stuck" in args["text"])
    process = await fleet.serve()
    await slack.command(office.requester, office.eng, "Plan")
    await fleet.until(lambda: slow.entered.is_set() and not hang.times)
    assert (await slack.command(office.legal, office.eng, "Last minute")).ok
    process.terminate()
    # Less than Slack's hung call would take.
    assert await fleet.ended(process, 8) == 0
    assert len(slack.messages(office.eng)) == len(await stored_trees(office)) == 2

    slow.release()
    await office.open()
    for card in slack.messages(office.eng):
        await office.final(card, hurry=0.05)
    assert len(office.replies(slack.messages(office.eng)[0], "Result of Stuck")) == 1
