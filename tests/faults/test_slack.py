"""Slack's faults, one at a time and in seeded mixes. tests/slack/test_delivery.py has the simplest."""

import asyncio
import contextlib
import random

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from cordbot.interfaces.slack import connection
from cordbot.sandbox.script import Latch, ask, spawn, wait_for
from cordbot.tasks import in_background
from tests.faults import jobs
from tests.faults.crowd import Crowd, stored_trees


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(20 if metafunc.config.getoption("--soak") else 2))


def saying(text):
    return lambda args: text in args["text"]


async def test_a_random_mix_of_faults_loses_and_doubles_nothing(office, slack, seed, soak):
    chance, spoiled = random.Random(seed), set()
    office.mode = ("socket", "http")[seed % 2]

    def unlucky(answer, args):
        """Each call goes wrong once at most: one that keeps failing may rightly be overtaken."""
        call = str([args.get(name) for name in ("channel", "ts", "thread_ts", "text", "user", "filename")])
        if call in spoiled or chance.random() > (0.01 if answer == "hang" else 0.08):
            return False
        spoiled.add(call)
        return True

    async def storm():
        while True:
            await asyncio.sleep(0.02)
            office.clock.advance(0.3)
            slack.faults.repeat_events = chance.randrange(3)
            if chance.random() < 0.01:
                slack.drop_socket()

    kinds = jobs.KINDS if soak else (jobs.BASIC, jobs.FURTHER)[seed % 2]
    crowd = Crowd(office, kinds=kinds)
    await office.open()
    if kinds != jobs.BASIC:
        await crowd.prepare()
    for answer in ("drop", 429, 500, 503, "internal_error", *["hang"] * soak):
        slack.faults.fail("*", answer, 10**6, retry_after=3, when=lambda args, a=answer: unlucky(a, args))
    async with in_background(storm()), crowd.answering():
        await crowd.start_each_kind()
        await crowd.check(90)
    assert len(spoiled) >= 5


async def test_a_file_outlasts_an_upload_url_that_refuses_it(office, slack):
    slack.faults.fail("upload", "internal_error")
    card = await office.run("A long answer. " * 1_000)
    await office.final(card)
    assert [file.name for message in office.replies(card) for file in message.files] == ["report.md"]


async def test_a_429_is_waited_out_for_as_long_as_slack_asks(office, slack):
    tries = []
    slack.faults.fail("chat.postMessage", 500, when=lambda _: tries.append(office.clock.now()))
    slack.faults.fail("chat.postMessage", 429, retry_after=120)
    await office.open()
    await slack.command(office.requester, office.eng, "Plan")
    await office.until(lambda: slack.messages(office.eng), hurry=3)
    assert tries[1] - tries[0] >= 120


async def test_a_429_at_start_up_is_waited_out(office, slack):
    faults = [slack.faults.fail(each, 429, retry_after=0) for each in ("auth.test", "apps.connections.open")]
    await office.open()
    assert [each.times for each in faults] == [0, 0]


async def test_a_call_that_hangs_holds_up_no_other_and_its_message_is_not_repeated(office, slack):
    slack.faults.fail("chat.postMessage", "hang", when=saying("#1 Work"))
    card = await office.run(
        spawn("Work"), wait_for(), then={"Other": (ask("Sure?", "Yes", "No"), wait_for())}
    )
    await office.reply(card, "Result of Work")
    other = await office.run(goal="Other")
    await slack.click(office.requester, await office.reply(other, "Sure?", "Yes"), "Yes")
    await office.final(other)
    assert not office.finals(card)

    slack.end_hangs()
    await office.final(card, hurry=0.05)
    assert len(office.replies(card, "Result of Work")) == 1


@pytest.mark.parametrize("minutes", [3, 10])
async def test_after_posts_alone_have_failed_for_minutes_a_run_still_comes_in_order(office, slack, minutes):
    refusing = slack.faults.fail("chat.postMessage", 503, 10**6)
    await office.open({"Plan": (spawn("Work"), wait_for())})
    await slack.command(office.requester, office.eng, "Plan")
    await office.model.until(lambda: len(office.model.requests) == 3)
    end = office.clock.now() + 60 * minutes
    await office.until(lambda: office.clock.now() > end, hurry=4)
    # Slack could also recover in the moment between two tries, which the hurried clock makes likely.
    with contextlib.suppress(TimeoutError):
        while await asyncio.wait_for(slack.changed(slack.version), 0.3):
            pass
    refusing.times = 0
    card = await office.until(lambda: slack.messages(office.eng), first=True, hurry=1)
    final = await office.final(card, hurry=1)
    assert slack.messages(office.eng) == [card]
    assert slack.thread(card) == [*office.replies(card, "Result of Work"), final]


async def test_a_silently_dead_socket_is_replaced_and_what_it_swallowed_is_heard(office, slack, monkeypatch):
    monkeypatch.setattr(connection, "PING_SECONDS", 0.2)
    await office.open()
    slack.silence_socket()
    slack.settings.ack_timeout = 0.1
    asked = await slack.say(office.requester, office.eng, "@cord Plan")
    assert not any(ack.ok for ack in asked.acks)
    slack.settings.ack_timeout = 3
    await office.final(asked, hurry=0.5)
    assert len(await stored_trees(office)) == 1


