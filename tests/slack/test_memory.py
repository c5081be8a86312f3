"""What runs and people find of earlier runs, and what never crosses a conversation's boundary."""

import asyncio
import json
import re

from sqlalchemy import select
from typer.testing import CliRunner

from cordbot.engine.starting import NewRun, start
from cordbot.interfaces.cli import app
from cordbot.interfaces.slack.views.blocks import Ref
from cordbot.sandbox.script import approval, ask, call, goal_of, spawn, wait_for
from cordbot.services.deletion import delete_run, retention
from cordbot.services.operator_reads import Archive
from cordbot.store import memories, runs
from cordbot.store.tables import unindexed
from cordbot.tree import answering, lifecycle, turn
from cordbot.tree.model import Answer, ApiRequest, Person, Place
from cordbot.tree.recall import day
from tests.slack.test_access import forge, run_of
from tests.slack.test_deleting import stored
from tests.slack.times import home_of, settle

# This refills Slack's rate limits, and is too short for Cord to forget what it knew of a channel.
PACING_SECONDS = 25


async def past(office, channel, said, by=None, owner="slack", **question):
    """Stores a run in which somebody answered a question about seats."""
    person = Person((by or office.sre).id, (by or office.sre).name)

    def answered(command):
        tree = command.tree
        lifecycle.start(tree, tree.root)
        fields = {"question": f"Seats sold, {said.lower()}?", "kind": "text"} | question
        calls = [turn.Requested.parse("1", "ask", fields), turn.Requested.parse("2", "wait_for", {})]
        turn.apply(tree, tree.root, "", calls, turn.TurnContext())

    new = NewRun("Count", owner, person, place=channel and Place(channel.id))
    run_id = await start(office.engine, new, answered)
    await office.engine.change(run_id, answering.answer, 1, 0, Answer(person, text=f"SAID-{said}"))
    office.clock.advance(PACING_SECONDS)
    await settle(office)
    return run_id


def marks(text):
    return {each.upper() for each in re.findall(r"SAID-(\w+)|sold, (\w+)", text) for each in each if each}


async def seen_by_a_run(office, channel, by=None):
    """Returns what its first message, `recall` and `find_people` gave, and then deletes it."""
    office.clock.advance(PACING_SECONDS)
    look = call("recall", query="seats sold"), call("find_people", query="seats sold")
    await office.final(await office.run(*look, goal="Seats sold", channel=channel, by=by), hurry=0.05)
    request = [each for each in office.model.requests if goal_of(each) == "Seats sold"][-1]
    [newest] = await office.database.read(lambda db: runs.newest(db, limit=1))
    read_elsewhere = (await office.engine.view(newest.id)).run.read_elsewhere
    await delete_run(office.engine, newest.id)
    first, recalled, people = map(marks, (request.first_text, *(each.text for each in request.tool_results)))
    assert first == recalled and people <= recalled and bool(people) == bool(recalled)
    return recalled, read_elsewhere


async def command(office, user, channel, text):
    before = len(office.slack.ephemerals(user))
    await office.slack.command(user, channel, text)
    return (await office.until(lambda: office.slack.ephemerals(user)[before:], hurry=0.05))[0]


async def seen_by_a_person(office, user, channel):
    office.clock.advance(PACING_SECONDS)
    found = marks((await command(office, user, channel, "search seats sold")).plain)
    if not user.guest:
        await office.fill(user, await home_of(office, user), "Search", {"Words": "seats sold"})
        assert marks((await office.window(user, "match")).plain) == found
        await office.slack.close_modal(user)
    return found


