"""People who cannot see the conversation, or cannot be asked at all."""

from cordbot.interfaces.slack import directory
from cordbot.sandbox.script import Latch, approval, ask, call, spawn, wait_for


async def test_send_privately_sends_only_the_edited_text(office, slack):
    dm, legal = slack.dm(office.requester), office.legal
    question = ask("May we buy SecretCo?", "Yes", "No", assignees=[legal.id], blocked_by=["#1"])
    card = await office.run(spawn("Value SecretCo"), question, wait_for(), goal="Buy SecretCo", channel=dm)
    prompt = await office.reply(card, "legal cannot see this conversation", "Send privately")
    assert not office.private(legal)

    await office.fill(office.requester, prompt, "Send privately", {"Text to send": "May we buy a company?"})
    sent = await office.told(legal, "May we buy a company?")
    await office.shows(prompt, "Sent to legal privately")
    await slack.click(legal, sent, "Other…")
    assert "SecretCo" not in (await office.window(legal)).plain
    await slack.say(legal, slack.dm(legal), "yes", thread_ts=sent.ts)
    await slack.click(legal, await office.told(legal, "Use as my answer"), "Use as my answer")

    assert "legal: Yes" in (await office.final(card)).plain
    await office.shows(sent, "*You:* Yes")
    assert not [m for m in office.private(legal) if "SecretCo" in f"{m.text}{m.blocks}"]


async def test_an_approver_asked_privately_can_hand_over_and_nothing_follows_unasked(office, slack):
    dm = slack.dm(office.requester)
    card = await office.run(approval("Buy SecretCo?", assignees=[office.legal.id]), wait_for(), channel=dm)
    prompt = await office.reply(card, button="Send privately")
    assert "I've invited them" not in prompt.buttons
    await office.fill(office.requester, prompt, "Send privately", {"Text to send": "Buy it?"})
    await slack.pick(office.legal, await office.told(office.legal, "Buy it?"), office.sre)
    await office.reply(card, "sre-lead cannot see this conversation", "Send privately")
    assert not office.private(office.sre)


async def test_someone_invited_to_a_private_channel_is_then_called(office, slack):
    channel = slack.add_channel("deal", [office.requester], private=True)
    card = await office.run(ask("Risk?", assignees=[office.legal.id]), wait_for(), channel=channel)
    prompt = await office.reply(card, button="I've invited them")
    await slack.click(office.requester, prompt, "I've invited them")
    await office.told(office.requester, "not in this conversation yet")
    channel.members.add(office.legal.id)
    await slack.click(office.requester, prompt, "I've invited them")
    assert (await office.reply(card, "requester invited them")).pings == {office.legal.id}


async def test_someone_outside_a_public_channel_gets_a_link_and_no_content(office, slack):
    outsider = slack.add_user("designer")
    await office.run(ask("Which font?", assignees=[outsider.id]), wait_for())
    assert "font" not in (await office.told(outsider, "a question for you")).plain


async def test_an_agent_finds_people_and_is_refused_those_who_cannot_answer(office, slack):
    gone, group = (
        slack.add_user("gone", deleted=True),
        slack.add_group("counsel-team", [office.legal, office.sre]),
    )
    bad = [ask("Hi?", assignees=[each]) for each in (gone.id, slack.bot.id, "U0NOBODY", "legal")]
    plan = [(*bad, call("find_people", query="counsel")), (ask("Well?", assignees=[group.id]), wait_for())]
    card = await office.run(then={"Plan": plan})
    assert (await office.reply(card, "Well?", "Answer")).pings == {office.legal.id, office.sre.id}
    told = str(office.model.requests[-1].body["messages"][-1])
    for reason in ("deactivated", "is a bot", "Nobody has the id", "not the id", group.id, office.legal.id):
        assert reason in told


async def test_an_account_deactivated_before_delivery_fails_its_question(office):
    first = Latch()
    plan = spawn("First"), ask("Later?", assignees=[office.sre.id], blocked_by=["#1"]), wait_for()
    card = await office.run(*plan, then={"First": first})
    await first.entered.wait()
    office.sre.deleted = True
    first.release()
    assert "sre-lead's account is deactivated" in (await office.final(card)).plain


async def test_a_dm_typed_below_a_private_question_is_an_answer_or_a_goal_as_its_author_says(office, slack):
    legal, question = office.legal, ask("Buy?", "Yes", "No", assignees=[office.legal.id])
    card = await office.run(question, wait_for(), channel=slack.dm(office.requester))
    prompt = await office.reply(card, button="Send privately")
    await office.fill(office.requester, prompt, "Send privately", {"Text to send": "Buy it?"})
    await office.told(legal, "Buy it?")

    goal = await slack.say(legal, slack.dm(legal), "Draft a memo")
    first = await office.told(legal, "Use as my answer")
    await slack.click(legal, first, "Start a run")
    assert "Result of Draft a memo" in (await office.final(goal)).plain

    reply = await slack.say(legal, slack.dm(legal), "no")
    second = await office.until(lambda: [m for m in slack.ephemerals(legal) if m is not first], first=True)
    await slack.click(legal, second, "Use as my answer")
    assert "legal: No" in (await office.final(card)).plain
    assert office.replies(reply) == []


async def test_a_listing_of_people_that_outlasts_one_search_serves_the_next(office, slack, monkeypatch):
    monkeypatch.setattr(directory, "LOOKUP_SECONDS", 0.3)
    slack.faults.fail("users.list", 429, retry_after=60)
    search, again = call("find_people", query="counsel"), Latch(call("find_people", query="counsel"))
    card = await office.run(then={"Plan": [search, again]})
    await again.entered.wait()
    assert office.model.requests[-1].tool_results[0].is_error
    await office.until(
        lambda: any(c.method == "users.list" and c.outcome == "ok" for c in slack.calls), hurry=5
    )
    again.release()
    await office.final(card)
    assert office.legal.id in office.model.requests[-1].tool_results[0].text
