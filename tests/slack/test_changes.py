"""People change their minds, and the thread and the record keep telling the truth."""

import pytest

from cordbot.sandbox.script import approval, ask, call, in_turn, serial, spawn, wait_for


async def redo_form(office, card, step=None):
    me = office.requester
    await office.slack.click(me, card, "Details")
    if step:
        await office.slack.pick(me, await office.window(me), step)
    await office.slack.click(me, await office.window(me, "Agent (spawn)" if step else "whole run"), "Redo")
    return await office.window(me, "What should be different?")


async def newer_final(office, card, old):
    return await office.until(lambda: [m for m in office.finals(card) if m.ts != old.ts], True, hurry=0.2)


@pytest.mark.parametrize("questions", [1, 2])
async def test_two_changes_under_one_approval_are_both_made_before_the_work_is_redone(
    office, slack, questions
):
    people, shown = [office.sre, office.legal], []

    def size_it(request):
        shown.append(request.first_text)
        return f"Sizing {len(shown)}"

    ids = [each.id for each in people]
    groups = [ids] if questions == 1 else [ids[:1], ids[1:]]
    asks = [ask(f"Load {n}?", "Low", "High", assignees=each, quorum="all") for n, each in enumerate(groups)]
    work = spawn("Size it", blocked_by=[f"#{n + 1}" for n in range(questions)])
    card = await office.run(*asks, serial(work, approval("Buy?")), wait_for(), then={"Size it": size_it})
    asked = [await office.reply(card, f"Load {n % questions}?", "Low") for n in range(2)]
    for person, question in zip(people, asked, strict=True):
        await slack.click(person, question, "Low")
    await slack.click(office.requester, await office.reply(card, "Buy?", "Approve"), "Approve")
    await office.final(card)

    for person, question in zip(people, asked, strict=True):
        await office.fill(person, question, "Change answer", {"Your choice": "High"})
    await slack.click(office.requester, await office.reply(card, "legal wants to change", "Redo"), "Redo")

    await office.reply(card, "Sizing 2", "Approve", hurry=0.2)
    assert "sre-lead: High" in shown[1] and "legal: High" in shown[1]
    await office.reply(card, "this change was made too", hurry=0.2)


@pytest.mark.parametrize(
    ("first", "change", "expected"),
    [
        (None, {"Comment": "Actually about 500"}, "requester: Actually about 500\n"),
        ("About 500", {"Your choice": ">100K"}, "requester: >100K\n"),
    ],
)
async def test_a_changed_choice_keeps_nothing_of_the_old_one(office, slack, first, change, expected):
    me = office.requester
    card = await office.run(ask("Users?", "<1K", ">100K"), wait_for())
    question = await office.reply(card, "Users?", "Other…")
    if first:
        await office.fill(me, question, "Other…", {"Your answer": first})
    else:
        await slack.click(me, question, ">100K")
    old = await office.final(card)
    await office.fill(me, question, "Change answer", change)
    assert f"*Decided:* #1 Users? → {expected}" in (await newer_final(office, card, old)).plain


@pytest.mark.parametrize("giving_up", ["stop", "skip"])
async def test_approving_after_a_rejection_starts_the_step_and_drops_the_objection(office, slack, giving_up):
    plan = serial(approval("Ship?", assignees=[office.legal.id]), spawn("Ship it")), wait_for()
    turns = [plan, call(giving_up, node="#2"), "Not shipped.", "Shipped."]
    card = await office.run(then={"Plan": turns})
    gate = await office.reply(card, "Ship?", "Reject")
    await office.fill(office.legal, gate, "Reject", {"Why?": "Breaches the enterprise contracts"})
    old = await office.final(card)

    await slack.click(office.legal, gate, "Change answer")
    await office.window(office.legal, "starts after all:* #2 Ship it")
    await slack.submit(office.legal, {"Your decision": "Approve"})

    final = await newer_final(office, card, old)
    assert "*Decided:* #1 Ship? → legal: Approved\n" in final.plain
    assert office.replies(card, "Result of Ship it.") and "Stopped" not in final.plain


