"""A requester who is removed from a private channel learns nothing more of it through their run."""

import pytest

from cordbot.clock import Clock
from cordbot.sandbox.script import Latch, ask, spawn, wait_for
from tests.slack.times import at, go_to, home_of, settle


@pytest.fixture
def clock():
    return Clock(at("2027-03-05 15:00"))


@pytest.fixture
async def deal(office, slack):
    """The run asks its requester about SecretCo only after they have been removed."""
    deal, study = slack.add_channel("deal", [office.requester, office.admin], private=True), Latch()
    plan = spawn("Study"), ask("Buy SecretCo?", "Yes", "No", blocked_by=["#1"]), wait_for()
    card = await office.run(*plan, then={"Study": study}, channel=deal)
    deal.members.remove(office.requester.id)
    office.clock.advance(61)
    study.release()
    await office.reply(card, "SecretCo", "Yes")
    return deal


def leaks(office):
    return [m.plain for m in office.private(office.requester) if "SecretCo" in f"{m.text}{m.blocks}"]


async def test_not_from_home_or_details(office, slack, deal):
    home = await home_of(office, office.requester, "Plan the launch")
    assert "SecretCo" not in home.plain
    await slack.click(office.requester, home, "Details")
    assert "a conversation you cannot see" in (await office.window(office.requester)).plain


async def test_not_from_reminders(office, deal):
    for day in ("08", "09", "10", "11"):
        await go_to(office, f"2027-03-{day} 09:05")
    await office.told(office.requester, "Your run still waits")
    assert leaks(office) == []


async def test_not_by_the_run_moving_to_their_dm(office, slack, deal):
    card = slack.messages(deal)[0]
    await settle(office)
    deal.read_only = True
    await slack.pick(office.admin, await office.reply(card, "SecretCo", "Yes"), office.sre)
    await settle(office)
    slack.refusals.clear()
    assert leaks(office) == []


async def test_the_thread_and_the_requester_are_told_that_a_new_question_goes_unseen(office, slack, deal):
    card = slack.messages(deal)[0]
    await office.reply(card, "requester started this run but has left")
    await office.told(office.requester, "no longer in")
    question = await office.reply(card, "SecretCo", "Yes")
    await slack.pick(office.admin, question, office.admin)
    await slack.click(office.admin, question, "Yes")
    await office.final(card)
    assert leaks(office) == []


async def test_of_an_earlier_question_they_are_told_once_when_its_reminder_is_due(office, slack):
    deal = slack.add_channel("deal", [office.requester, office.admin], private=True)
    card = await office.run(ask("Buy SecretCo?", "Yes", "No"), wait_for(), channel=deal)
    await office.reply(card, "SecretCo", "Yes")
    await settle(office)
    deal.members.remove(office.requester.id)
    for day in ("08", "09"):
        await go_to(office, f"2027-03-{day} 09:05")
        assert len(office.replies(card, "has left this channel")) == 1
        assert len(office.private(office.requester)) == 1
    assert leaks(office) == []


async def invite_cord(slack, channel, by):
    channel.members.add(slack.bot.id)
    ts, joined = slack.new_ts(), f"{slack.bot.mention} has joined the channel"
    event = {"type": "message", "subtype": "channel_join", "user": slack.bot.id, "inviter": by.id}
    event |= {"text": joined, "ts": ts, "event_ts": ts, "channel_type": channel.type}
    await slack.announce([slack.wrap_event(event, channel)])


@pytest.fixture
async def shut_out(office, slack):
    """A colleague answers after the requester was removed, and then Cord is removed too."""
    deal, last = slack.add_channel("deal", [office.requester, office.admin], private=True), Latch("SecretCo")
    plan = ask("Whom do we buy?", assignees=[office.admin.id]), wait_for()
    card = await office.run(channel=deal, then={"Plan the launch": [plan, last]})
    question = await office.reply(card, "Whom do we buy?", "Answer")
    deal.members.remove(office.requester.id)
    await office.fill(office.admin, question, "Answer", {"Your answer": "SecretCo"})
    await last.entered.wait()
    await settle(office)
    slack.remove_bot(deal)
    return deal, card, last


async def test_a_run_whose_channel_cord_cannot_see_is_shown_to_nobody_until_it_is_invited_back(
    office, slack, shut_out
):
    deal, card, last = shut_out
    last.release()
    await office.told(office.requester, "Cord is no longer in")
    await settle(office)
    home = await home_of(office, office.requester, "Plan the launch")
    await slack.click(office.requester, home, "Details")
    assert "a conversation you cannot see" in (await office.window(office.requester)).plain
    assert leaks(office) == [] and len(office.private(office.requester)) == 1

    await invite_cord(slack, deal, office.admin)
    assert "SecretCo" in (await office.final(card, hurry=0.2)).plain
    await office.shows(card, "Done", hurry=0.2)
    assert leaks(office) == []


async def test_its_requester_can_still_stop_it(office, slack, shut_out):
    deal, card, last = shut_out
    last.then = (ask("At what price?", assignees=[office.admin.id]), wait_for())
    last.release()
    await slack.click(office.requester, await office.told(office.requester, "no longer in"), "Stop")
    await office.told(office.requester, "Stopped.")
    await invite_cord(slack, deal, office.admin)
    await office.shows(card, "Stopped by requester", hurry=0.2)
