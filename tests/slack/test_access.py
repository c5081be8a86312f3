"""People who may not do or see something, and secrets that nobody may."""

import asyncio
import json

from sqlalchemy import MetaData

from cordbot.interfaces.slack.listeners import ROUTES
from cordbot.interfaces.slack.views.blocks import Ref
from cordbot.sandbox.model import Fault
from cordbot.sandbox.script import approval, ask, call, goal_of, in_turn, spawn, wait_for
from tests.connectors.conftest import Tracker
from tests.slack.test_serve import served

ABOUT_A_RUN = {
    *(
        "details",
        "result",
        "read",
        "review",
        "redo",
        "pause",
        "resume",
        "stop",
        "close",
        "private",
        "invited",
    ),
    *("choose:0", "unknown", "approve", "form:other", "form:change"),
}


def run_of(card):
    return Ref.parse(card.controls[0].element["value"]).run


async def forge(slack, user, on, action, value):
    """Press a real button whose action and value have been swapped."""
    copy = on.snapshot()
    copy.blocks = json.loads(json.dumps(on.blocks))
    button = next(control for control in copy.controls if control.type == "button")
    button.element["action_id"] = action
    assert (await slack.use(user, copy, button, str(value))).ok


async def test_a_wrong_signature_or_workspace_neither_starts_nor_answers(office, slack):
    office.mode = "http"
    card = await office.run(ask("Go?", "Yes", "No"), wait_for())
    question = await office.reply(card, "Go?", "Yes")
    for slack.faults.signature in ("bad", "stale"):
        assert (await slack.command(office.requester, office.eng, "Another")).error == "http_401"
        assert (await slack.click(office.requester, question, "Yes")).error == "http_401"
    slack.faults.signature, slack.faults.team_id = None, "T0ELSEWHERE"
    await slack.click(office.requester, question, "Yes")
    await slack.click(office.requester, card, "Stop")
    slack.faults.team_id = None
    await slack.click(office.requester, question, "No")
    assert "requester: No" in (await office.final(card)).plain
    assert slack.messages(office.eng) == [card]


async def test_guests_and_outsiders_answer_only_when_named_and_steer_nothing(office, slack):
    guest, outsider = (
        slack.add_user("guest", guest=True),
        slack.add_user("partner", external=True, admin=True),
    )
    office.eng.members |= {guest.id, outsider.id}
    office.eng.ext_shared, office.config = True, {"allowed_channels": [office.eng.id]}
    named = ask("Named?", "Yes", "No", assignees=[guest.id, outsider.id], quorum="all")
    card = await office.run(approval("Open?", assignees=["anyone"]), named, wait_for())
    open_to_all, by_name = (
        await office.reply(card, "Open?", "Approve"),
        await office.reply(card, "Named?", "Yes"),
    )
    for person in (guest, outsider):
        await slack.click(person, open_to_all, "Approve")
        await office.told(person, "only what they are asked by name")
        await slack.pick(person, open_to_all, person)
        await office.told(person, "can reassign this")
        await slack.click(person, card, "Stop")
        await office.refused(person, "Only requester")
        # While they owe an answer, their words can be only that.
        await slack.say(person, office.eng, "@cord Perhaps", thread_ts=card.ts)
        await office.told(person, "Was that your answer?")
        await slack.click(person, by_name, "Yes")
        await office.shows(by_name, f"{person.name}:", hurry=0.05)
        await slack.say(person, office.eng, "@cord Do as I say", thread_ts=card.ts)
        await office.told(person, "Only full members")
    await slack.click(office.legal, open_to_all, "Approve")
    final = (await office.final(card)).plain
    assert "guest: Yes; partner: Yes" in final and "Open? → legal: Approved\n" in final
    by_agents = [each for each in office.model.requests if goal_of(each) == "Plan the launch"]
    assert by_agents and not any("Do as I say" in each.text for each in by_agents)


