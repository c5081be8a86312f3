"""Notes, `modify`, the check before many people are pinged, and what the thread and the final show."""

import re

import pytest

from cordbot.sandbox.script import Latch, approval, ask, call, goal_of, spawn, wait_for
from tests.slack.times import settle


def sent_to(office, goal):
    return [each for each in office.model.requests if goal_of(each).startswith(goal)]


@pytest.fixture
def crowd(office, slack):
    people = [slack.add_user(name) for name in ("ana", "ben", "cy", "dee", "eli", "fay", "gus")]
    office.eng.members.update(each.id for each in people)
    return people


def ids(people):
    return [each.id for each in people]


async def test_an_approver_is_not_asked_about_a_price_that_a_note_has_corrected(office, slack):
    pricing, weighing = Latch("It costs $10."), Latch()
    plan = (
        spawn("Price it", label="price"),
        approval("Publish?", assignees=[office.legal.id], blocked_by=["price"], label="gate"),
        spawn("Announce", blocked_by=["gate"]),
        wait_for(),
    )
    weighing.then = call("modify", node="price", prompt="Use $12."), wait_for()

    def price(request):
        return "It costs $12." if "Use $12." in request.first_text else pricing

    card = await office.run(then={"Plan": [plan, weighing], "Price": price})
    await office.until(pricing.entered.is_set, hurry=0.1)
    await slack.say(office.sre, office.eng, "Finance moved it to $12.", thread_ts=card.ts)
    await slack.say(office.requester, office.eng, "@cord use the figure above", thread_ts=card.ts)
    await office.until(weighing.entered.is_set, hurry=0.1)
    pricing.release()
    await office.reply(card, "It costs $10.", hurry=0.1)
    await settle(office)
    assert office.pings(card) == []

    weighing.release()
    question = await office.reply(card, "Publish?", "Approve", hurry=0.1)
    assert "$12" in question.plain and "$10" not in question.plain
    await slack.click(office.legal, question, "Approve")
    await office.final(card, hurry=0.1)
    told = sent_to(office, "Announce")[0].first_text
    assert "use the figure above</note>" in told and "sre-lead: Finance moved it to $12." in told
    assert office.pings(card) == ["legal", "requester"]


async def test_the_requester_edits_who_is_asked_what_before_a_crowd_is_pinged(office, slack, crowd):
    plan = ask("Status?", assignees=ids(crowd[:6]), quorum="all"), ask("Lunch?", assignees=ids(crowd[6:]))
    card = await office.run(*plan, wait_for())
    check = await office.reply(card, "7 people whom you did not name", "Edit…", hurry=0.1)
    assert "ana, ben, cy, dee, eli, fay" in check.plain and "Lunch?" in check.plain
    assert [each.label for each in check.controls] == ["Ask them", "Edit…", "Don't ask"]
    await slack.click(crowd[0], check, "Edit…")
    await office.told(crowd[0], "Only they can", hurry=0.1)
    assert office.pings(card) == ["requester"]

    edits = {"#1 says": "What shipped?", "#1 goes to": [crowd[1], office.sre], "#2 goes to": []}
    await office.fill(office.requester, check, "Edit…", edits)
    await office.reply(card, "What shipped?", "Answer", hurry=0.1)
    await settle(office)
    assert sorted(office.pings(card)) == ["ben", "requester", "sre-lead"]
    assert not office.replies(card, "Lunch?", "Answer")


@pytest.mark.parametrize(("button", "pinged"), [("Ask them", 7), ("Don't ask", 0)])
async def test_a_crowd_asked_one_by_one_waits_for_the_requester(office, slack, crowd, button, pinged):
    card = await office.run(*(ask(f"Status {each.name}?", assignees=[each.id]) for each in crowd), wait_for())
    await slack.click(office.requester, await office.reply(card, "did not name", button, hurry=0.1), button)
    await (office.reply(card, "Status gus?", "Answer", 0.5) if pinged else office.final(card, hurry=0.5))
    assert len(set(office.pings(card)) - {"requester"}) == pinged


