"""A refusal appears where its person is looking, and nothing is offered that would be refused."""

import pytest

from cordbot.sandbox.script import approval, ask, serial, spawn, wait_for
from cordbot.store import runs
from tests.slack.times import settle


async def test_a_press_on_the_card_is_refused_in_a_window_or_else_in_private(office, slack):
    card = await office.run(ask("Go?"), wait_for())
    await slack.click(office.legal, card, "Stop")
    await office.refused(office.legal, "Only requester")
    assert office.private(office.legal) == []

    slack.faults.fail("views.open", "expired_trigger_id", 1)
    await slack.click(office.legal, card, "Stop")
    await office.told(office.legal, "Only requester")


async def test_a_stopped_run_offers_no_change_of_answer(office, slack):
    card = await office.run(ask("Colour?", "Red", "Blue"), ask("Size?"), wait_for())
    question = await office.reply(card, "Colour?", "Red")
    await slack.click(office.requester, question, "Red")
    await settle(office)
    assert "Change answer" in question.buttons
    await slack.click(office.requester, card, "Stop")
    await settle(office)
    assert "Change answer" not in question.buttons and "Red" in question.plain


async def test_a_card_does_not_say_done_while_a_redo_waits(office, slack):
    me, card = (
        office.requester,
        await office.run(serial(ask("Colour?", "Red", "Blue"), approval("Ship?")), wait_for()),
    )
    question = await office.reply(card, "Colour?", "Red")
    await slack.click(me, question, "Red")
    await slack.click(me, await office.reply(card, "Ship?", "Approve", hurry=0.1), "Approve")
    await office.shows(card, "Done", hurry=0.1)
    await office.fill(me, question, "Change answer", {"Your choice": "Blue"})
    await settle(office)
    assert "Done" not in card.plain and "A redo needs confirming  ·  waiting on requester" in card.plain
    await slack.click(me, await office.reply(card, button="Keep it"), "Keep it")
    await office.shows(card, "Done", hurry=0.1)


@pytest.mark.parametrize("verbs", [["pause"], ["pause", "resume"], ["delete"]])
async def test_an_owner_hears_when_an_admin_changes_their_schedule(office, slack, verbs):
    me = office.requester
    await office.open()
    await slack.command(me, office.eng, "schedule daily: Write the digest")
    schedule_id = (await office.told(me, "Scheduled.")).controls[0].element["value"]
    for verb in ("pause", "resume"):
        await slack.command(me, office.eng, f"schedule {verb} {schedule_id}")
        await settle(office)
    for verb in verbs:
        await slack.command(office.admin, office.eng, f"schedule {verb} {schedule_id}")
        await settle(office)
    for verb, news in zip(verbs, slack.messages(slack.dm(me)), strict=True):
        assert f"admin {verb}d a schedule of yours" in news.plain and "Write the digest" in news.plain


async def test_a_note_says_which_of_two_runs_got_it_and_can_go_to_the_other(office, slack):
    me, card = (
        office.requester,
        await office.run(ask("Go?"), wait_for(), then={"Book": [(ask("When?"), wait_for())]}),
    )
    await office.reply(card, "Go?")
    await slack.shortcut(office.legal, card)
    await slack.submit(office.legal, {"Goal": "Book the venue"})
    await office.reply(card, "When?")

    async def told_runs():
        await settle(office)
        views = [await office.engine.view(run.id) for run in await office.database.read(runs.newest)]
        return {tree.root.goal: len(tree.root.notes) for tree in views}

    await slack.say(me, office.eng, "@cord Keep it small", card.ts)
    receipt = await office.told(me, "Passed on to the run “Plan the launch”")
    assert await told_runs() == {"Plan the launch": 1, "Book the venue": 0}
    for _ in range(2):
        await slack.click(me, receipt, "Send there too")
    assert await told_runs() == {"Plan the launch": 1, "Book the venue": 1}


@pytest.mark.parametrize(("typed", "under"), [("", "Goal"), ("schedule", "Channel")])
async def test_a_refused_form_stays_open_with_the_reason(office, slack, typed, under):
    me = office.requester
    await office.open()
    await slack.command(me, office.eng, typed)
    office.eng.ext_shared = True
    await slack.submit(me, {"Goal": "Plan"})
    assert "shared with another organisation" in slack.modal(me).errors[under]
    await settle(office)
    # Without a channel to change, they may have to close it, so they get a copy.
    assert [each.plain.endswith("Plan") for each in office.private(me)] == [True] * (under == "Goal")

    office.eng.ext_shared = False
    await slack.submit(me)
    assert slack.modal(me) is None


async def test_a_guest_is_refused_before_any_form_and_sees_no_playbook(office, slack):
    guest = slack.add_user("guest", guest=True)
    office.eng.members.add(guest.id)
    await office.open()
    await slack.command(office.requester, office.eng, "save playbook Merger: Value {target}")
    await settle(office)

    down = slack.faults.fail("users.info", 503, 10**6)
    await slack.command(guest, office.eng, "")
    assert "playbook" not in (await office.refused(guest, "Goal")).plain
    down.times = 0

    for typed in ("", "schedule", "playbook Merger"):
        await slack.command(guest, office.eng, typed)
    await settle(office)
    assert [each.plain[:17] for each in slack.ephemerals(guest)] == ["Only full members"] * 3
    assert slack.modal(guest) is None
    await slack.shortcut(guest, await slack.say(office.sre, office.eng, "A topic"))
    await office.refused(guest, "Only full members")


async def test_an_owner_hears_when_an_admin_changes_their_playbook(office, slack):
    await office.open()
    await slack.command(office.requester, office.eng, "save playbook Brief: Sum up {topic}")
    await settle(office)
    await slack.command(office.admin, office.eng, "playbooks")
    listing = await office.told(office.admin, "Brief")
    await office.fill(office.admin, listing, "Edit", {"Goal": "Audit"})
    assert "Sum up {topic}" in (await office.told(office.requester, "admin edited your playbook")).plain
    await slack.click(office.admin, listing, "Delete")
    assert "Audit" in (await office.told(office.requester, "admin deleted your playbook", hurry=0.1)).plain


async def test_a_forms_file_that_cannot_be_fetched_is_refused_in_the_thread(office, slack):
    me = office.requester
    card = await office.run(spawn("Sign it", assignee=me.id), wait_for())
    file = slack.add_file(me, "nda.txt", b"Signed")
    file.withheld = "tombstone"
    await office.fill(me, await office.reply(card, "Sign it", "Answer"), "Answer", {"Files": [file]})
    refusal = await office.told(me, "Cord cannot open it")
    assert refusal in slack.ephemerals(me) and refusal.thread_ts == card.ts
