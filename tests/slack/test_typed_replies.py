"""What becomes of a reply that an assignee types, whatever the fast tier makes of it."""

import json

import pytest

from cordbot.sandbox.model import Fault
from cordbot.sandbox.script import Latch, Script, approval, ask, call, goal_of, spawn, wait_for
from cordbot.store import runs
from tests.slack.test_away import leave

ANSWER = {"intent": "answer", "questions": [1]}


async def listen(office, *plan, meanings=None, explained=None, then=None):
    """`meanings` maps how a reply begins to the fast tier's result. Any other reply is an answer."""
    agents = Script({"Plan": [plan, *(then or {}).pop("later", [])]} | (then or {}))

    def fast_tier(request):
        if request.tools == ["Explanation"]:
            return call("Explanation", text=explained)
        reply = json.loads(request.first_text)["reply"]
        meant = next((each for start, each in (meanings or {}).items() if reply.startswith(start)), ANSWER)
        return meant if isinstance(meant, Fault) else call("ReplyMeaning", **meant)

    await office.open(lambda request: (agents if goal_of(request) else Script(default=fast_tier))(request))


async def start(office, *plan, **options):
    await listen(office, *plan, **options)
    card = await office.run()
    return card, await office.reply(card, button="Don't know" if "approval" not in str(plan) else "Approve")


def seen_by(office, goal):
    return "\n".join(each.text for each in office.model.requests if goal_of(each).startswith(goal))


async def test_an_answer_grows_follows_edits_and_is_undone_one_message_at_a_time(office, slack):
    sre, both = office.sre, [office.sre.id, office.legal.id]
    card, question = await start(office, ask("Peak?", assignees=both, quorum="all"), wait_for())
    first = await slack.say(sre, office.eng, "About 4K", card.ts, files={"load.txt": b"40000"})
    counted = await office.told(sre, "counts as your answer")
    await slack.say(sre, office.eng, "On Mondays", card.ts)
    added = await office.told(sre, "now part of your answer")
    await slack.edit(sre, first, "About 40K")
    await office.shows(question, "About 40K On Mondays (files: load.txt)", hurry=0.1)
    await slack.click(sre, added, "Undo")
    await office.shows(question, "About 40K (files: load.txt)", hurry=0.1)
    await slack.click(sre, counted, "Undo")
    await office.shows(question, "0 of 2 answers", hurry=0.1)
    [run] = await office.database.read(runs.newest)
    assert run.spent == pytest.approx(sum(each.dollars for each in office.model.requests))


async def test_work_that_began_on_an_answer_hears_its_addition_and_waits_again_after_undo(office, slack):
    asked = ask("Peak?", label="peak", assignees=[office.sre.id])
    plan = asked, spawn("Size it", blocked_by=["peak"]), wait_for()
    then = {"Size": [latch := Latch(), Latch()], "later": [wait_for()] * 4}
    card, question = await start(office, *plan, then=then)
    await slack.say(office.sre, office.eng, "40K", card.ts)
    await latch.entered.wait()
    await slack.say(office.sre, office.eng, "And 90K in December", card.ts)
    added = await office.told(office.sre, "now part of your answer")
    latch.release()
    await office.model.until(lambda: "90K in December" in seen_by(office, "Size"))
    await slack.click(office.sre, added, "Undo")
    await slack.click(office.sre, await office.told(office.sre, "counts as your answer"), "Undo")
    await office.until(lambda: "Answer" in question.buttons, hurry=0.1)
    await office.fill(office.sre, question, "Answer", {"Files": {"peak.csv": b"day,peak\n1,5"}})
    await office.model.until(lambda: "sre-lead: (files: peak.csv)" in seen_by(office, "Size"))


async def test_what_is_doubtful_gets_an_offer_and_still_reaches_the_agent(office, slack):
    meanings = {"Down": Fault(529), "Both": {"intent": "answer", "questions": [1, 2]}}
    meanings["Green"] = ANSWER | {"options": ["Green"]}
    team = [office.sre.id, office.legal.id, office.admin.id, office.requester.id]
    plan = (
        ask("Colour?", "Red", "Blue", assignees=team, quorum="all", deadline="PT1H", default="Red"),
        ask("Size?", assignees=[office.legal.id], deadline="PT1H", default="Small"),
    )
    card, _ = await start(office, *plan, wait_for(), meanings=meanings)
    await slack.say(office.sre, office.eng, "Down with red", card.ts)
    await slack.say(office.legal, office.eng, "Both are up to you", card.ts)
    await slack.say(office.admin, office.eng, "Blue", card.ts, through=slack.add_user("helper", bot=True))
    await slack.say(office.requester, office.eng, "Green", card.ts)
    for user, offers in ((office.sre, 1), (office.legal, 2), (office.admin, 1), (office.requester, 1)):
        assert (await office.told(user, "Was that your answer?")).buttons == ["Use as my answer"] * offers
    office.clock.advance(3_600)
    await office.final(card, hurry=0.1)
    for said in ("sre-lead (unconfirmed): Down with red", "admin (unconfirmed): Blue", "Assumed"):
        assert said in seen_by(office, "Plan")


