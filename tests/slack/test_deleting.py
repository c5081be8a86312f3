"""`cordbot delete` leaves no copy of what people said in a run."""

import pytest

from cordbot.clock import Clock
from cordbot.sandbox.script import ask, wait_for
from cordbot.store import runs
from cordbot.store.backups import all_tables
from tests.processes import cordbot
from tests.slack.times import at, go_to, settle


@pytest.fixture
def clock():
    return Clock(at("2027-03-19 15:00"))


async def stored(office):
    return await office.database.read(lambda db: repr([db.execute(t.select()).all() for t in all_tables()]))


async def delete_oldest(office):
    *later, first = await office.database.read(runs.newest)
    await office.close()
    done = await cordbot("delete", first.id, env=office.env)
    assert done.status == 0, done.err
    await office.open()
    return done.out, [run.id for run in later]


async def test_not_in_the_inbox_nor_in_a_follow_up_which_goes_on(office, slack):
    price = ask("What price?", assignees=[office.sre.id]), wait_for()
    again = ask("Shorter?", "Yes", "No"), wait_for()
    await office.open({"Negotiate": [price, "It is SECRET-FINAL."], "Sum it up": [again]})
    root = await slack.say(office.requester, office.eng, "@cord Negotiate", files={"a.txt": b"SECRET-FILE"})
    await office.reply(root, "What price?", "Answer")
    await slack.say(office.sre, office.eng, "SECRET-ANSWER", root.ts)
    await slack.click(office.sre, await office.told(office.sre, "Use as my answer"), "Use as my answer")
    await office.final(root)
    await slack.say(office.requester, office.eng, "@cord Sum it up", root.ts, files={"b.txt": b"OWN-FILE"})
    question = await office.reply(root, "Shorter?", "Yes")
    await settle(office)
    assert all(f"SECRET-{each}" in office.model.requests[-1].first_text for each in ("FINAL", "ANSWER"))

    said, [follow_up] = await delete_oldest(office)
    assert follow_up in said
    assert "SECRET" not in await stored(office) and "OWN-FILE" in await stored(office)

    await office.open({})
    await slack.click(office.requester, question, "Yes")
    await office.until(lambda: len(office.finals(root)) == 2, hurry=0.2)
    told = office.model.requests[-1].first_text
    assert "requester: Yes" in told and "do not create them again" in told and "SECRET" not in told


async def test_not_in_the_next_run_of_its_schedule(office, slack):
    await office.open({"Write the digest": "SECRET-RESULT"})
    await slack.command(office.requester, office.eng, "schedule every monday at 09:00: Write the digest")
    await office.told(office.requester, "Scheduled.")
    for day in ("03-22", "03-29", "04-05"):
        await go_to(office, f"2027-{day} 09:00")
        await office.final(slack.messages(office.eng)[-1], hurry=0.05)
        await office.open({"Write the digest": f"After {day}."})

    said, [third, second] = await delete_oldest(office)
    assert second in said and third not in said
    assert "SECRET" not in await stored(office)
