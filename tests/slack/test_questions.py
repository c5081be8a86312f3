"""Asking people, and all the ways in which they answer."""

import asyncio

from cordbot.sandbox.script import approval, ask, call, spawn, wait_for


async def test_only_the_assignee_answers_and_a_double_click_counts_once(office, slack):
    card = await office.run(
        ask("Colour?", "Red", "Blue", assignees=[office.sre.id]), wait_for(result_from="#1")
    )
    question = (await office.reply(card, "Colour?")).snapshot()
    await slack.click(office.legal, question, "Red")
    await office.told(office.legal, "This question is for sre-lead")
    forged = question.controls[0].element["value"].removesuffix("0") + "7"
    await slack.click(office.sre, question, "Red", value=forged)
    await office.told(office.sre, "not one of the options")

    await asyncio.gather(*(slack.click(office.sre, question, "Blue") for _ in range(2)))

    await office.told(office.sre, "already answered")
    assert "sre-lead: Blue" in (await office.final(card)).plain


async def test_of_two_people_clicking_at_once_one_answers_and_the_other_is_told(office, slack):
    both = office.sre, office.legal
    card = await office.run(ask("Go?", "Yes", "No", assignees=[each.id for each in both]), wait_for())
    question = (await office.reply(card, "one of you is enough")).snapshot()
    await asyncio.gather(slack.click(office.sre, question, "Yes"), slack.click(office.legal, question, "No"))
    final = await office.final(card)
    loser = office.legal if "sre-lead: Yes" in final.plain else office.sre
    await office.told(loser, "already closed")
    assert f"{loser.name}:" not in final.plain


async def test_every_kind_of_question_can_be_answered_and_mentions_its_person_once(office, slack):
    me, long_options = office.requester, [f"Plan {n}: " + "x & y " * 81 + f"end{n}" for n in range(100)]
    card = await office.run(
        ask("Which plan?", *long_options),
        ask("Toppings?", "Ham", "Egg", "Kale", multiple=True),
        ask("Size?", "S", "M"),
        ask("Name it"),
        ask("Age?"),
        ask("Wording?", "A" * 200, "B" * 200),
        wait_for(),
    )
    wording = await office.reply(card, "Wording?")
    assert office.pings(card) == ["requester"]

    await slack.click(me, await office.reply(card, "Which plan?", "Choose from 100…"), "Choose from 100…")
    window = await office.window(me)
    assert all(option in window.plain for option in long_options)
    await slack.submit(me, {"Your choice": list(window.controls[0].options)[99]})
    toppings = await office.reply(card, "Toppings?", "Submit")
    await slack.click(me, toppings, "Submit")
    await office.told(me, "Tick at least one")
    for each in ("Ham", "Kale"):
        await slack.tick(me, toppings, each)
    await slack.click(me, toppings, "Submit")
    await office.fill(me, await office.reply(card, "Size?", "S"), "Other…", {"Your answer": "XL"})
    await office.fill(me, await office.reply(card, "Name it", "Answer"), "Answer", {"Your answer": "<!here>"})
    await slack.click(me, await office.reply(card, "Age?", "Answer"), "Don't know")
    await slack.click(me, wording, "Choose", nth=1)

    final = await office.final(card)
    for said in ("end99", "Ham; Kale", ": XL", ": <!here>", "Does not know", "B" * 200):
        assert said in final.plain
    assert final.mentions == {me.id}


async def test_a_question_follows_its_context_and_can_be_closed_without_an_answer(office, slack):
    question = ask("Scale?", "Small", "Large", blocked_by=["#1"], assignees=[office.sre.id])
    card = await office.run(spawn("Audit"), question, spawn("Aside"), wait_for())
    asked = await office.reply(card, "Scale?", "Close now")
    assert "Full result\nResult of Audit.\n🙋 @sre-lead *Scale?*\nSmall\nLarge" in asked.plain
    await slack.click(office.legal, asked, "Full result")
    await office.window(office.legal, "Result of Audit.")
    stale = asked.snapshot()
    await slack.click(office.requester, asked, "Close now")
    await office.shows(asked, "Closed by requester; no answer from sre-lead")
    await slack.click(office.sre, stale, "Small")
    await office.told(office.sre, "already closed")


