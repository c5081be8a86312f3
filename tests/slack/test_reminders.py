"""Reminders: when they come, what they show, and when they stop."""

import pytest
from sqlalchemy import delete, update

from cordbot.clock import Clock
from cordbot.sandbox.script import ask, wait_for
from cordbot.store.tables import outbox, reminders
from tests.slack.office import Office
from tests.slack.times import at, go_to, settle


@pytest.fixture
def clock():
    return Clock(at("2027-03-05 15:00"))  # A Friday.


def digests(office, user):
    return [message for message in office.private(user) if "waiting for you" in message.plain]


async def asking(office, *people, text="Colour?", **where):
    plan = ask(text, "Red", "Blue", assignees=[each.id for each in people], quorum="all"), wait_for()
    card = await office.run(plan, goal=f"Decide on {text}", **where)
    await office.reply(card, text, "Red")
    await settle(office)
    return card


async def test_one_digest_a_working_day_in_their_zone_and_then_the_requester_is_told_once(office, slack):
    office.sre.tz, office.legal.tz = "Asia/Tokyo", "Asia/Tokyo"
    card = await asking(office, office.sre, office.legal)
    await asking(office, office.sre, text="Shade?")
    for moment in ("2027-03-06 10:00", "2027-03-07 10:00", "2027-03-08 08:55"):
        await go_to(office, moment, "Asia/Tokyo")
    assert digests(office, office.sre) == []

    await go_to(office, "2027-03-08 09:01", "Asia/Tokyo")
    (digest,) = digests(office, office.sre)
    assert all(text in digest.plain for text in ("2 questions", "Colour?", "Shade?"))

    await slack.click(office.sre, await office.reply(slack.messages(office.eng)[-1], "Shade?"), "Red")
    await go_to(office, "2027-03-08 16:00", "Asia/Tokyo")
    await office.close()
    await office.open()
    for day in ("09", "10", "11", "12", "15"):
        await go_to(office, f"2027-03-{day} 09:05", "Asia/Tokyo")
    assert ["Shade?" in each.plain for each in digests(office, office.sre)] == [False] * 3
    assert "1 of them no longer needs your answer" in digest.plain
    assert len(digests(office, office.legal)) == 3
    (told,) = office.private(office.requester)
    assert "3 reminders went unanswered" in told.plain
    assert office.replies(card, "Colour?", "Red")


async def test_a_question_that_an_older_version_had_yet_to_announce_gets_its_reminders(office):
    def as_it_was(transaction):
        unsent = {"attempt": "parked", "payload": {"text": "", "at": 0, "by": None}}
        transaction.connection.execute(delete(reminders))
        transaction.connection.execute(update(outbox).where(outbox.c.kind == "audience").values(unsent))

    await asking(office, office.sre)
    await office.database.write(as_it_was)
    await office.close()
    await office.open()
    await go_to(office, "2027-03-08 12:00", office.sre.tz)
    assert len(digests(office, office.sre)) == 1


async def test_none_comes_during_do_not_disturb_or_for_a_paused_run(office, slack):
    office.sre.dnd = (at("2027-03-08 08:00", "UTC"), at("2027-03-08 11:00", "UTC"))
    await asking(office, office.sre)
    paused = await asking(office, office.legal, text="Shade?")
    await slack.click(office.requester, paused, "Pause")
    await go_to(office, "2027-03-08 10:55", "UTC")
    assert digests(office, office.sre) == []
    await go_to(office, "2027-03-08 11:01", "UTC")
    assert len(digests(office, office.sre)) == 1
    assert digests(office, office.legal) == []

    await slack.click(office.requester, paused, "Resume")
    await go_to(office, "2027-03-09 09:01", "UTC")
    assert len(digests(office, office.legal)) == 1


async def test_one_that_an_outage_delays_into_the_night_waits_for_the_morning(office, slack):
    await asking(office, office.sre)
    outage = slack.faults.fail("chat.postMessage", 503, times=1_000)
    office.clock.advance(at("2027-03-08 16:50", "UTC") - office.clock.now())
    await office.until(lambda: outage.times < 999, hurry=0.1)
    await office.close()
    slack.faults.pending.clear()
    await go_to(office, "2027-03-08 23:00", "UTC")
    await office.open()
    await settle(office)
    assert digests(office, office.sre) == []
    for day in ("09", "10", "11", "12"):
        await go_to(office, f"2027-03-{day} 09:05", "UTC")
    assert len(digests(office, office.sre)) == 3


