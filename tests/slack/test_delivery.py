"""Slack misbehaves, and still nothing is lost or doubled."""

import pytest

from cordbot.sandbox.script import Latch, ask, spawn, wait_for


@pytest.mark.parametrize("fault", ["drop", 500, 429, "internal_error"])
async def test_every_message_arrives_once_when_each_first_try_goes_wrong(office, slack, fault):
    for text in ("asked:", "#1 Work", "Sure?", "🏁"):
        slack.faults.fail("chat.postMessage", fault, when=lambda args, text=text: text in args["text"])
    work = Latch()  # A result that comes while a question is open is not posted.
    await office.open({"Plan": [(spawn("Work"), ask("Sure?", "Yes", "No"), wait_for())], "Work": work})
    await slack.command(office.requester, office.eng, "Plan")
    card = await office.until(lambda: slack.messages(office.eng), first=True, hurry=0.05)
    await slack.click(office.requester, await office.reply(card, "Sure?", "Yes", hurry=0.05), "Yes")
    work.release()
    await office.final(card, hurry=0.05)
    await office.settled()
    assert slack.messages(office.eng) == [card] and len(slack.thread(card)) == 3
    assert not any(each.times for each in slack.faults.pending)


async def test_one_message_that_always_fails_holds_up_no_other(office, slack):
    slack.faults.fail("chat.postMessage", 500, 10**6, when=lambda args: "#1 Work" in args["text"])
    card = await office.run(spawn("Work"), wait_for())
    await office.final(card, hurry=0.05)


@pytest.mark.parametrize("trouble", ["outage", "token_revoked"])
async def test_ten_minutes_without_slack_lose_nothing(office, slack, trouble):
    work = Latch()
    card = await office.run(spawn("Work"), wait_for(), then={"Work": work})
    setattr(slack.faults, trouble, True)
    work.release()
    await office.model.until(lambda: len(office.model.requests) == 3)
    began = office.clock.now()
    await office.until(lambda: office.clock.now() > began + 600, hurry=10)
    setattr(slack.faults, trouble, False)
    final = await office.final(card, hurry=1)
    assert (
        slack.thread(card) == [*office.replies(card, "Result of Work"), final]
        and len(slack.thread(card)) == 2
    )


async def test_slack_is_acked_in_time_while_its_web_api_hangs(office, slack):
    card = await office.run(ask("Sure?", "Yes", "No", assignees=[office.sre.id]), wait_for())
    question = await office.reply(card, "Sure?", "Yes")
    await office.settled()
    office.clock.advance(7_200)
    slack.faults.fail("users.info", "hang", 2)
    assert (await slack.command(office.legal, office.eng, "Another")).ok
    assert (await slack.click(office.sre, question, "Yes")).ok
    assert "sre-lead: Yes" in (await office.final(card)).plain


@pytest.mark.parametrize("loss", ["archived", "removed", "deleted"])
async def test_when_the_conversation_is_lost_the_run_goes_on_in_the_requesters_dm(office, slack, loss):
    work = Latch()
    plan = spawn("Work"), ask("Sure?", "Yes", "No", blocked_by=["#1"]), wait_for()
    card = await office.run(*plan, then={"Work": work})
    await office.shows(card, "#1 Work")
    if loss == "deleted":
        await slack.delete(office.admin, card)
    elif loss == "removed":
        slack.remove_bot(office.eng)
    office.eng.archived = loss == "archived"
    work.release()

    await office.told(office.requester, "your run goes on here")
    moved = await office.told(office.requester, "requester asked:")
    await slack.click(office.requester, await office.reply(moved, "Sure?", "Yes"), "Yes")
    await office.final(moved)
    assert slack.messages(office.eng, replies=True) in ([card], [])


async def test_a_deleted_question_comes_back_while_it_is_open(office, slack):
    card = await office.run(ask("Sure?", "Yes", "No"), wait_for())
    question = await office.reply(card, "Sure?", "Yes")
    await office.settled()
    await slack.delete(office.admin, question)
    await slack.click(office.requester, await office.reply(card, "Sure?", "Yes"), "Yes")
    await office.final(card)


async def test_a_dropped_socket_is_rebuilt(office, slack):
    await office.open()
    slack.drop_socket()
    await office.until(lambda: any(each.state == "open" for each in slack.delivery.connections), hurry=0.1)
    await office.final(await office.run())


async def test_what_was_said_during_downtime_is_read_afterwards(office, slack):
    card = await office.run(then={"Plan": [(ask("Sure?"), wait_for()), wait_for()]})
    await office.reply(card, "Sure?", "Answer")
    await office.close()
    slack.store(office.eng, office.legal.id, text=f"{slack.bot.mention} Mind GDPR", thread_ts=card.ts)
    office.clock.advance(3_600)
    await office.open()
    await office.model.until(lambda: "Mind GDPR" in office.model.requests[-1].last_text)


async def test_a_request_that_was_acked_survives_a_restart(office, slack):
    await office.open()
    refusing = slack.faults.fail("download", 503, 10**6)
    asked = await slack.say(office.requester, office.eng, "@cord Read", files={"a.txt": b"words"})
    assert all(ack.ok for ack in asked.acks)
    await office.close()
    refusing.times = 0
    await office.open()
    await office.final(asked)