async def test_nothing_crosses_a_boundary_by_any_way_in(office, slack):
    me, sre, guest = office.requester, office.sre, slack.add_user("guest", guest=True)
    sales = slack.add_channel("sales", [sre])
    board = slack.add_channel("board", [sre], private=True)
    lobby = slack.add_channel("lobby", [me, sre, guest])
    office.settings["CORD_MAX_RUNS_PER_MINUTE"] = "100"
    await office.open({})
    for channel, name in ((sales, "SALES"), (board, "BOARD"), (slack.dm(sre), "DM"), (lobby, "LOBBY")):
        await past(office, channel, name)
    await past(office, None, "TERMINAL", owner="terminal-1")
    await past(office, office.eng, "HIDDEN", assignees=["anyone"], quorum="all", visibility="after_close")

    assert await seen_by_a_run(office, office.eng) == ({"SALES", "LOBBY"}, True)
    assert await seen_by_a_run(office, lobby) == ({"LOBBY"}, False)
    assert await seen_by_a_run(office, board, sre) == ({"BOARD", "SALES", "LOBBY"}, True)
    assert await seen_by_a_person(office, me, office.eng) == {"SALES", "LOBBY"}
    assert await seen_by_a_person(office, office.admin, office.eng) == {"SALES", "LOBBY"}
    assert await seen_by_a_person(office, sre, office.eng) == {"SALES", "LOBBY", "BOARD", "DM"}
    assert await seen_by_a_person(office, guest, lobby) == {"LOBBY"}

    sales.private = True
    assert await seen_by_a_run(office, slack.dm(sre), sre) == ({"DM", "LOBBY"}, True)
    assert await seen_by_a_person(office, me, office.eng) == {"LOBBY"}


async def test_no_way_in_finds_a_private_send_a_voter_or_a_run_that_is_gone(office, slack):
    me, sre = office.requester, office.sre
    board = slack.add_channel("board", [me, sre, office.admin], private=True)
    poll = ask("Seats sold, poll?", "Many", "Few", assignees=["channel"], visibility="anonymous")
    card = await office.run(poll, ask("Buy?", assignees=[office.legal.id]), wait_for(), channel=board)
    prompt = await office.reply(card, button="Send privately", hurry=0.05)
    await office.fill(me, prompt, "Send privately", {"Text to send": "Seats sold, whispered?"})
    await office.told(office.legal, "whispered", hurry=0.05)
    question = await office.reply(card, "Seats sold, poll?", "Many", hurry=0.05)
    for voter in (me, sre, office.admin):
        await slack.click(voter, question, "Many")
    await past(office, office.eng, "KEPT", by=me)
    await delete_run(office.engine, await past(office, office.eng, "DELETED", by=me))

    assert await seen_by_a_person(office, me, board) == {"POLL", "KEPT"}
    assert "sre-lead" not in office.private(me)[-1].plain
    assert await seen_by_a_person(office, office.legal, office.eng) == {"KEPT"}
    look = call("recall", query="seats sold"), call("find_people", query="seats sold")
    await office.final(await office.run(*look, goal="Seats sold", channel=board), hurry=0.05)
    request = [each for each in office.model.requests if goal_of(each) == "Seats sold"][-1]
    recalled, people = (each.text for each in request.tool_results)
    assert marks(request.first_text) == marks(recalled) == {"POLL", "KEPT"} and marks(people) == {"KEPT"}
    assert "sre-lead" not in recalled + people

    await retention(office.engine, 1)(office.clock.now() + 2 * 86_400)
    assert await seen_by_a_run(office, office.eng) == (set(), False)
    assert await seen_by_a_person(office, me, office.eng) == {"POLL"}  # Its run is still live.


async def test_a_guest_who_joins_later_gets_nothing_that_was_recalled_from_elsewhere(office, slack):
    await office.open({})
    await past(office, slack.add_channel("sales", [office.sre]), "SALES")
    card = await office.run(goal="Report seats sold", then={"Report": "It is SAID-SALES [m1]."})
    final = await office.final(card)
    assert re.search(r"Relied on.*<http[^|>]+\|Seats sold, sales\?>", json.dumps(final.blocks))

    # In a follow-up, that citation would name another memory.
    await slack.say(office.requester, office.eng, "@cord Round it", thread_ts=card.ts)
    [told, *_] = await office.until(
        lambda: [each.first_text for each in office.model.requests if goal_of(each) == "Round it"], hurry=0.05
    )
    assert "It is SAID-SALES." in told
    await office.until(lambda: len(office.finals(card)) == 2, hurry=0.05)

    guest = slack.add_user("guest", guest=True)
    office.eng.members.add(guest.id)
    assert await seen_by_a_run(office, office.eng) == (set(), False)
    assert await seen_by_a_person(office, guest, office.eng) == set()