async def test_no_button_can_be_pointed_at_a_run_in_a_private_channel(office, slack):
    deal = slack.add_channel("deal", [office.requester], private=True)
    plan = spawn("Value SecretCo"), ask("SecretCo?", "Yes", "No", assignees=["anyone"]), wait_for()
    secret = await office.run(*plan, goal="Buy SecretCo", channel=deal)
    await office.shows(secret, "✅ #1 Value SecretCo", hurry=0.1)
    public = await office.run(goal="Order lunch")
    assert {each.partition(":")[0] for each in ABOUT_A_RUN} <= {n for routes in ROUTES for n in routes.clicks}

    # An admin may do anything to a run, but only to one that they can see.
    tries = [*((action, 2) for action in ABOUT_A_RUN), ("result", 1), ("details", 0), ("details", 99)]
    for action, node in tries:
        office.clock.advance(1)
        await forge(slack, office.admin, public, action, Ref(run_of(secret), node, 0, "0"))
        refusal = await office.refused(office.admin, "")
        assert refusal.plain == "Cord\nThat run is in a conversation you cannot see."

    assert slack.modal(office.admin) is None and office.replies(secret, "SecretCo?", "Yes")


async def test_a_value_that_names_nothing_is_refused_in_words(office, slack):
    card = await office.run(ask("Go?", "Yes", "No"), wait_for())
    run = run_of(card)
    tries = [
        *(
            ("details", value)
            for value in ("x", "nope:0:0:", "\0:0:0:", f"{run}:7:0:", f"{run}:{'9' * 40}:0:")
        ),
        *((action, f"{run}:0:0:") for action in ("choose:0", "approve", "close", "review", "private")),
        ("form:nonsense", f"{run}:1:0:"),
        ("choose:0", f"{run}:1:{'9' * 40}:0"),
        ("form:other", f"{run}:{'9' * 40}:0:"),
        ("approve", f"{run}:1:0:"),
    ]
    for action, value in tries:
        await forge(slack, office.requester, card, action, value)
        assert (await office.refused(office.requester, "")).title == "Cord"
    assert await office.reply(card, "Go?", "Yes")


async def test_a_form_cannot_answer_someone_elses_question(office, slack):
    mine, theirs = ask("Mine?", assignees=[office.sre.id]), approval("Theirs?", assignees=[office.legal.id])
    card = await office.run(mine, theirs, wait_for())
    await slack.click(office.sre, await office.reply(card, "Theirs?", "Reject"), "Reject")
    await office.told(office.sre, "This question is for legal")
    assert slack.modal(office.sre) is None

    question = await office.reply(card, "Mine?", "Answer")
    await slack.click(office.sre, question, "Answer")
    ack = await slack.submit(
        office.sre, {"Your answer": "Sure"}, private_metadata=f"{run_of(card)}:2:0:approve"
    )
    assert "This question is for legal" in ack.errors["text"]
    await slack.pick(office.requester, question, office.admin)
    assert "This question is for admin" in (await slack.submit(office.sre)).errors["text"]


async def test_a_hidden_answer_reaches_nobody_else_until_the_question_closes(office, slack):
    asked = [office.sre.id, office.legal.id, office.admin.id]
    poll = ask("Estimate?", assignees=asked, quorum=2, visibility="after_close")
    card = await office.run(poll, spawn("Compare", blocked_by=["#1"]), wait_for())
    question = await office.reply(card, "Estimate?", "Answer")
    await slack.click(office.admin, question, "Don't know")
    await office.shows(question, "1 answer so far")
    await office.fill(office.sre, question, "Answer", {"Your answer": "Eleven weeks"})
    await office.shows(question, "2 answers so far")

    await slack.open_home(office.legal)
    for action in ("details", "result", "read"):
        for node in range(3):
            await forge(slack, office.requester, card, action, Ref(run_of(card), node))
            await office.window(office.requester)
            await slack.close_modal(office.requester)
    await slack.click(office.legal, question, "Change answer")
    await office.told(office.legal, "not answered")
    sent = str([each.args for each in slack.calls])
    assert "Eleven" not in sent and "Does not know" not in sent

    await office.fill(office.legal, question, "Answer", {"Your answer": "Two weeks"})
    await office.shows(question, "Eleven weeks")


