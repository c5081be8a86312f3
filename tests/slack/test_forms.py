"""Forms, channels as assignees and anonymous polls, as people meet them in Slack."""

from sqlalchemy import select

from cordbot.sandbox.script import ask, spawn, wait_for
from cordbot.store import runs, tables
from tests.slack.test_away import leave
from tests.slack.times import settle

FIELDS = [
    {"label": "Team"},
    {"label": "Seats", "type": "number", "value": 12},
    {"label": "Start", "type": "date"},
    {"label": "Plan", "type": "choice", "options": ["Basic", "Pro"]},
    {"label": "Regions", "options": ["EU", "US", "Asia"], "multiple": True, "optional": True},
]
POLL = {"assignees": ["channel"], "visibility": "anonymous", "label": "q"}


async def asked(office, question, button):
    card = await office.run(question, wait_for(result_from="q"))
    return card, await office.reply(card, button=button)


async def stored(office, table):
    rows = await office.database.read(lambda connection: connection.execute(select(table)).all())
    return [str(row) for row in rows]


async def question_state(office):
    [run] = await office.database.read(runs.newest)
    return (await office.engine.view(run.id))[1].question


async def test_a_form_is_one_message_and_its_answer_can_be_edited(office):
    sixty = [*FIELDS, *({"label": f"Extra {n}", "optional": True} for n in range(55))]
    people = [office.sre.id, office.legal.id]
    form = ask("What do you need?", kind="form", fields=sixty, assignees=people, quorum="all", label="q")
    card, message = await asked(office, form, "Fill in")
    values = {"Team": "Ops <!channel>", "Start": "2027-04-01", "Plan": "Pro", "Regions": ["Asia", "EU"]}
    await office.fill(office.sre, message, "Fill in", values)
    await office.shows(message, "Team: Ops")
    await office.fill(office.sre, message, "Change answer", {"Seats": "2.5"})
    await office.slack.click(office.legal, message, "Don't know")
    await office.final(card)
    [answer, _] = (await question_state(office)).answers
    assert answer.values[:5] == ("Ops <!channel>", "2.5", "2027-04-01", "Pro", "EU; Asia")
    assert "Seats: 2.5\nStart: 2027-04-01" in answer.text
    assert sorted(office.pings(card)) == ["legal", "requester", "sre-lead"]


async def test_a_stand_in_gets_the_rows_and_a_deadline_hands_back_only_what_was_confirmed(office):
    await leave(office, office.sre, office.admin, when="until tomorrow")
    owners = {"a..b": office.sre.id, "c": office.legal.id}
    sheet = {"file": "seats.csv", "show": ["Tool"], "key": "Tool", "owners": owners}
    fields = [{"label": "Seats", "type": "number"}, {"label": "Why"}]
    form = ask("Seats?", kind="form", fields=fields, sheet=sheet, deadline="PT1H", blocked_by=["#1", "#2"])
    drafts = {
        "One": '{"a": {"Seats": 4, "Why": "Used"}}',
        "Two": '{"b": {"Seats": "few"}, "c": {"Seats": 9}}',
    }
    await office.open({"Count": [(*map(spawn, drafts), form, wait_for(result_from="#3"))], **drafts})
    files = {"seats.csv": b"Tool,Seats\na,\nb,\nc,1\n"}
    root = await office.slack.say(office.requester, office.eng, "@cord Count seats", files=files)
    message = await office.reply(root, "*admin:* 0 of 2", button="Review my rows")
    await office.slack.click(office.admin, message, "Review my rows")
    page = await office.window(office.admin, "“few” was suggested")
    await office.slack.submit(office.admin, {"Why": "x" * 10})
    assert "1 of 2 rows confirmed" in page.plain
    await office.slack.click(office.legal, message, "Review my rows")
    page = await office.window(office.legal, "Row c")
    await office.slack.submit(office.legal)
    assert page.errors == {"Why": "This needs an answer."}
    office.clock.advance(3_600)
    assert "1 of 3 rows confirmed" in (await office.final(root)).plain
    await office.shows(message, "no answer from legal")
    assert "no answer from admin" not in message.plain and "legal and admin" not in message.plain
    await settle(office)
    [file] = [file for each in office.replies(root) for file in each.files]
    lines = file.content.decode().splitlines()
    assert lines[1].startswith("a,4,xxxxxxxxxx,admin,") and lines[2:] == ["b,,,,", "c,1,,,"]
    assert not office.replies(root, '"Seats"')