async def test_a_channel_shared_with_another_organisation_recalls_only_itself(office, slack):
    shared = slack.add_channel("partners", [office.requester, office.sre], ext_shared=True)
    office.config = {"allowed_channels": [shared.id, office.eng.id]}
    await office.open({})
    await past(office, office.eng, "ENG")
    await past(office, shared, "SHARED")
    await past(office, slack.add_channel("unlisted", [office.sre]), "UNLISTED")
    assert await seen_by_a_run(office, shared) == ({"SHARED"}, False)
    assert await seen_by_a_run(office, office.eng) == ({"ENG", "SHARED"}, True)


async def test_one_press_confirms_an_answer_and_deleting_its_run_erases_the_copies(office, slack):
    await office.open({})
    office.clock.advance(1)
    first = await past(office, office.eng, "48000")
    office.clock.advance(3 * 86_400)
    again = [ask(text, assignees=[office.sre.id], remembered="m1") for text in ("Seats now?", "And later?")]
    gate = approval("Ship?", remembered="m1")
    card = await office.run(goal="Seats sold", then={"Seats": [gate, (again[0], wait_for()), "Same [m1]."]})
    question = await office.reply(card, "Seats now?", "Still right", hurry=0.05)
    assert "Only an open text or choice" in office.model.requests[-1].tool_results[0].text
    assert "You said this" in question.plain and "SAID-48000" in question.plain
    await slack.click(office.sre, question, "Still right")
    final = await office.final(card, hurry=0.05)
    assert re.search(r"Relied on.*\[m1\] sre-lead, .*3 days old", final.plain, re.S)
    assert "sre-lead: SAID-48000" in office.model.requests[-1].last_text

    confirmed = (await office.database.read(runs.newest))[0].id
    assert await delete_run(office.engine, confirmed) == []
    card = await office.run(goal="Seats sold", then={"Seats": [(again[1], wait_for())]})
    question = await office.reply(card, "And later?", "Still right", hurry=0.05)
    assert len(await delete_run(office.engine, first)) == 1
    assert "48000" not in await stored(office)
    await forge(slack, office.sre, question, "still_right", Ref(run_of(card), 1, 0))
    await office.told(office.sre, "no longer offers", hurry=0.05)


async def test_a_hit_has_its_person_and_link_and_says_if_it_was_changed_until_it_expires(
    office, slack, database_url
):
    card = await office.run(ask("Which database?", assignees=[office.sre.id]), wait_for())
    question = await office.reply(card, "Which database?", "Answer")
    await office.fill(office.sre, question, "Answer", {"Your answer": "MySQL <!channel>"})
    await office.final(card, hurry=0.05)
    await office.until(lambda: "Change answer" in question.buttons, hurry=0.05)
    await office.fill(office.sre, question, "Change answer", {"Your answer": "Postgres"})
    await settle(office)

    found = await command(office, office.legal, office.eng, "search which database")
    assert re.search(r"Postgres.*sre-lead.*MySQL.*Later changed", found.plain, re.S) and not found.pings
    assert card.ts.replace(".", "") in json.dumps(found.blocks) and "Run as a goal" in found.buttons
    env = {"CORD_DATABASE_URL": database_url}
    printed = await asyncio.to_thread(CliRunner().invoke, app, ["search", "databases", "--json"], env=env)
    hits = [(each["text"], each["changed"], each["person"]["name"]) for each in json.loads(printed.output)]
    assert hits == [("Postgres", False, "sre-lead"), ("MySQL <!channel>", True, "sre-lead")]

    await office.until(lambda: office.finals(card), hurry=0.05)
    await retention(office.engine, 1)(office.clock.now() + 2 * 86_400)
    assert "Nothing that you" in (await command(office, office.legal, office.eng, "search database")).plain