@pytest.mark.parametrize("choice", ["Release", "Keep stopped"])
async def test_a_retry_that_could_repeat_what_a_person_stopped_waits_for_them(office, slack, choice):
    attempts = []

    def lead(_):
        attempts.append(1)
        plan = serial(spawn("Draft"), approval("OK?", assignees=[office.legal.id])), wait_for()
        return "Second attempt." if attempts[1:] else plan

    lead_turns = [lead, (spawn("Mail everyone"), wait_for()), (call("retry", node="#2"), wait_for())]
    root_turns = [(spawn("Lead"), wait_for()), (call("retry", node="#1"), wait_for())]
    card = await office.run(then={"Plan": root_turns, "Lead": lead_turns})
    gate = await office.reply(card, "OK?", "Approve")
    await office.fill(office.legal, gate, "Request changes", {"What should change?": "Tone"})
    await slack.click(office.legal, await office.reply(card, "Mail everyone", "Release"), "Keep stopped")
    await office.shows(gate, "no longer applies")
    await slack.click(office.legal, await office.reply(card, "OK?", "Approve"), "Approve")

    asked = await office.reply(card, "could repeat work that legal stopped: Mail everyone", "Release")
    assert len(attempts) == 1 and office.legal.id in asked.pings
    await slack.click(office.legal, asked, choice)
    await office.final(card, hurry=0.2)
    assert len(attempts) == (2 if choice == "Release" else 1)


async def test_a_final_is_marked_once_its_approval_is_taken_back_and_the_next_says_who_did(office, slack):
    turns = [(approval("Renew?", assignees=[office.legal.id]), wait_for()), "Renew for $48,000."]
    card = await office.run(then={"Plan": [*turns, (ask("Now what?"), wait_for()), "Do not renew."]})
    gate = await office.reply(card, "Renew?", "Approve")
    await slack.click(office.legal, gate, "Approve")
    old = await office.final(card)

    await office.fill(office.legal, gate, "Change answer", {"Your decision": "Reject", "Comment": "Too dear"})

    await office.shows(old, "no longer stands.* legal changed their answer to #1.")
    assert "Renew for $48,000." in old.plain and "Approved" not in old.plain
    await slack.click(office.requester, await office.reply(card, "Now what?", "Answer"), "Don't know")
    final = await newer_final(office, card, old)
    assert "legal changed their answer from “Approved” to “Rejected: Too dear”." in final.plain


async def test_a_redone_result_is_marked_and_its_neighbours_stay(office, slack):
    quotes = in_turn("It costs $10.", "It costs $20.")
    then = {"Quote": quotes, "Terms": "See https://example.com/terms"}
    card = await office.run(spawn("Quote"), spawn("Terms"), wait_for(), then=then)
    old, result = await office.final(card), await office.reply(card, "It costs $10.")

    await redo_form(office, card, "✅ #1 Quote")
    await slack.submit(office.requester, {"What should be different?": "With tax"})

    final = await newer_final(office, card, old)
    await office.shows(result, "This result no longer stands.", hurry=0.2)
    await office.shows(old, "This answer no longer stands.", hurry=0.2)
    assert "$10" not in result.plain and office.replies(card, "example.com/terms")
    assert "requester asked for it again. With tax" in (await office.reply(card, "It costs $20.")).plain
    assert "*Changed:* #1 Quote → requester asked for it again. With tax" in final.plain


async def test_a_redone_result_is_marked_in_a_stopped_question_too(office, slack):
    plan = spawn("Quote"), ask("Fair?", blocked_by=["#1"]), ask("Enough?"), wait_for(nodes=["#3"])
    then = {"Plan": [plan, call("stop", node="#2")], "Quote": in_turn("It costs $10.", "It costs $20.")}
    card = await office.run(then=then)
    question = await office.reply(card, "Fair?", "Answer")
    await slack.click(office.requester, await office.reply(card, "Enough?", "Answer"), "Don't know")
    await office.final(card)
    await redo_form(office, card, "✅ #1 Quote")
    await slack.submit(office.requester, {})
    await office.shows(question, "This result no longer stands.", hurry=0.2)
    assert "It costs" not in question.plain