@pytest.mark.parametrize("goal", ["Plan it with Ana and Bén", "Plan it with #eng", "Plan it with @crew"])
async def test_people_who_were_named_are_asked_at_once(office, slack, crowd, goal):
    slack.add_group("crew", crowd)
    card = await office.run(goal=goal, then={"Plan": [(ask("Status?", assignees=ids(crowd)), wait_for())]})
    await office.reply(card, "Status?", "Answer", hurry=0.1)
    assert len(office.pings(card)) == 7 and not office.replies(card, "did not name")


async def test_a_draft_is_shown_revised_and_delivered_whole_under_its_title(office, slack):
    draft = "Dear all, " + "we move to the new office soon. " * 120 + "Bring a plant."
    gate = approval("May this go out to everyone?", title="Move notice", draft="Dear all, bye.", label="gate")
    revise = call("modify", node="gate", draft=draft), spawn("Translate", blocked_by=["gate"])
    card = await office.run(then={"Plan": [(gate, wait_for()), (*revise, wait_for(result_from="gate"))]})
    first = await office.reply(card, "Dear all, bye.", "Approve", hurry=0.1)
    await office.fill(office.requester, first, "Request changes", {"What should change?": "Say more."})
    second = await office.reply(card, "Bring a plant.", "Approve", hurry=0.1)
    await slack.click(office.requester, second, "Approve")
    final = await office.final(card, hurry=0.1)
    assert draft in sent_to(office, "Translate")[0].first_text and draft in final.plain
    assert "#1 Move notice → requester: Approved" in final.plain
    await office.shows(card, "#1 Move notice", hurry=0.1)


async def test_results_never_bury_a_question_and_pasted_answers_never_make_a_report(office, slack):
    plan = spawn("Early"), ask("Numbers?", label="numbers"), spawn("Lead", blocked_by=["numbers"]), wait_for()
    card = await office.run(then={"Plan": [plan, "Yes."], "Lead": [(spawn("Inner"), wait_for())]})
    question = await office.reply(card, "Numbers?", "Answer", hurry=0.1)
    await office.shows(card, "✅ #1 Early", hurry=0.1)
    await settle(office)
    assert slack.thread(card)[-1] is question
    await office.fill(office.requester, question, "Answer", {"Your answer": "| 1 | 2 |\n" * 250})
    final = await office.final(card, hurry=0.1)
    assert office.replies(card, "Result of Lead") and not office.replies(card, "Result of Inner")
    assert "| 1 |" not in final.plain and "short version" not in final.plain
    assert not any(each.files for each in slack.thread(card))


async def test_a_quick_answer_appears_once(office, slack):
    card = await office.run("Forty-two.")
    final = await office.final(card, hurry=0.1)
    await office.shows(card, "Done", hurry=0.1)
    assert [each for each in {card.ts: card, final.ts: final}.values() if "Forty-two" in each.plain] == [
        final
    ]


async def test_the_root_knows_the_channel_and_a_follow_up_knows_who_took_part(office, slack):
    outsider = slack.add_user("outsider")
    card = await office.run(ask("Sure?", "Yes", "No", assignees=[outsider.id]), wait_for())
    assert (
        f"sre-lead (id {office.sre.id}): @sre-lead, Site reliability" in sent_to(office, "Plan")[0].first_text
    )
    await slack.click(outsider, await office.reply(card, "Sure?", "Yes", hurry=0.1), "Yes")
    await office.final(card, hurry=0.1)
    await slack.say(office.requester, office.eng, "@cord Ask them again", thread_ts=card.ts)
    [follow_up] = await office.until(lambda: sent_to(office, "Ask them"), hurry=0.1)
    assert f"outsider (id {outsider.id})" in follow_up.first_text


async def test_find_people_ignores_accents_and_endings_and_ranks_partial_matches(office, slack):
    slack.add_user("josé", title="Designer")
    slack.add_user("søren", title="Security engineer")
    slack.add_user("mia", title="Data engineer")
    queries = "Jose", "designers", "Soren", "data engineering manager", "plumber"
    card = await office.run(tuple(call("find_people", query=each) for each in queries))
    await office.final(card, hurry=0.1)
    outputs = [
        each for each in sent_to(office, "Plan")[1].body["messages"][-1]["content"] if "content" in each
    ]
    found = [re.findall(r"(\w+) \(id ", str(each["content"]).replace("\\n", " ")) for each in outputs]
    assert found == [["josé"], ["josé"], ["søren"], ["mia", "søren"], []]