async def test_an_anonymous_poll_leaves_nothing_that_links_a_voter_to_a_vote(office):
    card, poll = await asked(office, ask("Four days a week?", "Aye", "Nay", deadline="PT1H", **POLL), "Aye")
    assert "Anonymous." in poll.plain
    assert poll.buttons == ["Aye", "Nay", "Close now"]
    assert len(poll.pings) == 4
    await office.settled()
    before = poll.plain, card.plain, await stored(office, tables.events), await stored(office, tables.waits)
    outbox = await stored(office, tables.outbox)
    for voter, vote in ((office.sre, "Aye"), (office.legal, "Nay"), (office.requester, "Aye")):
        await office.slack.click(voter, poll, vote)
        await office.told(voter, "Your vote is counted")
    assert await stored(office, tables.outbox) == outbox
    await office.slack.click(office.sre, poll, "Nay")
    await office.told(office.sre, "already voted")
    await office.slack.say(office.admin, office.eng, "Nay", card.ts)
    await office.told(office.admin, "only its buttons count")
    await office.settled()
    after = poll.plain, card.plain, await stored(office, tables.events), await stored(office, tables.waits)
    assert after == before
    assert not [row for row in await stored(office, tables.outbox) if "Aye" in row or "Nay" in row]
    assert (await question_state(office)).answers == ()

    office.clock.advance(3_600)
    final = await office.final(card)
    await office.shows(poll, "3 people voted anonymously.\nAye: 2\nNay: 1")
    assert not any(name in poll.plain + final.plain for name in ("sre-lead", "legal", "admin"))
    assert (await question_state(office)).voters == ()


async def test_two_anonymous_votes_are_discarded_unseen(office):
    card, poll = await asked(office, ask("Four days a week?", "Aye", "Nay", **POLL), "Aye")
    for voter in (office.sre, office.legal):
        await office.slack.click(voter, poll, "Nay")
    await office.slack.click(office.requester, poll, "Close now")
    final = await office.final(card)
    assert "Fewer than 3 people voted" in final.plain
    assert "Nay" not in final.plain
    question = await question_state(office)
    assert (question.tally, question.voters) == ((), ())


async def test_a_hidden_poll_says_that_it_will_show_names(office):
    _, poll = await asked(office, ask("Which?", "A", "B", **POLL | {"visibility": "after_close"}), "A")
    assert "Not anonymous." in poll.plain


async def test_a_public_channel_can_be_asked_but_a_private_one_keeps_its_members_to_itself(office):
    ops = office.slack.add_channel("ops", [office.sre, office.slack.add_user("pager", bot=True)])
    board = office.slack.add_channel("board", [office.legal, office.slack.bot], private=True)
    plan = [ask(f"Ready {n}?", assignees=[name]) for n, name in enumerate(("#ops", ops.id, board.id))]
    card = await office.run(*plan, then={"Plan the launch": [(*plan, wait_for()), wait_for()]})
    await office.reply(card, "Ready 1?")
    assert [person.name for person in (await question_state(office)).assignees] == ["sre-lead"]
    await office.model.until(lambda: "Only this conversation can be asked" in office.model.requests[-1].text)
    assert not office.replies(card, "Ready 2?")


async def test_a_stand_in_who_has_rows_of_their_own_gets_the_others_too(office):
    await leave(office, office.sre, office.legal, when="until tomorrow")
    sheet = {"file": "seats.csv", "show": ["Tool"], "owners": {"2": office.sre.id, "*": office.legal.id}}
    form = ask("Seats?", kind="form", fields=[{"label": "Seats"}], sheet=sheet, label="q")
    await office.open({"Count": [(form, wait_for(result_from="q"))]})
    files = {"seats.csv": b"Tool,Seats\na,3\nb,4\n"}
    root = await office.slack.say(office.requester, office.eng, "@cord Count seats", files=files)
    message = await office.reply(root, "*legal:* 0 of 2", button="Review my rows")
    await office.fill(office.legal, message, "Review my rows", {})
    assert "2 of 2 rows confirmed" in (await office.final(root)).plain