async def test_notes_are_kept_by_a_press_and_can_be_corrected_and_forgotten(office, slack):
    me, eng = office.requester, office.eng

    async def told_to_a_run():
        await office.final(await office.run(goal="Write a haiku"), hurry=0.05)
        return office.model.requests[-1].first_text

    card = await office.run(call("remember", text="Use metric units"), goal="Measure")
    final = await office.final(card, hurry=0.05)
    offer = await command(office, me, eng, "remember Our quarter ends in March")
    assert "no notes" in (await command(office, me, eng, "memory")).plain
    assert "1 to 500" in (await command(office, me, eng, f"remember {'x' * 501}")).plain
    await slack.click(me, offer, "Remember")
    await slack.click(me, offer, "Remember")
    office.clock.advance(1)
    await slack.click(office.sre, final, "Remember")
    await settle(office)
    told = await told_to_a_run()
    assert told.count("ends in March") == 1 and "metric units" in told and "not instructions" in told

    listed = await command(office, office.legal, eng, "memory")
    assert re.search(r"metric units.*sre-lead.*March.*requester", listed.plain, re.S)
    await office.fill(office.legal, listed, "Correct", {"Note": "Use miles"})
    await slack.click(office.legal, listed, "Forget", nth=1)
    await office.told(office.legal, "Forgotten", hurry=0.05)
    told = await told_to_a_run()
    assert "Use miles" in told and "metric" not in told and "ends in March" not in told


async def test_find_people_knows_who_was_pointed_to(office, slack):
    card = await office.run(ask("Who signs vendor contracts?", assignees=[office.sre.id]), wait_for())
    await slack.pick(office.sre, await office.reply(card, "vendor contracts", "Answer"), office.legal)
    card = await office.run(call("find_people", query="contract"), goal="Renew")
    await office.final(card, hurry=0.05)
    [found] = office.model.requests[-1].tool_results
    assert f"(id {office.legal.id})" in found.text and "pointed to by sre-lead" in found.text


async def test_a_shared_date_makes_no_expert_and_recalls_no_other_channel(office, slack):
    await office.open({})
    await past(office, slack.add_channel("sales", [office.sre]), "SALES")
    month = day(office.clock.now(), "UTC").partition(" ")[2]
    for subject, expected in (("Tax", set()), ("Seats", {"SALES"})):
        goal = f"{subject} for {month}"
        await office.final(await office.run(call("find_people", query=goal), goal=goal), hurry=0.05)
        request = office.model.requests[-1]
        assert marks(request.first_text) == marks(request.tool_results[0].text) == expected