async def test_an_approver_outside_the_conversation_reviews_the_call_and_nothing_else(
    office, slack, tmp_path
):
    deal, tracker = slack.add_channel("deal", [office.requester], private=True), Tracker(tmp_path)
    server = tracker.config(approvers=[office.legal.id])
    office.config = {"mcp": {"tracker": server}, "channels": {deal.id: {"tools": ["tracker"]}}}
    title = "word " * 2_000 + "END"
    card = await office.run(call("tracker__create", title=title), goal="Buy SecretCo", channel=deal)
    prompt = await office.reply(card, button="Send privately", hurry=0.05)
    await office.fill(office.requester, prompt, "Send privately", {"Text to send": "File this?"})
    await slack.click(office.legal, await office.told(office.legal, "File this?"), "Review")
    window = await office.window(office.legal, "END")
    assert "SecretCo" not in window.plain
    await slack.click(office.legal, window, "Approve")
    await office.final(card)
    assert tracker.tickets == [title]


async def test_after_faults_no_secret_is_in_the_logs_the_database_a_prompt_or_slack(office, slack, model):
    office.settings["SLACK_SIGNING_SECRET"] = slack.signing_secret
    echo = f"Bad header: x-api-key: {model.api_key}"
    model.script.by_goal = {
        "Plan": [(spawn("Refused"), spawn("Flaky"), wait_for()), in_turn(Fault(403, message=echo), "Done.")],
        "Refused": Fault(400, message=echo),
        "Flaky": in_turn(Fault(500, message=echo, retry_after=0), Fault.reset(), "Fine."),
    }
    for method, answer in (("chat.postMessage", "drop"), ("chat.update", 500), ("users.info", 503)):
        slack.faults.fail(method, answer)
    async with served(office) as process:
        root = await slack.say(office.requester, office.eng, "@cord Plan", files={"notes.txt": b"Notes"})
        held = await slack.until(lambda: office.replies(root, "Bad header", "Retry"), 60)
        await slack.click(office.requester, held[0], "Retry")
        await office.final(root)
        slack.faults.token_revoked = True
        await slack.command(office.requester, office.eng, "help")
        await slack.until(lambda: any(each.outcome == "token_revoked" for each in slack.calls))
        process.terminate()
        logged = b"".join(await asyncio.wait_for(process.communicate(), 30)).decode()
    slack.faults.token_revoked = False
    await office.open()

    def every_row(connection):
        (found := MetaData()).reflect(connection)
        return [connection.execute(table.select()).all() for table in found.tables.values()]

    places = {
        "logs": logged,
        "database": str([[tuple(row) for row in rows] for rows in await office.database.read(every_row)]),
        "prompts": str([request.body for request in model.requests]),
        "Slack": str([each.args for each in slack.calls]),
    }
    secrets = slack.bot_token, slack.app_token, slack.signing_secret, model.api_key
    assert not [place for place, text in places.items() if any(secret in text for secret in secrets)]
    assert all("Bad header" in places[place] for place in ("database", "prompts", "Slack"))
    assert "token_revoked" in logged and "will be unused" not in logged


async def test_commands_neither_stop_nor_name_a_run_that_one_cannot_see(office, slack):
    deal = slack.add_channel("deal", [office.requester], private=True)
    card = await office.run(ask("Go?", "Yes", "No", assignees=[office.admin.id]), wait_for(), channel=deal)
    await office.reply(card, button="Send privately")
    for person in (office.sre, office.admin):
        await slack.command(person, office.eng, f"stop {run_of(card)}")
        await office.told(person, "There is no such run")
    await slack.command(office.admin, office.eng, "status")
    assert deal.id not in str((await office.told(office.admin, "no runs yet")).blocks)
    await slack.command(office.requester, office.eng, f"stop {run_of(card)}")
    await office.shows(card, "Stopped by requester")
