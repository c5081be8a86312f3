"""Many things at once, and a large workspace, under Slack's rate limits."""

import asyncio

import pytest

from cordbot.clock import Clock
from cordbot.engine.announcements import FIRST_REMINDER_SECONDS
from cordbot.interfaces.slack.api import PAGE
from cordbot.interfaces.slack.delivery.dispatcher import EARLY_CARDS, LEADING_RUNS
from cordbot.interfaces.slack.pacing import Priority, at_priority
from cordbot.sandbox.script import Latch, ask, call, wait_for
from cordbot.services.people import SavedNames
from cordbot.tasks import cancel
from tests.slack.times import at, settle


@pytest.fixture
def clock():
    return Clock(at("2027-03-22 08:50"))


async def use_up(office, method, priority=Priority.ROUTINE):
    """As if other work had just made all the calls that this priority may."""
    pacer = office.bot.api.pacer
    with at_priority(priority):
        while not pacer.delay((method, "")):
            await pacer.take((method, ""))


async def schedule_for_nine(office, owners_and_channels, script=()):
    await office.open(dict(script))
    for number, (owner, channel) in enumerate(owners_and_channels):
        await office.slack.command(owner, channel, f"schedule daily at 09:00 Europe/Berlin: Job {number}")
    await settle(office)
    office.clock.advance(at("2027-03-22 08:59:55") - office.clock.now())


async def test_a_persons_run_passes_the_schedules_that_wait_for_slack(office, slack):
    count = LEADING_RUNS + 1
    await schedule_for_nine(office, [(office.sre, office.eng)] * count)
    await use_up(office, "chat.postMessage")
    office.clock.advance(5)
    await office.model.until(lambda: len(office.model.requests) == count)
    card = await office.run(goal="Plan the launch")
    await office.final(card)
    assert slack.messages(office.eng) == [card] and "Plan the launch" in card.plain
    await office.until(lambda: len(slack.messages(office.eng)) == count + 1, hurry=5)


@pytest.mark.parametrize("asks", [False, True])
async def test_in_a_rush_a_scheduled_card_waits_until_its_run_has_something_to_show(office, slack, asks):
    working = Latch((ask("Go?", "Yes", "No"), wait_for())) if asks else Latch()
    await schedule_for_nine(office, [(office.sre, office.eng)], {"Job": [working]})
    office.bot.api.pacer.hold(EARLY_CARDS, 600)
    office.clock.advance(5)
    await office.model.until(lambda: office.model.requests)
    own = await office.run(goal="Plan the launch")
    await office.final(own)
    assert slack.messages(office.eng) == [own]
    working.release()
    card = await office.until(lambda: slack.messages(office.eng)[1:], first=True)
    await (office.reply(card, "Go?", "Yes") if asks else office.final(card))
    assert ("Stop" in card.buttons) == asks and (asks or not card.edits)