async def test_after_request_changes_the_revision_comes_back_and_the_old_button_is_dead(office, slack):
    plan = (
        spawn("Draft", label="draft"),
        approval("Publish?", label="gate", blocked_by=["draft"], assignees=[office.legal.id]),
        spawn("Send it out", blocked_by=["gate"]),
        wait_for(),
    )
    revise = call("retry", node="draft", prompt="Softer"), wait_for()
    drafts = iter(["Harsh draft", "Soft draft"])
    card = await office.run(then={"Plan": [plan, revise], "Draft": lambda _: next(drafts)})
    first = await office.reply(card, "Harsh draft", "Approve")
    assert "Approving lets this start: #3 Send it out" in first.plain
    stale = first.snapshot()

    await office.fill(office.legal, first, "Request changes", {"What should change?": "Too harsh"})
    second = await office.reply(card, "Soft draft", "Approve")
    await office.shows(first, "no longer applies")
    assert "Too harsh" in first.plain and not first.buttons
    await slack.click(office.legal, stale, "Approve")
    await office.told(office.legal, "has been redone")
    assert not office.replies(card, "Result of Send it out")

    await slack.click(office.legal, second, "Approve")
    await office.final(card)
    assert office.replies(card, "Result of Send it out")


async def test_a_rejection_in_an_earlier_phase_holds_a_copy_until_its_author_keeps_it_stopped(office, slack):
    phases = spawn("Phase one", label="one"), spawn("Ship", blocked_by=["one"]), wait_for()
    script = {
        "Plan": [
            phases,
            (spawn("Ship anyway"), wait_for(nodes=["#4"])),
            (call("stop", node="#2"), wait_for()),
            "Not shipped.",
        ],
        "Phase one": [(approval("Go?", assignees=[office.legal.id]), wait_for()), "Legal said no."],
    }
    card = await office.run(then=script)
    await office.fill(
        office.legal, await office.reply(card, "Go?", "Reject"), "Reject", {"Why?": "Too risky"}
    )
    await slack.click(office.legal, await office.reply(card, "Ship anyway", "Release"), "Keep stopped")
    assert "Go? → legal: Too risky" in (final := (await office.final(card)).plain)
    assert "#2 Ship → No longer needed." in final
    assert not [request for request in office.model.requests if "<goal>Ship" in request.first_text[-300:]]


async def test_an_open_question_holds_up_neither_other_branches_nor_other_runs(office):
    card = await office.run(ask("Wait for me?"), spawn("Meanwhile"), wait_for())
    await office.shows(card, "✅ #2 Meanwhile", hurry=0.1)
    await office.final(await office.run(goal="Another", by=office.legal))
    assert office.replies(card, "Wait for me?", "Answer") and not office.finals(card)


async def test_a_hidden_poll_counts_answers_refuses_guests_and_shows_all_at_close(office, slack):
    guest = slack.add_user("guest", guest=True)
    office.eng.members.add(guest.id)
    poll = ask(
        "Lunch?",
        "Thai",
        "Pizza",
        assignees=["anyone"],
        quorum="all",
        visibility="after_close",
        deadline="PT4H",
    )
    card = await office.run(poll, wait_for())
    question = await office.reply(card, "answers stay hidden")
    assert "due " in question.plain and not question.pings
    for person in (office.sre, office.legal, office.admin, guest):
        await slack.click(person, question, "Thai")
    await office.told(guest, "Guests can answer only")
    await office.shows(question, "3 answers so far")
    assert "sre-lead" not in question.plain
    await slack.click(office.sre, question, "Close now")
    await office.told(office.sre, "Only requester")
    await slack.click(office.requester, question, "Close now")
    await office.shows(question, "Thai: *3*")


async def test_a_quorum_shows_its_progress_and_the_backup_is_called_at_the_deadline(office, slack):
    gate = approval(
        "Sign?",
        assignees=[office.sre.id, office.legal.id],
        quorum=2,
        backup=[office.admin.id],
        deadline="PT1H",
    )
    card = await office.run(gate, wait_for())
    question = await office.reply(card, "then it goes to admin")
    await slack.click(office.sre, question, "Approve")
    await office.shows(question, "1 of 2 approvals")
    office.clock.advance(3_601)
    assert (await office.reply(card, "Moved to the backup")).pings == {office.admin.id}
    await slack.click(office.admin, question, "Approve")
    await office.final(card)


async def test_reassigning_is_public_and_an_approval_is_not_the_requesters_to_move(office, slack):
    card = await office.run(approval("Sign?", assignees=[office.legal.id]), wait_for())
    question = await office.reply(card, "Sign?", "Approve")
    await slack.pick(office.requester, question, office.sre)
    await office.told(office.requester, "Only its assignee or an admin")
    await slack.pick(office.legal, question, slack.bot)
    await office.told(office.legal, "is a bot")
    await slack.pick(office.legal, question, office.sre)
    assert (await office.reply(card, "legal reassigned it to sre-lead")).pings == {office.sre.id}
    await slack.click(office.sre, question, "Approve")
    await office.final(card)