async def test_a_question_back_that_cord_cannot_answer_goes_to_the_requester(office, slack):
    meanings = {"Which": {"intent": "question"}}
    card, question = await start(
        office, ask("Peak?", assignees=[office.sre.id]), wait_for(), meanings=meanings
    )
    await slack.say(office.sre, office.eng, "Which region, @legal?", card.ts)
    assert (await office.reply(card, "Which region")).pings == {office.sre.id, office.requester.id}
    assert "Answer" in question.buttons


async def test_a_typed_yes_approves_nothing_and_every_reviewers_comment_reaches_the_revision(office, slack):
    sre, legal, admin = office.sre, office.legal, office.admin
    gate = approval("Send it?", blocked_by=["draft"], assignees=[sre.id, legal.id, admin.id], quorum="all")
    revising = Latch("Overtaken by the comments.")

    def draft(request):
        return revising if "<earlier_attempt>" in request.text else "Prices rise. It starts today."

    then = {
        "Draft": [draft, "Prices rise. It starts in May."],
        "later": [(call("retry", node="draft"), wait_for())],
    }
    card, question = await start(office, spawn("Draft", label="draft"), gate, wait_for(), then=then)
    await slack.say(admin, office.eng, "Yes, approved", card.ts)
    await office.told(admin, "Was that your answer?")
    assert "0 of 3 approvals" in question.plain
    await slack.click(legal, question, "Request changes")
    await office.window(legal)
    await office.fill(sre, question, "Request changes", {"What should change?": "Not today."})
    await revising.entered.wait()
    await slack.submit(legal, {"What should change?": "Give notice."})
    await office.window(legal, "passed that on to the revision")
    await office.until(lambda: "no longer applies" in question.plain, hurry=0.1)
    await office.fill(admin, question, "Add a comment", {"What else should change?": "Name the plans."})
    await slack.say(sre, office.eng, "And drop the jargon", card.ts)
    await office.told(sre, "passed that on to the revision")
    revising.release()
    second = await office.reply(card, "Changed since the last round", "Approve", hurry=0.1)
    assert "➖ It starts today." in second.plain and "➕ It starts in May." in second.plain
    assert "➕ Prices" not in second.plain
    for comment in ("Not today.", "Give notice.", "Name the plans.", "drop the jargon"):
        assert comment in seen_by(office, "Draft")


async def test_delete_and_a_bare_yes_or_no_start_no_run(office, slack):
    await office.open()
    for text in ("delete", "remove it", "yes", "No."):
        await slack.command(office.requester, office.eng, text)
    await slack.say(office.requester, slack.dm(office.requester), "yes please")
    told = await office.until(lambda: len(said := office.private(office.requester)) > 5 and said, hurry=0.1)
    assert sum("Run as a goal" in each.buttons for each in told) == 5
    assert office.model.requests == []


async def test_an_answer_after_the_backup_took_over_is_passed_on_and_undo_takes_back_a_final(office, slack):
    asked = ask("Peak?", assignees=[office.sre.id], backup=[office.legal.id], deadline="PT1H")
    card, question = await start(office, asked, wait_for(), then={"later": [wait_for()]})
    await slack.click(office.sre, question, "Answer")
    await office.window(office.sre)
    office.clock.advance(3_600)
    await office.reply(card, "Moved to the backup", hurry=0.1)
    await slack.submit(office.sre, {"Your answer": "40K"})
    await office.window(office.sre, "late answer")
    await office.model.until(lambda: "comes late: 40K" in seen_by(office, "Plan"))

    await slack.say(office.legal, office.eng, "No more than 50K", card.ts)
    await office.final(card, hurry=0.1)
    await slack.click(office.legal, await office.told(office.legal, "counts as your answer"), "Undo")
    await office.until(lambda: "Answer" in question.buttons and not office.finals(card), hurry=0.1)
    await slack.say(office.legal, office.eng, "60K", card.ts)
    await office.final(card, hurry=0.1)
    heard = office.model.requests[-1].last_text
    assert "legal: 60K" in heard and "50K" not in heard


STATUS = [
    {"label": "What did you finish this week, and what is still in review with somebody else?"},
    {"label": "State", "options": ["On track", "Late"]},
    {"label": "Days left", "type": "number", "value": 5},
]
DONE = STATUS[0]["label"]
TALK = {"What": {"intent": "question"}, "lunch": {"intent": "other"}}


