"""`cordbot forget` and `cordbot export --person`, after one person has used everything."""

import json

import pytest
from sqlalchemy import insert, inspect, select, text

from cordbot.clock import Clock
from cordbot.redaction import Redactor, Subject
from cordbot.sandbox.script import Script, approval, ask, call, goal_of, wait_for
from cordbot.services.api_tokens import ApiTokens
from cordbot.services.people import SavedNames
from cordbot.store import personal_data, tables
from tests.slack.test_away import leave, says
from tests.slack.times import at, home_of, settle

NAME = "Zoë Quillfeather"
# All that she writes has this word in it.
MARK = "xylograph"
# These tests post so much that most of their time would go on waiting for Slack's rate limits.
HURRY = 0.5


@pytest.fixture
def clock():
    return Clock(at("2027-03-05 15:00"))


async def tables_with(office, *needles):
    """Searches every table that the database has, a full-text index's own included."""

    def search(connection):
        return {
            name: found[0]
            for name in inspect(connection).get_table_names()
            for rows in [connection.execute(text(f'SELECT * FROM "{name}"')).all()]
            if (
                found := [
                    str(row) for row in rows if any(each.lower() in str(row).lower() for each in needles)
                ]
            )
        }

    return await office.database.read(search)


def agents(plans):
    def play(request):
        if request.tools == ["ReplyMeaning"]:
            return Script(default=call("ReplyMeaning", intent="answer", questions=[1]))(request)
        if "conversation was erased" in request.text:
            return "Went on without her."
        return Script(plans)(request) if goal_of(request) else "Done."

    return play


async def use_everything(office, slack, zoe):
    """Returns the open question of a colleague's run that she has worked on."""
    eng, hers, sre = office.eng, {"assignees": [zoe.id]}, [office.sre.id]
    sheet = {"file": "seats.csv", "show": ["Tool"], "key": "Tool", "owners": {"a": zoe.id}}
    launch = (
        ask("Peak?", **hers),
        ask("Needs?", kind="form", fields=[{"label": "Team"}], blocked_by=["#1"], **hers),
        ask("Seats?", kind="form", fields=[{"label": "Why"}], sheet=sheet, blocked_by=["#2"]),
        approval("Ship?", blocked_by=["#3"], **hers),
        ask(
            "Happy?",
            "Aye",
            "Nay",
            assignees=[zoe.id, *sre, office.legal.id],
            visibility="anonymous",
            deadline="P2D",
        ),
        ask("When?", "Now", "Later", assignees=sre, blocked_by=["#4"]),
        wait_for(until="any", nodes=["#6"]),
    )
    plans = {
        "Launch": [launch],
        "Her own": [(ask("Colour?", "Red", "Blue", assignees=sre), wait_for())],
        "Waiting": [(ask("Still there?", "Here", "Gone", deadline="P3D", **hers), wait_for())],
        "Both": [(ask("Agreed?", "Sure", "Never", assignees=[zoe.id, *sre], quorum="all"), wait_for())],
        "Quote": [f"As she wrote:\n> The {MARK} thread is mine"],
    }
    await office.open(agents(plans))
    root = await slack.say(zoe, eng, f"The {MARK} thread is mine\n{MARK}", files={"hers.txt": MARK.encode()})
    await slack.say(office.requester, eng, "@cord Quote her", root.ts)
    await office.final(root, hurry=HURRY)
    forwarded = await slack.forward(office.legal, root, eng, "@cord Sum this up")
    await office.final(forwarded, hurry=HURRY)

    live = await slack.say(office.requester, eng, "@cord Launch", files={"seats.csv": b"Tool,Why\na,\n"})
    await office.reply(live, "Peak?", "Don't know", hurry=HURRY)
    await slack.say(zoe, eng, f"{MARK} 4K", live.ts, files={"load.txt": f"{MARK} load".encode()})
    await office.fill(
        zoe, await office.reply(live, "Needs?", "Fill in", HURRY), "Fill in", {"Team": f"{MARK} ops"}
    )
    await office.fill(
        zoe,
        await office.reply(live, button="Review my rows", hurry=HURRY),
        "Review my rows",
        {"Why": f"{MARK} row"},
    )
    while slack.modal(zoe):
        await slack.close_modal(zoe)
    await slack.click(zoe, await office.reply(live, "Happy?", "Aye", HURRY), "Aye")
    await slack.click(zoe, await office.reply(live, "Ship?", "Approve", HURRY), "Approve")
    question = await office.reply(live, "When?", "Now", HURRY)

    await slack.command(zoe, eng, f"Her own {MARK} goal")
    await slack.command(office.legal, eng, "Waiting on her")
    await slack.command(office.legal, eng, "Both must answer")
    await settle(office)
    await slack.click(zoe, await says(office, zoe, f"remember the {MARK} is due in May"), "Remember")
    await slack.click(office.sre, await says(office, office.sre, f"remember {NAME} owns billing"), "Remember")
    await says(office, zoe, f"schedule every Monday at 9: Weekly {MARK}")
    await says(office, office.sre, f"schedule every Monday at 9: Ask <@{zoe.id}> for news")
    await says(office, zoe, f"save playbook Mine: Check the {MARK}")
    await slack.click(
        zoe, await says(office, zoe, f"when someone reacts with :eyes: here: {MARK} it"), "Confirm"
    )
    await says(office, zoe, "hours 8-16 Mon-Thu")
    await says(office, zoe, f"search {MARK}")
    await leave(office, office.admin, zoe)
    await office.fill(zoe, await says(office, zoe, "settings"), "Change", {"Budget for a run": "4"})
    await home_of(office, zoe)
    await ApiTokens(office.database).create("ci", zoe.id, [eng.id], 0)
    sign_in = insert(tables.sign_ins).values(key="k", person=zoe.id, value=b"sealed")
    await office.database.write(lambda transaction: transaction.connection.execute(sign_in))
    await SavedNames(office.database).replace([await office.bot.people.member(zoe.id)])
    await settle(office)
    return question


