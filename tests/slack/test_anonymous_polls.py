"""An anonymous poll finds those who have yet to vote, and tells nobody else who they are."""

import pytest

from cordbot.clock import Clock
from cordbot.sandbox.script import ask
from cordbot.store import tables
from tests.slack.test_access import run_of
from tests.slack.test_forms import POLL, asked, stored
from tests.slack.test_reminders import asking, digests
from tests.slack.times import at, go_to, home_of, settle


@pytest.fixture
def clock():
    return Clock(at("2027-03-05 15:00"))  # A Friday.


async def with_one_vote(office, **more):
    for person in (office.requester, office.sre, office.legal, office.admin):
        person.tz = "Europe/Berlin"
    card, poll = await asked(office, ask("Four days?", "Aye", "Nay", **POLL | more), "Aye")
    await office.slack.click(office.sre, poll, "Nay")
    await office.told(office.sre, "Your vote is counted")
    await settle(office)
    return card, poll


async def test_it_is_in_app_home_until_one_has_voted(office, slack):
    await with_one_vote(office)
    assert "Four days?" not in (await home_of(office, office.sre)).plain
    await slack.click(office.legal, await home_of(office, office.legal, "Four days?"), "Aye")
    await office.window(office.legal, "Your vote is counted")
    await office.until(lambda: "Aye" not in slack.home(office.legal).buttons, hurry=0.05)
    assert office.private(office.legal) == []


async def test_only_those_yet_to_vote_are_reminded_and_the_requester_never_hears_of_them(office, slack):
    card, poll = await with_one_vote(office)
    await slack.click(office.requester, poll, "Aye")
    await go_to(office, "2027-03-08 12:00")
    before = [each.plain for each in (*slack.thread(card), *office.private(office.requester))]
    [digest] = digests(office, office.legal)
    await slack.click(office.legal, digest, "Aye")
    await office.told(office.legal, "Your vote is counted")
    for day in ("09", "10", "11", "12", "15"):
        await go_to(office, f"2027-03-{day} 12:00")
    people = office.sre, office.legal, office.admin
    assert [len(digests(office, each)) for each in people] == [0, 1, 3]
    assert [each.plain for each in (*slack.thread(card), *office.private(office.requester))] == before


async def test_its_deadline_brings_a_reminder_to_those_yet_to_vote(office):
    await with_one_vote(office, deadline="PT90M")
    for moment in ("15:20", "15:50", "16:20"):
        await go_to(office, f"2027-03-05 {moment}")
    reminded = [any("due soon" in m.plain for m in office.private(p)) for p in (office.sre, office.legal)]
    assert reminded == [False, True]


async def test_who_was_reminded_is_erased_when_it_closes(office, slack):
    card, poll = await with_one_vote(office, deadline="P9D")
    await asking(office, office.legal)
    await go_to(office, "2027-03-08 12:00")

    async def traces():
        rows = [row for row in await stored(office, tables.outbox) if "'reminder'" in row]
        for table in (tables.reminders, tables.deadline_reminders, tables.waits):
            rows += await stored(office, table)
        return [row for row in rows if run_of(card) in row]

    [digest] = digests(office, office.legal)
    assert "Four days?" in digest.plain and await traces()
    await slack.click(office.requester, poll, "Close now")
    assert await traces() == []
    await settle(office)
    assert "Colour?" in digest.plain and "Four days?" not in digest.plain


async def test_a_vote_that_is_typed_below_a_reminder_is_not_offered_as_one(office, slack):
    await with_one_vote(office)
    await go_to(office, "2027-03-08 12:00")
    [digest] = digests(office, office.legal)
    await slack.say(office.legal, slack.dm(office.legal), "Aye")
    await settle(office)
    later = [
        each for each in office.private(office.legal) if each.user == slack.bot.id and each is not digest
    ]
    assert later and not any("Four days?" in each.plain for each in later)


async def test_no_command_or_log_changes_with_a_vote(office, slack, cordbot, capsys):
    card, poll = await asked(office, ask("Four days?", "Aye", "Nay", **POLL), "Aye")
    await settle(office)

    async def printed():
        run = run_of(card)
        commands = [("export", run, "--format", each) for each in ("json", "mermaid")]
        commands += [("search", "four days aye nay", "--json"), ("export", "--person", office.sre.id)]
        return [await cordbot(*each) for each in commands]

    before = await printed()
    capsys.readouterr()
    await slack.click(office.sre, poll, "Nay")
    await office.told(office.sre, "Your vote is counted")
    assert office.sre.id not in "".join(capsys.readouterr())
    assert await printed() == before
    for command in (("show", run_of(card)), ("export", run_of(card), "--format", "md")):
        text = await cordbot(*command)  # These tell the time, so they cannot be compared.
        assert "Plan the launch" in text and "Nay" not in text and office.sre.name not in text