async def test_an_outsider_is_reminded_only_of_the_text_that_was_sent_to_them(office, slack):
    secret = slack.add_channel("board", [office.requester], private=True)
    card = await asking(office, office.sre, text="Merge with Acme?", channel=secret)
    await go_to(office, "2027-03-08 09:01", "UTC")
    assert office.private(office.sre) == []

    prompt = await office.reply(card, button="Send privately")
    await office.fill(office.requester, prompt, "Send privately", {"Text to send": "Red or blue?"})
    await go_to(office, "2027-03-09 09:01", "UTC")
    (digest,) = digests(office, office.sre)
    assert "Red or blue?" in digest.plain
    assert not any(word in str(digest.blocks) for word in ("Acme", secret.id))


async def test_the_requester_hears_at_once_when_an_assignee_has_left(office):
    await asking(office, office.sre)
    office.sre.deleted = True
    await go_to(office, "2027-03-06 10:00")
    await office.told(office.requester, "Their account is deactivated")


@pytest.mark.stores("postgres")
async def test_two_processes_send_one_digest(office, slack, model, database_url):
    await asking(office, office.sre)
    other = Office(slack, model, database_url)
    await other.open()
    try:
        for day in ("08", "09"):
            await go_to(office, f"2027-03-{day} 09:01", "UTC")
    finally:
        await other._stack.aclose()
    assert len(digests(office, office.sre)) == 2


async def test_an_overfull_digest_begins_with_what_has_a_deadline(office):
    relaxed = [ask(f"Colour {n}?") for n in range(9)]
    await office.run(*relaxed, ask("Sign today?", deadline="P4D"), wait_for())
    await office.until(lambda: len(office.replies(office.slack.messages(office.eng)[0])) == 10, hurry=0.5)
    await go_to(office, "2027-03-08 09:01")
    (digest,) = digests(office, office.requester)
    assert digest.plain.index("Sign today?") < digest.plain.index("Colour 0?")
    assert "And 2 more" in digest.plain


async def reminded(office):
    card = await asking(office, office.sre)
    await go_to(office, "2027-03-08 09:05", "UTC")
    return card, digests(office, office.sre)[0]


@pytest.mark.parametrize("where", ["in its thread", "below it"])
async def test_a_reply_to_a_digest_is_offered_as_the_answer(office, slack, where):
    card, digest = await reminded(office)
    thread, paid_for = digest.ts if where == "in its thread" else None, len(office.model.requests)
    for text in ("Hmm", "blue"):
        await slack.say(office.sre, slack.dm(office.sre), text, thread_ts=thread)
        await settle(office)
    assert len(office.model.requests) == paid_for
    await slack.click(office.sre, slack.ephemerals(office.sre)[-1], "Use as my answer")
    assert "sre-lead: Blue" in (await office.final(card)).plain


async def test_a_reply_to_a_digest_can_be_a_goal_and_the_next_dm_is_one_at_once(office, slack):
    await reminded(office)
    goal = await slack.say(office.sre, slack.dm(office.sre), "Draft a memo")
    await slack.click(office.sre, await office.told(office.sre, "or a new goal?"), "Start a run")
    await office.final(goal)
    await office.final(await slack.say(office.sre, slack.dm(office.sre), "Draft another"))


async def test_done_below_a_digest_starts_nothing_but_a_goal_days_later_does(office, slack):
    card, _ = await reminded(office)
    await slack.click(office.sre, await office.reply(card, "Colour?", "Red"), "Red")
    await office.final(card)
    done = await slack.say(office.sre, slack.dm(office.sre), "done")
    assert (await office.told(office.sre, "Was that a new goal?")).buttons == ["Start a run"]
    await go_to(office, "2027-03-10 09:05")
    await office.final(await slack.say(office.sre, slack.dm(office.sre), "Draft a memo"))
    assert office.replies(done) == []