async def test_she_gets_her_data_and_is_then_in_no_table_while_her_approval_stands(office, slack, cordbot):
    zoe = slack.add_user(NAME, admin=True, title=f"Head of {MARK}")
    office.eng.members.add(zoe.id)
    question = await use_everything(office, slack, zoe)
    traces = zoe.id, "Quillfeather", MARK
    before = await tables_with(office, *traces)
    unplanted = {"reminders", "deadline_reminders", "waits"}
    assert {table.name for table in personal_data.OWNED} - unplanted <= before.keys()

    exported = await cordbot("export", "--person", zoe.id)
    for words in ("thread is mine", "4K", "ops", "row", "goal", "is due in May"):
        assert f"{MARK} {words}" in exported
    assert json.loads(exported)["names"] == [NAME]
    assert not any(each in exported for each in ("sealed", "digest", "Aye", "response_url", "owns billing"))
    assert "Would erase" in await cordbot("forget", zoe.id, "--dry-run")
    assert (await tables_with(office, *traces)).keys() == before.keys()

    said = await cordbot("forget", zoe.id)
    assert all(
        each in said
        for each in (NAME, "schedules and triggers: 2", "press Reassign", "Slack's own", "Backups")
    )
    await settle(office)
    assert await tables_with(office, *traces) == {}
    assert "holds nothing" in await cordbot("forget", zoe.id, status=2)

    [both] = [each for each in slack.messages(office.eng, replies=True) if "Sure" in each.buttons]
    await slack.click(office.sre, both, "Sure")
    await office.shows(both, "a former member", hurry=HURRY)
    await slack.pick(office.admin, both, office.legal)
    await slack.click(office.legal, both, "Sure")
    await office.final(office.eng.history[both.thread_ts], hurry=HURRY)

    asked = len(office.model.requests)
    await slack.click(office.sre, question, "Now")
    await office.until(
        lambda: any("Launch" in each.first_text for each in office.model.requests[asked:]), hurry=HURRY
    )
    assert not [each for each in office.model.requests[asked:] if MARK in each.text or NAME in each.text]
    [run] = [each for each in json.loads(await cordbot("runs", "--json")) if each["goal"] == "Launch"]
    assert "Ship? → a former member" in await cordbot("export", run["id"], "--format", "md")
    assert await tables_with(office, *traces) == {}
    assert "a former member" in await cordbot("spend", "--month", "2027-03", "--csv")
    assert "a former member owns billing" in (await says(office, office.sre, "memory")).plain
    assert "Ask" in (await says(office, office.sre, "schedules")).plain


