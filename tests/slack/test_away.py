"""Absences and delegates, working hours, and the reminder before a deadline."""

from datetime import time

import pytest

from cordbot.clock import Clock
from cordbot.sandbox.script import approval, ask, wait_for
from cordbot.tree import delegation, lifecycle
from cordbot.tree.model import Absence, AgentNode, Call, Decision, Limits, Person, Run
from cordbot.tree.tree import Tree
from cordbot.working_hours import WorkingHours
from tests.slack.times import at, go_to, settle


@pytest.fixture
def clock():
    return Clock(at("2027-03-05 15:00", "UTC"))  # A Friday.


async def says(office, user, text):
    await office.open()
    before = office.slack.ephemerals(user)
    await office.slack.command(user, office.eng, text)
    await settle(office)
    return next(each for each in office.slack.ephemerals(user) if each not in before)


async def leave(office, user, delegate=None, button="Questions only", when="until 30 March"):
    offer = await says(office, user, f"away {when}" + (f", ask <@{delegate.id}>" if delegate else ""))
    await office.slack.click(user, offer, button if delegate else "Confirm")
    await settle(office)


async def asked(office, call, text, goal="Plan the launch", **where):
    card = await office.run(call, wait_for(), goal=goal, **where)
    await settle(office)
    question = await office.reply(card, text)
    await settle(office)
    return card, question


async def test_a_delegate_is_asked_in_place_of_somebody_away_and_never_fills_two_places(office, slack):
    await leave(office, office.sre, office.admin)
    await leave(office, office.legal, office.admin)
    everyone = ask("Colour?", "Red", "Blue", assignees=[office.sre.id, office.legal.id], quorum="all")
    card, question = await asked(office, everyone, "Colour?")
    assert "admin stands in for sre-lead, legal is away through 30 March" in question.plain
    assert sorted(office.pings(card)) == ["admin", "legal"]
    assert "Counsel, UTC, away through 2027-03-30" in office.model.requests[0].text
    await office.until(
        lambda: "legal is away through 2027-03-30, and nobody" in office.model.requests[-1].text, hurry=0.1
    )

    await slack.click(office.admin, question, "Red")
    await go_to(office, "2027-03-30 12:00", "UTC")
    assert office.finals(card) == []
    assert slack.messages(slack.dm(office.legal)) == []
    await go_to(office, "2027-03-31 09:01", "UTC")
    await slack.click(office.legal, await office.told(office.legal, "waiting for you"), "Blue")
    await office.final(card, hurry=0.1)


@pytest.mark.parametrize(
    ("delegate", "button", "called"),
    [
        ("legal", "Questions and approvals", "legal"),
        ("legal", "Questions only", "sre-lead"),
        ("requester", "Questions and approvals", "sre-lead"),
    ],
)
async def test_an_approval_is_delegated_only_on_request_and_never_to_the_requester(
    office, delegate, button, called
):
    await leave(office, office.sre, getattr(office, delegate), button)
    card, _ = await asked(office, approval("Ship?", assignees=[office.sre.id]), "Ship?")
    assert office.pings(card) == [called]


async def test_open_questions_pass_on_when_the_absence_begins_but_only_where_the_delegate_can_see(
    office, slack
):
    board = slack.add_channel("board", [office.requester, office.sre, slack.bot], private=True)
    here, question = await asked(office, ask("Colour?", assignees=[office.sre.id]), "Colour?")
    there, _ = await asked(
        office, ask("Merge?", assignees=[office.sre.id]), "Merge?", "Decide", channel=board
    )
    await leave(office, office.sre, office.legal, when="from Monday until 12 March")
    assert office.pings(here) == ["sre-lead"]
    await go_to(office, "2027-03-08 00:01", "UTC")
    await office.shows(question, "legal stands in for sre-lead", hurry=0.1)
    await settle(office)
    assert (office.pings(here), office.pings(there)) == (["sre-lead", "legal"], ["sre-lead"])