async def test_a_form_is_answered_by_typing(office, slack):
    sre, legal, admin = office.sre, office.legal, office.admin
    meanings = TALK | {
        "Shipped": ANSWER | {"fields": {DONE: "Search", "state": "on track", "Days left": "a few"}},
        "Two": ANSWER | {"fields": {"Days left": 2}},
        "Stuck": ANSWER | {"fields": {"State": "Late"}},
    }
    team = [sre.id, legal.id, admin.id]
    form = ask("Status?", kind="form", fields=STATUS, assignees=team, quorum="all", deadline="PT1H")
    card, question = await start(office, form, wait_for(), meanings=meanings, explained="Working days.")
    assert DONE in question.plain
    await slack.say(admin, office.eng, "lunch anyone?", card.ts)
    await slack.say(admin, office.eng, "What are days?", card.ts)
    assert (await office.reply(card, "Working days.")).pings == {admin.id}

    await slack.say(sre, office.eng, "Shipped search, all fine", card.ts)
    assert "Not filled in: Days left" in (await office.told(sre, "counts as your answer")).plain
    await slack.say(sre, office.eng, "Two more days", card.ts)
    added = await office.told(sre, "now part of your answer")
    assert added.buttons == ["Undo"]
    await office.shows(question, "State: On track · Days left: 2", hurry=0.1)
    await slack.click(sre, added, "Undo")
    await office.shows(question, "State: On track · Not filled in: Days left", hurry=0.1)

    await slack.say(legal, office.eng, "Stuck on the vendor", card.ts)
    counted = await office.told(legal, "counts as your answer")
    await office.fill(legal, counted, "Fill in the rest", {DONE: "The contract"})
    office.clock.advance(3_600)
    await office.final(card, hurry=0.1)
    seen = seen_by(office, "Plan")
    assert f"In their words: Stuck on the vendor\n{DONE}: The contract\nState: Late\nDays left: 5" in seen
    assert "In their words: Shipped search, all fine" in seen and "Two more days" not in seen
    assert "No answer from" not in seen


async def test_rows_and_anonymous_polls_answer_a_question_back_but_count_only_their_buttons(office, slack):
    sre, legal = office.sre, office.legal
    sheet = {"file": "seats.csv", "show": ["Tool"], "owners": {"*": sre.id}}
    rows = ask("Seats?", kind="form", fields=[{"label": "Seats"}], sheet=sheet, deadline="PT1H")
    voters = [legal.id, office.admin.id, office.requester.id]
    poll = ask("Four days?", "Aye", "Nay", assignees=voters, visibility="anonymous", deadline="PT1H")
    await listen(office, rows, poll, wait_for(), meanings=TALK, explained="This year's.")
    files = {"seats.csv": b"Tool,Seats\nPager,4\nWiki,\n"}
    root = await slack.say(office.requester, office.eng, "@cord Plan seats", files=files)
    message = await office.reply(root, button="Review my rows")
    await office.reply(root, button="Aye")
    for user in (sre, legal):
        await slack.say(user, office.eng, "What period?", root.ts)
        await office.until(
            lambda user=user: any(each.pings == {user.id} for each in office.replies(root, "💬"))
        )
    assert any("Wiki" in each.first_text for each in office.model.requests if each.tools == ["Explanation"])
    await slack.say(legal, office.eng, "Nay from me", root.ts)
    assert not (await office.told(legal, "only its buttons count")).buttons
    await slack.say(sre, office.eng, "We dropped the wiki", root.ts)
    await office.fill(sre, await office.told(sre, "once you confirm it"), "Review my rows", {})
    await office.shows(message, "1 of 2 rows", hurry=0.1)
    office.clock.advance(3_600)
    await office.final(root, hurry=0.1)
    assert "sre-lead (unconfirmed): We dropped the wiki" in seen_by(office, "Plan")
    assert "Nay from me" not in seen_by(office, "Plan")


async def test_a_hidden_poll_hides_an_absent_persons_answer_and_takes_no_undo_once_shown(office, slack):
    sre, admin = office.sre, office.admin
    poll = ask("Who leads?", assignees=[sre.id], visibility="after_close")
    await listen(office, poll, wait_for())
    await leave(office, sre, admin, when="until tomorrow")
    card = await office.run()
    question = await office.reply(card, "stands in for", "Answer")
    await slack.say(sre, office.eng, "Not me again", card.ts)
    await office.told(sre, "as a late answer")
    await office.settled()
    assert "Not me again" not in question.plain + seen_by(office, "Plan")
    await slack.say(admin, office.eng, "The newcomer", card.ts)
    counted = await office.told(admin, "counts as your answer")
    await office.final(card, hurry=0.1)
    assert "sre-lead (late): Not me again" in seen_by(office, "Plan")
    await slack.click(admin, counted, "Undo")
    await office.told(admin, "can no longer be changed")


async def test_more_words_do_not_change_an_answer_that_approvers_have_been_shown(office, slack):
    price = ask("Price?", label="price", assignees=[office.sre.id])
    gate = approval("Quote it?", label="gate", blocked_by=["price"], assignees=[office.legal.id])
    plan = price, gate, spawn("Quote", blocked_by=["gate"]), wait_for()
    await listen(office, *plan, then={"Quote": [Latch()], "later": [wait_for()] * 3})
    card = await office.run()
    await office.reply(card, "Price?", "Answer")
    await slack.say(office.sre, office.eng, "$40", card.ts)
    review = await office.reply(card, "$40", "Approve")
    await slack.say(office.sre, office.eng, "Make that $90", card.ts)
    await office.told(office.sre, "as a late answer")
    await office.model.until(lambda: "no approval covers: Make that $90" in seen_by(office, "Plan"))
    await slack.click(office.legal, review, "Approve")
    await office.model.until(lambda: "$40" in seen_by(office, "Quote"))
    assert "$90" not in seen_by(office, "Quote")
