"""What Cord looks up before it posts or starts must not lose or hold up the work itself."""

import asyncio

import pytest

from cordbot.outbox_payloads import AudienceCheck, OutgoingMessage
from cordbot.sandbox.script import Latch, ask, call, wait_for
from cordbot.store import outbox, runs
from tests.slack.times import settle

A_QUESTION = ask("Sure?", "Yes", "No"), wait_for()


async def within(office, seconds, done):
    """Whether it is done before so much time has passed on the clock."""
    give_up = office.clock.now() + seconds
    while not done() and office.clock.now() < give_up:
        office.clock.advance(0.1)
        await asyncio.sleep(0.02)
    return bool(done())


async def held(office, *first_turns, then="Done."):
    ending = Latch(then)
    card = await office.run(then={"Plan": [*first_turns, ending]})
    await ending.entered.wait()
    await settle(office)
    return card, ending


@pytest.fixture
def reading_elsewhere(office, slack):
    """In a channel with too many people to look up singly."""
    office.eng.members.update(slack.add_user(f"colleague-{n}").id for n in range(10))
    return call("read_slack", link=slack.add_channel("ops", [office.sre]).id)


@pytest.mark.parametrize("answer", [429, 500, "missing_scope", "hang"])
async def test_a_final_is_posted_while_only_the_list_of_channels_fails(office, slack, answer):
    card, ending = await held(office)
    office.clock.advance(20)
    slack.faults.fail("users.conversations", answer, 1000, retry_after=60)
    ending.release()
    assert await within(office, 50, lambda: office.finals(card))


async def test_a_refused_look_up_loses_no_question(office, slack, reading_elsewhere):
    card, ending = await held(office, reading_elsewhere, then=A_QUESTION)
    office.clock.advance(61)
    slack.faults.fail("conversations.members", "fetch_members_failed", 3)
    ending.release()
    assert await within(office, 50, lambda: office.replies(card, "Sure?", "Yes"))


async def test_a_final_does_not_wait_for_a_new_roster(office, slack, reading_elsewhere):
    card, ending = await held(office, reading_elsewhere)
    office.clock.advance(601)
    slack.faults.fail("users.list", 429, 1, retry_after=60)
    ending.release()
    assert await within(office, 50, lambda: office.finals(card))


async def test_a_guest_who_has_become_a_member_does_not_move_the_run(office, slack, reading_elsewhere):
    hire = slack.add_user("hire", guest=True)
    card, ending = await held(office, reading_elsewhere)
    hire.guest = False
    office.eng.members.add(hire.id)
    office.clock.advance(120)
    ending.release()
    assert await within(office, 50, lambda: office.finals(card))


async def test_a_guest_cannot_open_a_waiting_run_that_read_elsewhere(office, slack, reading_elsewhere):
    card, _ = await held(office, reading_elsewhere)
    guest = slack.add_user("guest", guest=True)
    office.eng.members.add(guest.id)
    await slack.click(guest, card, "Details")
    await office.refused(guest, "cannot see")
    assert slack.modal(guest) is None


async def test_a_follow_up_to_a_run_that_read_elsewhere_leaves_a_guest_too(office, slack, reading_elsewhere):
    ending = Latch()
    card = await office.run(then={"Plan": [reading_elsewhere], "More": [ending]})
    await office.final(card)
    await slack.say(office.requester, office.eng, "@cord More", thread_ts=card.ts)
    await ending.entered.wait()
    await settle(office)
    office.eng.members.add(slack.add_user("guest", guest=True).id)
    office.clock.advance(61)
    ending.release()
    await office.told(office.requester, "Result of More", hurry=0.1)
    assert len(office.finals(card)) == 1


@pytest.mark.parametrize("owes_an_answer", [False, True])
async def test_a_dm_starts_a_run_while_history_cannot_be_read(office, slack, owes_an_answer):
    card = await office.run(*A_QUESTION if owes_an_answer else ())
    await office.reply(card, "Sure?" if owes_an_answer else "Result")
    slack.faults.fail("conversations.history", 429, 1, retry_after=60)
    goal = await slack.say(office.requester, slack.dm(office.requester), "Write the notes")
    assert await within(office, 50, lambda: office.finals(goal))


async def test_a_final_passes_the_runs_before_it_that_wait_for_a_look_up(office):
    endings = {f"Job {n}": Latch() for n in range(5)}
    await office.open(endings)
    cards = [await office.run(goal=goal) for goal in endings]
    await settle(office)
    office.clock.advance(61)
    last, *earlier = await office.database.read(runs.newest)
    office.bot.api.pacer.hold(("users.info", ""), 60)  # As after a 429.
    checks = [OutgoingMessage(run.id, office.eng.id, AudienceCheck(), run.id, 0, 0) for run in earlier]
    await office.database.write(lambda transaction: outbox.queue(transaction, *checks))
    for run, ending in zip([*earlier[::-1], last], endings.values(), strict=True):
        ending.release()
        while not (await office.engine.view(run.id)).finished:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    assert await within(office, 40, lambda: office.finals(cards[-1]))


async def test_a_private_reply_comes_while_its_thread_cannot_be_read(office, slack):
    question = await office.reply(await office.run(*A_QUESTION), "Sure?", "Yes")
    slack.faults.fail("conversations.replies", "hang", 1000)
    await slack.click(office.sre, question, "Yes")
    assert await within(office, 30, lambda: office.private(office.sre))


async def test_an_offer_that_is_taken_up_late_is_confirmed_where_it_was_clicked(office, slack):
    card, _ = await held(office)
    await slack.say(office.requester, office.eng, "Also mind the cost", thread_ts=card.ts)
    offer = await office.told(office.requester, "meant for Cord?")
    office.clock.advance(660)
    await slack.click(office.requester, offer, "Send to Cord")
    assert await office.told(office.requester, "Passed on") in slack.ephemerals(office.requester)