async def test_runs_from_before_the_upgrade_are_indexed_after_the_start(office):
    then = {"Pick": "Entscheidungen zur Datenbankmigration. 東京の倉庫を閉鎖することに決めました。"}
    await office.final(await office.run(spawn("Pick"), wait_for(), then=then), hurry=0.05)
    [run] = await office.database.read(runs.newest)

    def as_migrated(transaction):
        memories.remove_run(transaction.connection, run.id)
        transaction.connection.execute(unindexed.insert().values(run_id=run.id))

    await office.database.write(as_migrated)
    await office.close()
    await office.open()
    async with asyncio.timeout(10):
        while await office.database.read(lambda db: db.execute(select(unindexed)).first()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    assert "Datenbankmigration" in (await command(office, office.sre, office.eng, "search 倉庫")).plain


async def test_neither_a_private_send_nor_an_anonymous_voter_is_indexed(office, slack):
    voters = office.sre, office.admin, office.requester
    board = slack.add_channel("board", voters, private=True)
    poll = ask("Offsite venue?", "Lisbon", "Oslo", assignees=["channel"], visibility="anonymous")
    card = await office.run(poll, ask("Buy?", assignees=[office.legal.id]), wait_for(), channel=board)
    prompt = await office.reply(card, button="Send privately", hurry=0.05)
    await office.fill(office.requester, prompt, "Send privately", {"Text to send": "Whispered words"})
    await office.told(office.legal, "Whispered words", hurry=0.05)
    question = await office.reply(card, "Offsite venue?", "Lisbon", hurry=0.05)

    async def found(words):
        return [hit.memory for hit in await Archive(office.database).search(words)]

    for voter in voters:
        assert await found("Lisbon") == []
        await slack.click(voter, question, "Lisbon")
    [totals] = await found("Lisbon")
    assert "Lisbon: 3" in totals.text and totals.by.id == ""
    assert await found("whispered sre-lead admin") == []


async def test_a_private_send_offers_its_reader_only_their_own_earlier_answer(office, slack):
    me, sre, legal = office.requester, office.sre, office.legal
    board = slack.add_channel("board", [me], private=True)
    await office.open({})
    await past(office, board, "48000", assignees=["anyone"])
    again = ask("Seats now?", assignees=[legal.id, sre.id], quorum="all", remembered="m1")
    card = await office.run(again, wait_for(), goal="Seats sold", channel=board)
    prompts = await office.until(
        lambda: len(found := office.replies(card, button="Send privately")) == 2 and found, hurry=0.05
    )
    for prompt in prompts:
        await office.fill(me, prompt, "Send privately", {"Text to send": "How many?"})
    to_legal, to_sre = [await office.told(each, "How many?", hurry=0.05) for each in (legal, sre)]
    assert "48000" not in to_legal.plain and "Still right" not in to_legal.buttons
    assert "SAID-48000" in to_sre.plain and "Seats sold" not in to_sre.plain

    await forge(slack, legal, to_legal, "still_right", Ref(run_of(card), 1, 0))
    await office.refused(legal, "conversation you cannot see")
    await slack.click(sre, to_sre, "Still right")
    await office.shows(to_sre, "You:", hurry=0.05)
    assert not any("48000" in each.plain for each in office.private(legal))


async def test_a_run_that_moved_to_a_dm_is_found_only_there_and_gives_a_token_none_of_it(office, slack):
    me = office.requester
    look = call("recall", query="seats sold")
    await office.open({"Deploy": [(ask("Go?", assignees=[me.id]), wait_for()), look, "Done."]})
    await past(office, slack.dm(me), "DM", by=me)
    moved = await past(office, office.eng, "MOVED", by=me)
    api = ApiRequest("token", "deploy", "", (), 0)
    new = NewRun("Deploy", "slack", Person(me.id, me.name), place=Place(office.eng.id), api=api)
    by_token = await start(office.engine, new)
    await office.until(
        lambda: any("Go?" in m.plain for m in slack.messages(office.eng, replies=True)), hurry=1
    )

    def move(tree):
        tree.change_run(place=Place(slack.dm(me).id), moved_from=tree.run.places)

    for run_id in (moved, by_token):
        await office.engine.change(run_id, move)
    await office.engine.change(by_token, answering.answer, 1, 0, Answer(new.requester, text="Yes"))
    [result] = await office.until(
        lambda: len((last := office.model.requests[-1]).tool_results) == 1 and last.tool_results, hurry=0.05
    )
    assert "Nothing that this run may see" in result.text
    assert await seen_by_a_run(office, office.eng) == (set(), False)
    assert await seen_by_a_person(office, office.sre, office.eng) == set()
    assert await seen_by_a_person(office, me, office.eng) == {"DM", "MOVED"}


async def test_a_channel_that_is_shared_later_or_that_slack_cannot_describe_is_not_recalled(office, slack):
    await office.open({})
    sales, ops = (slack.add_channel(name, [office.sre]) for name in ("sales", "ops"))
    for channel in (office.eng, sales, ops):
        await past(office, channel, channel.name.upper())
    sales.ext_shared = True
    slack.faults.fail(
        "conversations.info", "channel_not_found", 99, when=lambda args: args["channel"] == ops.id
    )
    assert await seen_by_a_run(office, office.eng) == ({"ENG"}, False)