async def test_her_files_go_and_her_colleagues_stay_even_under_the_same_name(office, slack, cordbot):
    zoe, eng, sre = slack.add_user(NAME), office.eng, office.sre
    eng.members.add(zoe.id)
    await office.open({"Compare": [(ask("More?", "Yes", "No", assignees=[sre.id]), wait_for())]})

    def hers(*names):
        return {name: f"{MARK} {name}".encode() for name in names}

    first = await slack.say(sre, eng, "@cord Begin", files={"inherited.txt": b"1"})
    await office.final(first, hurry=HURRY)
    await slack.say(sre, eng, "Mine", first.ts, files={"plan.txt": b"2"})
    await slack.say(zoe, eng, "@cord Compare them", first.ts, files=hers("plan.txt"))
    await office.reply(first, "More?", hurry=HURRY)
    second = await slack.say(zoe, eng, "Here", files=hers("a.txt", "old-b.txt"))
    await slack.say(sre, eng, "@cord Sum up", second.ts, files={"a.txt": b"3", "b.txt": b"4"})
    await office.final(second, hurry=HURRY)

    await cordbot("forget", zoe.id)
    assert await tables_with(office, MARK) == {}
    kept = await office.database.read(lambda db: sorted(db.scalars(select(tables.files.c.name))))
    assert kept == ["a.txt", "b.txt", "inherited.txt", "inherited.txt", "plan (2).txt"]


async def test_runs_that_recalled_her_words_without_her_name_lose_them(office, slack, model, cordbot):
    zoe, eng, said = slack.add_user(NAME), office.eng, f"Seats cost nine {MARK} each"
    eng.members.add(zoe.id)

    def play(request):
        return f"Pricing: {said}" if said in request.text else "Done."

    await office.open(play)
    root = await slack.say(zoe, eng, said)
    await slack.say(office.sre, eng, "@cord Find the pricing", root.ts)
    await office.final(root, hurry=HURRY)
    elsewhere = slack.add_channel("sales", [office.legal, office.sre, slack.bot])
    recalling = await office.run(goal="Our pricing", by=office.legal, channel=elsewhere)
    assert said in (await office.final(recalling, hurry=HURRY)).plain and NAME not in model.requests[-1].text
    await slack.say(office.legal, elsewhere, "@cord Shorter", recalling.ts)
    await office.until(lambda: len(office.finals(recalling)) == 2, hurry=HURRY)

    model.script = lambda _: "Widgets are ready."
    for by, goal in ((zoe, f"Widgets {MARK} {'and more ' * 50}"), (zoe, "Count the widgets")):
        await office.final(await office.run(goal=goal, by=by), hurry=HURRY)
    await office.final(await office.run(goal="Count the widgets", by=office.sre), hurry=HURRY)
    model.script = Script({"Look back": [call("recall", query="widgets ready and more")]})
    await office.final(await office.run(goal="Look back", by=office.sre, channel=elsewhere), hurry=HURRY)
    assert f"Widgets {MARK}" in model.requests[-1].text

    await cordbot("forget", zoe.id)
    await settle(office)
    assert await tables_with(office, MARK, zoe.id) == {}
    goals = [each["goal"] for each in json.loads(await cordbot("runs", "--json"))]
    assert goals[1:4] == ["Count the widgets", "[erased]", "[erased]"]


def test_forget_has_been_told_about_every_table():
    groups = (
        personal_data.OWNED,
        personal_data.PART_OF_A_RUN,
        personal_data.REWRITTEN,
        personal_data.IMPERSONAL,
    )
    assert sorted(table.name for group in groups for table in group) == sorted(tables.metadata.tables)


def test_other_peoples_words_and_the_values_that_code_reads_are_left_alone():
    subject, them, other = (
        Subject("U1", frozenset({"complete"}), "Unknown-1"),
        {"id": "U1", "name": "complete"},
        {"id": "U12", "name": "Bo"},
    )
    same = "Looks good to me"
    node = {
        "status": "complete",
        "result": f"complete: {same}\nBo: {same}\nU12 says it is incomplete",
        "answers": [{"by": them, "verdict": "approve", "text": same}, {"by": other, "text": same}],
    }
    assert Redactor.for_document(subject, node, frozenset({same}))(node) == {
        "status": "complete",
        "result": f"a former member: [erased]\nBo: {same}\nU12 says it is incomplete",
        "answers": [
            {"by": {"id": "Unknown-1", "name": "a former member"}, "verdict": "approve", "text": "[erased]"},
            {"by": other, "text": same},
        ],
    }