async def test_change_answer_says_what_will_be_redone_and_redoes_it(office, slack):
    me, sizing = office.requester, lambda request: "Large." if ": Many" in request.first_text else "Small."
    card = await office.run(
        ask("Users?", "Few", "Many", label="users"),
        spawn("Size it", blocked_by=["users"]),
        ask("Hold"),
        wait_for(),
        then={"Size it": sizing},
    )
    question = await office.reply(card, "Users?", "Few")
    await slack.click(me, question, "Few")
    await office.shows(card, "✅ #2 Size it", hurry=0.1)
    await slack.click(me, await office.reply(card, "Users?", "Change answer"), "Change answer")
    await office.window(me, "This will be redone too:* #2 Size it")
    await slack.submit(me, {"Your choice": "Many"})
    await office.until(lambda: [r for r in office.model.requests if "requester: Many" in r.first_text])
    await office.shows(question, "*requester:* Many")


async def test_a_form_sent_after_the_run_stopped_says_so_and_returns_the_text(office, slack):
    card = await office.run(ask("Details?", assignees=[office.sre.id]), wait_for())
    question = (await office.reply(card, "Details?", "Answer")).snapshot()
    await slack.click(office.sre, question, "Answer")
    await office.window(office.sre)
    await slack.click(office.requester, card, "Stop")
    ack = await slack.submit(office.sre, {"Your answer": "Three careful paragraphs"})
    assert "was stopped" in ack.errors["text"]
    await office.told(office.sre, "Three careful paragraphs")
    await office.until(lambda: not office.replies(card, button="Answer"))


async def test_a_typed_reply_that_the_model_cannot_sort_counts_once_its_author_says_so(office, slack):
    card = await office.run(ask("Peak?", assignees=[office.sre.id]), wait_for())
    await office.reply(card, "Peak?", "Answer")
    await slack.say(office.sre, office.eng, "About 40K & growing", thread_ts=card.ts)
    offer = await office.told(office.sre, "Use as my answer")
    assert office.replies(card, "Peak?", "Answer")
    await slack.click(office.sre, offer, "Use as my answer")
    assert "sre-lead: About 40K & growing" in (await office.final(card)).plain


async def test_an_option_typed_with_a_file_keeps_both(office, slack):
    card = await office.run(ask("Which colour?", "Red", "Blue"), wait_for())
    await office.reply(card, "Which colour?")
    await slack.say(office.requester, office.eng, "red", thread_ts=card.ts, files={"why.txt": b"It is warm"})
    await slack.click(
        office.requester, await office.told(office.requester, "your answer?"), "Use as my answer"
    )
    assert "requester: Red (files: why.txt)" in (await office.final(card)).plain


async def test_a_person_gets_a_task_with_its_context_and_returns_a_file_or_declines(office, slack):
    card = await office.run(
        spawn("Draft", label="draft"),
        spawn("Sign it", prompt="Use blue ink.", assignee=office.legal.id, blocked_by=["draft"]),
        spawn("Frame it", assignee=office.sre.id),
        wait_for(),
    )
    task = await office.reply(card, "Use blue ink.", "Decline")
    assert "Result of Draft." in task.plain
    await office.fill(
        office.legal, task, "Answer", {"Your answer": "Signed", "Files": {"signed.txt": b"ink"}}
    )
    shared = await office.until(lambda: [m for m in office.replies(card) if m.files], first=True)
    assert (shared.files[0].name, shared.files[0].content) == ("signed.txt", b"ink")
    await office.fill(
        office.sre, await office.reply(card, "Frame it", "Decline"), "Decline", {"Why?": "No time"}
    )
    assert "Declined: No time" in (await office.final(card)).plain
    assert len([m for m in office.replies(card) if m.files]) == 1


async def test_correcting_a_tasks_text_keeps_its_files(office):
    me = office.requester
    card = await office.run(spawn("Sign it", assignee=me.id), ask("More?"), wait_for())
    task = await office.reply(card, "Sign it", "Decline")
    await office.fill(me, task, "Answer", {"Your answer": "Singed", "Files": {"nda.txt": b"Signed"}})
    await office.shows(task, "nda.txt")
    await office.fill(me, task, "Change answer", {"Your answer": "Now signed"})
    assert "nda.txt" in (await office.reply(card, "Now signed")).plain
