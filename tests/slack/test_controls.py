"""The card's buttons, the engine's own decisions, and how results and the final are shown."""

import pytest

from cordbot.sandbox.model import Fault, Reply
from cordbot.sandbox.script import Latch, approval, ask, in_turn, spawn, wait_for


async def test_only_the_requester_or_an_admin_pauses_resumes_and_stops(office, slack):
    office.config = {"admins": [office.sre.id]}
    card = await office.run(ask("Ready?"), wait_for())
    await slack.click(office.legal, card, "Pause")
    await office.refused(office.legal, "Only requester")
    await slack.click(office.admin, card, "Pause")
    await office.shows(card, "Paused")
    await slack.click(office.requester, card, "Resume")
    await office.until(lambda: "Pause" in card.buttons)
    await slack.click(office.sre, card, "Stop")
    final = (await office.final(card)).plain
    assert "sre-lead stopped this run" in final and "*Stopped:* #1 Ready?\n" in final


async def test_details_opens_any_node_and_a_redo_under_an_approval_is_confirmed_first(office, slack):
    me, drafts = office.requester, iter(["First draft", "Second draft"])
    plan = spawn("Draft", prompt="Keep it warm."), approval("OK?", blocked_by=["#1"]), wait_for()
    card = await office.run(*plan, then={"Draft": lambda _: next(drafts)})
    await slack.click(me, await office.reply(card, "OK?", "Approve"), "Approve")
    await office.final(card)

    await slack.click(me, card, "Details")
    await slack.pick(me, await office.window(me), "✅ #1 Draft")
    details = await office.window(me, "Keep it warm.")
    assert "First draft" in details.plain
    await office.fill(me, details, "Redo", {"What should be different?": "Shorter"})
    await office.window(me, "so you must confirm first")
    await slack.click(me, await office.reply(card, button="Keep it"), "Redo")
    await office.reply(card, "Second draft", "Approve")


async def test_a_failed_root_asks_the_requester_and_can_be_retried(office, slack):
    card = await office.run(then={"Plan": in_turn(Fault(400), "Fine now.")})
    await slack.click(office.requester, await office.reply(card, "cannot go on", "Retry"), "Retry")
    assert "Fine now." in (await office.final(card)).plain


async def test_budget_is_added_through_a_form(office, slack):
    office.settings["CORD_RUN_BUDGET_USD"] = "0.01"
    card = await office.run()
    asked = await office.reply(card, button="Add budget")
    assert {"Wrap up", "Stop"} <= set(asked.buttons)
    await office.shows(card, "waiting on requester")
    assert "Working" not in card.plain
    await office.fill(office.requester, asked, "Add budget", {})
    assert "Result of Plan the launch." in (await office.final(card)).plain


async def test_a_quiet_channel_gets_only_questions_failures_and_the_final(office, slack):
    office.config = {"channels": {office.eng.id: {"quiet": True}}}
    plan = [(spawn("Works"), spawn("Breaks"), wait_for()), (ask("Go on?", "Yes", "No"), wait_for())]
    card = await office.run(then={"Plan": plan, "Breaks": Fault(400)})
    await slack.click(office.requester, await office.reply(card, "Go on?", "Yes"), "Yes")
    await office.final(card)
    assert office.replies(card, "❌ *#2 Breaks*") and not office.replies(card, "Result of Works")


@pytest.mark.parametrize("uploads_allowed", [True, False])
async def test_a_long_final_is_a_summary_and_a_whole_report(office, slack, uploads_allowed):
    slack.settings.uploads_allowed = uploads_allowed
    paragraphs = [f"Finding {number} is that the API is fine. " * 5 + "So be it." for number in range(70)]
    card = await office.run(then={"Plan": Reply("\n\n".join(paragraphs))})
    final = await office.final(card)
    *before, last = slack.thread(card)
    report = before[0].files[0].content.decode() if uploads_allowed else "".join(m.plain for m in before)
    assert last is final and paragraphs[0] in final.plain and "short version" in final.plain
    assert all(paragraph in report for paragraph in paragraphs)
    await slack.click(office.legal, final, "Full result")
    await office.window(office.legal, paragraphs[-1])


async def test_a_200_node_run_is_never_throttled_and_mentions_only_who_must_act(office, slack):
    office.settings["CORD_RUN_BUDGET_USD"] = "20"
    asks = [ask(f"Question {n}?", "Yes", "No", assignees=[office.sre.id]) for n in range(70)]
    teams = {f"Team {t}": [(*(spawn(f"Part {t}.{n}") for n in range(31)), wait_for())] for t in range(4)}
    hold = Latch()
    card = await office.run(*asks, *map(spawn, teams), spawn("Hold"), wait_for(), then=teams | {"Hold": hold})
    await office.until(lambda: len(office.replies(card, button="Yes")) == 70, hurry=0.5)
    await office.shows(card, "128 of 199", hurry=0.5)
    assert len(card.plain.splitlines()) < 30
    await slack.click(office.requester, card, "Stop")
    final = await office.final(card, hurry=0.5)

    assert not office.replies(card, "Result of Part")
    assert slack.thread(card)[-1] is final
    assert office.pings(card) == ["sre-lead", "requester"]
    assert not [each for each in slack.calls if each.outcome == "ratelimited"]


async def test_a_redo_to_confirm_shows_the_new_answer_and_the_work_it_undoes(office, slack):
    size = ask("Which size?", "Small", "Large", assignees=[office.sre.id])
    card = await office.run(size, approval("Order it?", blocked_by=["#1"]), wait_for())
    question = await office.reply(card, "Which size?", "Small")
    await slack.click(office.sre, question, "Small")
    await slack.click(office.requester, await office.reply(card, button="Approve"), "Approve")
    await office.final(card)
    await office.fill(office.sre, question, "Change answer", {"Your choice": "Large"})
    asked = (await office.reply(card, button="Keep it")).plain
    assert all(text in asked for text in ("#1 Which size?", "New answer: Large", "#2 Order it?"))


async def test_only_an_admin_is_given_the_form_to_pass_a_daily_budget(office, slack):
    office.settings["CORD_DAILY_BUDGET_USD"] = "0.001"
    card = await office.run()
    asked = await office.reply(card, "Today's budget is used up", "Add budget")
    await slack.click(office.requester, asked, "Add budget")
    await office.told(office.requester, "Only an admin")
    assert slack.modal(office.requester) is None
    await office.fill(office.admin, asked, "Add budget", {"Dollars to add": "5"})
    await office.final(card)