async def test_what_is_typed_is_read_back_and_nothing_is_saved_unconfirmed(office, slack):
    for typed, reply in {
        "away until 2 January": "including Sunday 2 January 2028",
        "away until Wednesday": "including Wednesday 10 March 2027",
        "away tomorrow": "away on Saturday 6 March 2027",
        "away from 2027-04-03 to 25/4": "Saturday 3 April 2027 up to and including Sunday 25 April",
        "away until 3/4": "Write the month's name",
        "away until 3 May 2026": "already over",
        "away until Friday, ask Bob": "picking them from Slack's list",
        f"away until Friday, ask <@{office.sre.id}>": "somebody else",
        "away from the office policy, sum it up": "Run as a goal",
        "hours 9-5": "09:00–17:00 on Mon, Tue, Wed, Thu, Fri",
        "hours 10pm to 6:30am Sun-Tue, Fri": "22:00–06:30 on Mon, Tue, Fri, Sun",
        "hours 9-25": "no time of day",
    }.items():
        said = await says(office, office.sre, typed)
        assert reply in f"{said.plain} {said.buttons}"
    assert "You are" not in (await says(office, office.sre, "away")).plain
    await leave(office, office.sre)
    assert "You are away" in (await says(office, office.sre, "away")).plain
    await says(office, office.sre, "back")
    assert "You are" not in (await says(office, office.sre, "away")).plain


async def test_a_deadline_brings_one_reminder_in_their_own_hours_which_can_be_answered_there(office, slack):
    await says(office, office.sre, "hours 6-10 Sat-Sun")
    due_on_monday = ask("Colour?", "Red", "Blue", assignees=[office.sre.id], deadline="2027-03-08T12:00:00Z")
    card, _ = await asked(office, due_on_monday, "Colour?")

    def warnings():
        return [each for each in office.private(office.sre) if "due soon" in each.plain]

    await go_to(office, "2027-03-07 07:55", "UTC")
    await office.close()
    await office.open()
    assert warnings() == []
    await go_to(office, "2027-03-07 08:01", "UTC")
    assert "Plan the launch" in warnings()[0].plain
    await go_to(office, "2027-03-08 11:00", "UTC")
    (warning,) = warnings()
    await slack.click(office.sre, warning, "Blue")
    assert "sre-lead: Blue" in (await office.final(card, hurry=0.1)).plain
    await office.shows(warning, "no longer needs your answer", hurry=0.1)
    assert warning.buttons == []


@pytest.mark.parametrize("is_an_approver", [True, False])
def test_a_tools_approval_passes_only_to_one_of_its_approvers(is_an_approver):
    absent, delegate = Person("U1", "absent"), Person("U2", "delegate")
    call = Call("c", "unapproved", approvers=(absent, delegate) if is_an_approver else (absent,))
    run = Run("r", "slack", Person("U0", "requester"), 1, 0, Limits())
    tree = Tree(run, [AgentNode(0, "goal", "Deploy", calls=(call,))])
    node = lifecycle.add_decision(tree, tree.root, Decision("action", 0, "c"), "Run it?", (absent,))
    lifecycle.start(tree, node)
    delegation.note_absences(tree, node.id, 0, [Absence(absent, 1, "2027-03-30", delegate, approvals=True)])
    assert node.question.assignees == (delegate if is_an_approver else absent,)


@pytest.mark.parametrize(
    ("hours", "since", "deadline", "warning"),
    [
        (WorkingHours(), "03-01 10:00", "03-08 10:00", "03-05 16:00"),
        (WorkingHours(), "03-05 16:00", "03-08 08:00", "03-05 16:30"),
        (WorkingHours(), "03-05 18:00", "03-07 12:00", None),
        # The clocks skip an hour in this night shift.
        (WorkingHours(time(22), time(4), (5,)), "03-27 12:00", "03-29 12:00", "03-28 01:00"),
    ],
)
def test_a_deadlines_reminder_counts_only_working_time(hours, since, deadline, warning):
    found = hours.warning_time(at(f"2027-{since}"), at(f"2027-{deadline}"), "Europe/Berlin")
    assert found == (warning and at(f"2027-{warning}"))


async def test_a_delegate_can_hand_an_approval_only_back(office, slack):
    await leave(office, office.sre, office.legal, "Questions and approvals")
    card, question = await asked(office, approval("Ship?", assignees=[office.sre.id]), "Ship?")
    await slack.pick(office.legal, question, office.requester)
    await office.told(office.legal, "only hand this approval back")
    await slack.pick(office.legal, question, office.sre)
    await office.reply(card, "legal reassigned it to sre-lead", hurry=0.1)