async def test_an_objection_stays_under_the_text_that_its_author_saw(office, slack):
    reworded = call("retry", node="#1", prompt="Pay $9,000?"), wait_for()
    card = await office.run(then={"Plan": [(approval("Pay $48,000?"), wait_for()), reworded]})
    first = await office.reply(card, "Pay $48,000?", "Approve")
    await office.fill(office.requester, first, "Request changes", {"What should change?": "Far too much"})
    await office.reply(card, "Pay $9,000?", "Approve")
    await office.shows(first, "no longer applies")
    assert "Pay $48,000?" in first.plain and "Far too much" in first.plain and "9,000" not in first.plain


async def test_redo_on_the_root_names_the_steps_and_answers_that_it_discards(office, slack):
    card = await office.run(spawn("Audit"), ask("Go?", "Yes", "No", assignees=[office.sre.id]), wait_for())
    await slack.click(office.sre, await office.reply(card, "Go?", "Yes"), "Yes")
    await office.final(card)
    form = (await redo_form(office, card)).plain
    assert "discarded:* #1 Audit · #2 Go?" in form and "lost from:* sre-lead" in form
    assert "No other step" not in form


async def test_a_run_that_a_declined_task_ends_does_not_read_as_not_approved(office, slack):
    plan = serial(spawn("Get a quote", assignee=office.sre.id), approval("Buy?")), wait_for()
    card = await office.run(then={"Plan": [plan, call("stop", node="#2")]})
    await office.fill(office.sre, await office.reply(card, "quote", "Decline"), "Decline", {"Why?": "Away"})
    assert "Task #1 was declined, so nobody was asked for approval #2." in (await office.final(card)).plain
    await office.until(lambda: "Stop" not in card.buttons, hurry=0.2)
    assert "⏹️ Stopped" in card.plain and "Not approved" not in card.plain


async def test_a_question_closed_unanswered_has_no_tick_and_is_in_the_record(office, slack):
    card = await office.run(ask("Scale?", assignees=[office.sre.id]), wait_for())
    question = await office.reply(card, "Scale?", "Close now")
    await slack.click(office.requester, question, "Close now")
    final = await office.final(card)
    assert "*Unanswered:* #1 Scale? → Closed by requester; no answer from sre-lead" in final.plain
    await office.shows(question, "➖ Scale?")
    await office.shows(card, "➖ #1 Scale?", hurry=0.2)


async def test_a_hidden_poll_cannot_be_changed_once_its_votes_are_shown(office, slack):
    both = [office.sre.id, office.legal.id]
    poll = ask("Who?", "Ann", "Bo", assignees=both, quorum="all", visibility="after_close")
    card = await office.run(poll, wait_for())
    question = await office.reply(card, "Who?", "Ann")
    await slack.click(office.sre, question, "Ann")
    await slack.click(office.sre, await office.reply(card, "Who?", "Change answer"), "Change answer")
    await office.window(office.sre)
    await slack.click(office.legal, question, "Bo")
    await office.shows(question, "legal:* Bo")
    assert "Change answer" not in question.buttons

    await slack.submit(office.sre, {"Your choice": "Bo"})
    await office.window(office.sre, "can no longer be changed")
    assert "sre-lead: Ann" in (await office.final(card)).plain


async def test_a_poll_that_is_open_to_anyone_cannot_be_reassigned(office):
    card = await office.run(ask("Lunch?", "Soup", "Rice", assignees=["anyone"], quorum="all"), wait_for())
    poll = await office.reply(card, "Lunch?", "Soup")
    assert "reassign" not in [control.element.get("action_id") for control in poll.controls]


async def test_a_reassigned_question_that_anyone_may_still_answer_says_so(office, slack):
    card = await office.run(ask("Lunch?", "Soup", "Rice", assignees=["anyone"], quorum=2), wait_for())
    question = await office.reply(card, "Lunch?", "Soup")
    await slack.pick(office.requester, question, office.sre)
    await office.shows(question, "@sre-lead or anyone here")
    await office.settled()
    assert "open to anyone" in card.plain and "waiting on" not in card.plain