async def test_only_some_of_a_rushs_cards_are_posted_at_once_and_the_rest_follow(office, slack):
    count = 14
    await schedule_for_nine(
        office, [(office.sre, office.eng), (office.legal, office.eng)] * (count // 2), {"Job": [Latch()]}
    )
    office.clock.advance(5)
    await office.until(lambda: len(slack.messages(office.eng)) == count)
    first, *_, last = (float(card.ts) for card in slack.messages(office.eng))
    assert last - first > 4


async def test_schedules_share_their_look_ups_and_still_see_what_has_just_changed(office, slack):
    owners = [slack.add_user(f"owner-{number}") for number in range(6)]
    channels = [slack.add_channel(owner.name, [owner]) for owner in owners]
    await schedule_for_nine(office, zip(owners, channels, strict=True))
    await office.bot.people.roster()
    await office.bot.people.joined("public_channel")
    owners[0].guest = channels[1].ext_shared = True
    await use_up(office, "users.info", Priority.LOW)
    await use_up(office, "conversations.info", Priority.LOW)
    del slack.calls[:]
    office.clock.advance(5)
    await office.until(lambda: all(map(slack.messages, channels[2:])))
    await office.told(owners[0], "Only full members")
    await office.told(owners[1], "shared with another organisation")
    assert not any(map(slack.messages, channels[:2]))
    assert sum(each.method in ("users.info", "conversations.info") for each in slack.calls) < len(owners)


async def test_reminders_leave_the_last_posts_to_people(office, slack):
    office.clock.advance(2 * 3_600)  # So that the reminder is due in working hours.
    await office.reply(await office.run(ask("Why?", assignees=[office.sre.id]), wait_for()), "Why?")
    await settle(office)
    office.clock.advance(FIRST_REMINDER_SECONDS + 1)
    await use_up(office, "chat.postMessage")
    async with asyncio.timeout(10):
        while not await office.bot.services.outbox.pending(office.sre.id):
            pass
    await office.final(await office.run(goal="Write the notes"))
    assert office.private(office.sre) == []
    await office.told(office.sre, "Why?", hurry=5)


async def test_agents_look_ups_leave_room_to_start_a_run(office, slack):
    await office.open({})
    look_ups = [
        asyncio.create_task(office.bot.api.call("conversations.info", channel=office.eng.id))
        for _ in range(60)
    ]
    try:
        await office.until(lambda: sum(each.done() for each in look_ups) > 40)
        await office.final(await office.run())
    finally:
        await cancel(*look_ups)


async def test_a_card_loses_stop_while_progress_must_wait(office):
    ending = Latch()
    card = await office.run(then={"Plan": [ending]})
    await settle(office)
    office.bot.api.pacer.hold(("cards", ""), 600)
    assert "Stop" in card.buttons
    ending.release()
    await office.until(lambda: "Stop" not in card.buttons)


async def test_votes_count_once_look_ups_have_run_out_but_not_a_guests(office, slack):
    card = await office.run(ask("Lunch?", "Yes", "No", assignees=["anyone"], quorum=3), wait_for())
    question = await office.reply(card, "Lunch?", "Yes")
    await settle(office)
    first, *others = voters = [slack.add_user(f"voter-{number}") for number in range(3)]
    guest = slack.add_user("guest", guest=True)
    office.eng.members.update(each.id for each in (*voters, guest))
    await use_up(office, "users.info")
    await slack.click(first, question, "Yes")
    await office.until(lambda: office.bot.people.best_guess({"id": guest.id}).verified)
    await use_up(office, "users.info", Priority.INTERACTIVE)
    await slack.click(guest, question, "Yes")
    await office.told(guest, "Guests can answer only")
    for voter in others:
        await slack.click(voter, question, "Yes")
    await office.final(card)


async def test_when_windows_run_out_an_answer_is_asked_for_in_the_thread(office, slack):
    card = await office.run(ask("Why?"), wait_for())
    question = await office.reply(card, "Why?", "Answer")
    await use_up(office, "views.open")
    await use_up(office, "chat.postEphemeral", Priority.INTERACTIVE)
    await slack.click(office.requester, question, "Answer")
    assert (await office.told(office.requester, "Reply in this thread")).thread_ts == card.ts
    assert slack.modal(office.requester) is None
    await slack.click(office.sre, card, "Details")
    await office.window(office.sre)

    await use_up(office, "views.open", Priority.INTERACTIVE)
    await slack.click(office.legal, card, "Details")
    await office.told(office.legal, "try again in a minute")


async def test_forms_get_all_but_one_of_the_kept_windows_as_the_minute_runs_out(office, slack):
    crowd = [slack.add_user(f"person-{number}") for number in range(5)]
    office.eng.members.update(each.id for each in crowd)
    card = await office.run(ask("Why?", assignees=[each.id for each in crowd], quorum="all"), wait_for())
    question = await office.reply(card, "Why?", "Answer")
    await use_up(office, "views.open")
    office.clock.advance(49)
    for person in crowd[:-1]:
        await slack.click(person, question, "Answer")
        await office.window(person)
    await slack.click(crowd[-1], question, "Answer")
    await office.told(crowd[-1], "Reply in this thread")
    await slack.click(office.sre, card, "Details")
    await office.window(office.sre)


async def test_saved_names_serve_look_ups_after_a_restart_but_no_access_check(office, slack):
    people = [slack.add_user(f"person-{number:04}") for number in range(PAGE)]
    office.eng.members.update(each.id for each in people[:12])
    group, ops = slack.add_group("reviewers", people[:12]), slack.add_channel("ops", [office.sre])
    slack.store(ops, office.sre.id, text="For members only")
    await office.open()
    async with asyncio.timeout(20):
        while len(await SavedNames(office.database).everyone()) < PAGE + 4:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    await office.close()
    slack.faults.fail("users.list", 429, 1000, retry_after=600)
    people[0].guest = True
    look_ups = call("find_people", query="person-0998"), call("read_slack", link=ops.id)
    asking = ask("Fine?", "Yes", "No", assignees=[group.id]), wait_for()
    card = await office.run(goal="Ask @reviewers", then={"Ask": [look_ups, asking]})
    await office.reply(card, "Fine?", "Yes")
    found, read = office.model.requests[1].tool_results
    assert people[-1].id in found.text
    assert read.is_error and "For members only" not in read.text
    assert {each.name for each in people[:12]} <= set(office.pings(card))