async def test_events_that_come_backwards_and_again_count_once(office, slack, model):
    await office.open({"Plan": [(ask("Sure?", "Yes", "No"), wait_for()), wait_for(), wait_for()]})
    mention = slack.store(office.eng, office.requester.id, text=f"{slack.bot.mention} Plan")
    late = slack.events_for(mention)
    await slack.edit(office.requester, mention, "@cord Plan well")
    question = await office.reply(mention, "Sure?", "Yes")
    for text in ("First note", "Second note"):
        note = slack.store(
            office.eng, office.legal.id, text=f"{slack.bot.mention} {text}", thread_ts=mention.ts
        )
        late += slack.events_for(note)
    for event in reversed(late):
        assert (await slack.delivery.send_event(event)).ok
    await model.until(lambda: all(f"{n} note" in model.requests[-1].text for n in ("First", "Second")))
    await slack.click(office.requester, question, "Yes")
    await office.final(mention)

    assert all(ack.ok for ack in await slack.announce(late))
    await office.final(await office.run(goal="Afterwards"))
    assert [tree.root.goal for tree in await stored_trees(office)] == ["Afterwards", "Plan well"]
    assert model.requests[-2].text.count("First note") == 1


@pytest.mark.parametrize("gap", ["restart", "outage", "sleep"])
async def test_mentions_and_dms_that_slack_gave_up_on_start_their_runs_once(office, slack, gap):
    def unheard(channel, text, **where):
        return slack.store(
            channel, office.requester.id, text=text.replace("@cord", slack.bot.mention), **where
        )

    unheard(office.eng, "@cord From before it was installed")
    topic = unheard(office.eng, "An old topic")
    office.clock.advance(3_600)
    await office.open()
    await office.final(await slack.say(office.requester, office.eng, "@cord Heard"))
    await office.settled()
    if gap == "restart":
        await office.close()
    elif gap == "outage":
        slack.faults.outage = True
        slack.drop_socket()
        await office.until(lambda: not office.platform.connected, hurry=0.1)
    unheard(office.eng, "Chatter")
    unheard(office.eng, "@cord In a thread", thread_ts=topic.ts)
    missed = topic, unheard(office.eng, "@cord In the channel"), unheard(slack.dm(office.requester), "By DM")
    if gap == "sleep":
        before = set(slack.delivery.connections)
        await slack.refresh_socket()
        await slack.until(lambda: set(slack.delivery.connections) - before)
    office.clock.advance(3_600)
    slack.faults.outage = False
    if gap == "restart":
        await office.open()

    for root in missed:
        await office.final(root, hurry=0.1)
    goals = sorted(tree.root.goal for tree in await stored_trees(office))
    assert goals == ["By DM", "Heard", "In a thread", "In the channel"]


async def test_a_missed_dm_does_not_wait_for_the_threads_of_a_busy_channel(office, slack):
    await office.open()
    await office.close()
    for _ in range(50):
        topic = slack.store(office.eng, office.sre.id, text="A topic")
        slack.store(office.eng, office.legal.id, text="A reply", thread_ts=topic.ts)
    missed = slack.store(slack.dm(office.requester), office.requester.id, text="By DM")
    await office.open()
    await office.final(missed)


async def test_a_question_whose_layout_is_refused_comes_plainly_and_can_be_answered(office, slack):
    slack.faults.fail("chat.postMessage", "invalid_blocks", when=saying("Sure?"))
    card = await office.run(ask("Sure?", "Yes", "No"), wait_for())
    question = await office.reply(card, "Slack refused the full layout", "Yes")
    assert "Sure?" in question.plain
    await slack.click(office.requester, question, "Yes")
    await office.final(card)


@pytest.mark.parametrize(("text", "what"), [("Sure?", "question #1"), ("🏁", "the final answer")])
async def test_the_requester_hears_of_a_question_or_final_that_slack_will_never_take(
    office, slack, text, what
):
    work = Latch((ask("Sure?", "Yes", "No"), wait_for()) if what.startswith("q") else "Done.")
    await office.run(work)
    slack.faults.fail("chat.postMessage", "invalid_blocks", 10**6, when=saying(text))
    work.release()
    await office.told(office.requester, f"Slack refused to deliver {what}")


async def test_the_token_is_not_sent_for_a_file_that_is_kept_elsewhere(office, slack):
    visits = []

    async def elsewhere(request):
        visits.append(request)
        return web.Response(text="words")

    await office.open()
    async with RawTestServer(elsewhere, host="127.0.0.1") as other:
        file = slack.add_file(office.requester, "notes.txt", b"words", external_url=str(other.make_url("/")))
        asked = slack.store(office.eng, office.requester.id, text=f"{slack.bot.mention} Read", files=[file])
        await slack.announce(slack.events_for(asked))
        await office.told(office.requester, "notes.txt is kept outside Slack")
    assert visits == []
