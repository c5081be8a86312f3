"""Nothing more of a run reaches a channel once people who must not read it have joined."""

import pytest

from cordbot.interfaces.slack.people import FRESH_SECONDS, SHARING_SECONDS
from cordbot.sandbox.script import Latch, ask, call, spawn, wait_for
from tests.slack.times import settle


def shown_in(channel):
    return [(message.ts, message.edits) for message in channel.history.values()]


def share(slack, channel):
    partner = slack.add_user("partner", external=True)
    channel.ext_shared = True
    channel.members.add(partner.id)
    return partner


async def moved_card(office):
    dm = office.slack.dm(office.requester)
    return await office.until(lambda: [m for m in office.slack.messages(dm) if "Details" in m.buttons], True)


@pytest.mark.parametrize("news", ["an event", "none"])
async def test_a_run_moves_to_its_requesters_dm_when_its_channel_is_shared(office, slack, news):
    study = Latch()
    await office.run(spawn("Study"), wait_for(), then={"Study": study})
    await study.entered.wait()
    await settle(office)
    partner = share(slack, office.eng)
    if news == "an event":
        await slack.say(partner, office.eng, "Hello")
    else:
        office.clock.advance(SHARING_SECONDS)
    before = shown_in(office.eng)
    study.release()
    await office.told(office.requester, "now shared with another organisation")
    card = await moved_card(office)
    await office.final(card)
    assert office.replies(card, "Result of Study")
    await settle(office)
    assert shown_in(office.eng) == before


async def test_an_allowed_channel_keeps_its_run(office, slack):
    office.config = {"allowed_channels": [office.eng.id]}
    card = await office.run(ask("Sure?", "Yes", "No"), wait_for())
    question = await office.reply(card, "Sure?", "Yes")
    partner = share(slack, office.eng)
    await slack.say(partner, office.eng, "Hello")
    await slack.click(partner, card, "Details")
    await office.window(partner, "Plan the launch")
    await slack.click(office.requester, question, "Yes")
    await office.final(card)


async def test_the_other_organisation_cannot_open_what_was_posted_before_it_came(office, slack):
    card = await office.run()
    await office.final(card)
    await slack.command(office.requester, office.eng, "schedule daily: Watch SecretCo")
    await settle(office)
    partner = share(slack, office.eng)
    await slack.click(partner, card, "Details")
    await office.refused(partner, "a conversation you cannot see")
    await slack.say(partner, office.eng, "@cord schedules")
    await office.told(partner, "does not show its schedules")
    assert slack.modal(partner) is None


async def test_a_schedule_pauses_when_its_run_has_to_leave_a_shared_channel(office, slack):
    work = Latch()
    await office.open({"Sum up": work})
    await slack.command(office.requester, office.eng, "schedule daily: Sum up")
    await office.told(office.requester, "Scheduled.")
    await office.until(work.entered.is_set, hurry=600)
    await settle(office)
    await slack.say(share(slack, office.eng), office.eng, "Hello")
    work.release()
    assert "now shared" in (await office.told(office.requester, "paused", hurry=0.1)).plain


@pytest.mark.parametrize("reads_elsewhere", [True, False])
async def test_a_guest_who_joins_moves_only_a_run_that_has_read_another_channel(
    office, slack, reads_elsewhere
):
    ops, ending = slack.add_channel("ops", [office.sre]), Latch()
    read = call("read_slack", link=(ops if reads_elsewhere else office.eng).id)
    card = await office.run(then={"Plan": [read, ending]})
    await ending.entered.wait()
    await settle(office)
    office.eng.members.add(slack.add_user("contractor", guest=True).id)
    office.clock.advance(FRESH_SECONDS)
    before = shown_in(office.eng)
    ending.release()
    await office.final(await moved_card(office) if reads_elsewhere else card)
    await settle(office)
    assert (shown_in(office.eng) == before) == reads_elsewhere


async def test_one_call_tells_for_all_busy_channels_whether_they_are_shared(office, slack):
    endings = {f"Job {number}": Latch() for number in range(6)}
    await office.open(endings)
    cards = [
        await office.run(goal=goal, channel=slack.add_channel(goal, [office.requester])) for goal in endings
    ]
    await settle(office)
    office.clock.advance(FRESH_SECONDS)
    slack.calls.clear()
    for ending in endings.values():
        ending.release()
    for card in cards:
        await office.final(card)
    asked = [
        each.method for each in slack.calls if each.method in ("conversations.info", "users.conversations")
    ]
    assert asked == ["users.conversations"]
