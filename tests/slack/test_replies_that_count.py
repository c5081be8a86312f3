"""A reply reaches its agent as its author last wrote it, and whoever must act next is told."""

from cordbot.sandbox.script import ask, wait_for
from tests.slack.test_typed_replies import seen_by, start
from tests.slack.times import settle

TALK = {"intent": "other"}


async def test_an_answer_that_begins_like_a_command_counts(office, slack):
    status = ask("Status?", assignees=[office.sre.id])
    card, _ = await start(office, status, wait_for(), meanings={"search for": TALK})
    await slack.say(office.sre, office.eng, "@cord search for the launch date", card.ts)
    await office.told(office.sre, "Send as a note")
    await slack.say(office.sre, office.eng, "@cord Search is done, billing is late", card.ts)
    await settle(office)
    assert office.private(office.sre)[-1].buttons == ["Undo"]
    await office.final(card, hurry=0.1)
    assert "sre-lead: Search is done, billing is late" in seen_by(office, "Plan")


async def test_a_reply_that_did_not_count_follows_its_edits(office, slack):
    sre, legal = office.sre, office.legal
    peak = ask("Peak?", assignees=[sre.id, legal.id], quorum="all", deadline="PT1H")
    meanings = {"Maybe": {"intent": "unclear"}, "Will check": TALK}
    card, _ = await start(office, peak, wait_for(), meanings=meanings)
    doubtful = await slack.say(sre, office.eng, "Maybe 4K", card.ts)
    promise = await slack.say(legal, office.eng, "Will check", card.ts)
    await slack.edit(sre, doubtful, "Maybe 90K")
    await slack.edit(legal, promise, "It is 40K")
    await settle(office)
    office.clock.advance(3_600)
    await office.final(card, hurry=0.1)
    seen = seen_by(office, "Plan")
    assert "legal: It is 40K" in seen and "sre-lead (unconfirmed): Maybe 90K" in seen
    assert "Maybe 4K" not in seen and "Will check" not in seen


async def test_a_late_answer_follows_its_edits(office, slack):
    peak = ask("Peak?", assignees=[office.sre.id], deadline="PT1H", default="10K")
    card, _ = await start(office, peak, wait_for(), then={"later": [wait_for()] * 3})
    office.clock.advance(3_600)
    await office.final(card, hurry=0.1)
    late = await slack.say(office.sre, office.eng, "4K", card.ts)
    await slack.edit(office.sre, late, "40K")
    await office.model.until(lambda: "comes late: 40K" in seen_by(office, "Plan"), 4)


async def test_a_reply_whose_only_file_cannot_be_opened_is_not_silence(office, slack):
    peak = ask("Peak?", assignees=[office.sre.id], deadline="PT1H", default="10K")
    card, _ = await start(office, peak, wait_for())
    sheet = slack.add_drive_file(office.sre, "Load figures", "https://docs.google.com/spreadsheets/d/1")
    await slack.say(office.sre, office.eng, "", card.ts, files=[sheet])
    await office.told(office.sre, "did not count")
    office.clock.advance(3_600)
    await office.final(card, hurry=0.1)
    assert "sre-lead (unconfirmed): [attached, and not fetched: Load figures]" in seen_by(office, "Plan")


async def test_a_requester_who_asks_back_is_never_met_with_silence(office, slack):
    me = office.requester
    card, _ = await start(office, ask("Peak?"), wait_for(), meanings={"Which": {"intent": "question"}})
    for text in ("Which region?", "Which month?"):
        await slack.say(me, office.eng, text, card.ts)
    await settle(office)
    _, second = office.private(me)
    await slack.click(me, second, "Send to Cord")
    await office.model.until(lambda: "Which month?" in seen_by(office, "Plan"))


async def test_each_of_two_quick_reassignments_calls_its_own_newcomer(office, slack):
    newcomer = slack.add_user("newcomer")
    office.eng.members.add(newcomer.id)
    peak = ask("Peak?", assignees=[office.sre.id, office.legal.id], quorum="all")
    card, question = await start(office, peak, wait_for())
    await settle(office)
    slack.faults.fail("chat.postMessage", 429, retry_after=5)
    await slack.pick(office.sre, question, office.admin)
    await slack.pick(office.legal, question, newcomer)
    await settle(office)
    assert office.pings(card)[2:] == ["admin", "newcomer"]
