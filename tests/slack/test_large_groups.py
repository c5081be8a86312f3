"""Everyone who is asked is notified, once, however many they are."""

import pytest

from cordbot.sandbox.script import ask, wait_for
from tests.slack.times import settle

GOAL = "Plan lunch with @everybody"


@pytest.fixture
def crowd(office, slack):
    people = [slack.add_user(f"person-{number:03}") for number in range(300)]
    office.eng.members |= {person.id for person in people}
    return people


def called(office, card):
    return sorted(name for name in office.pings(card) if name.startswith("person-"))


@pytest.mark.parametrize("questions", [["Lunch?"], ["Lunch?", "Dinner?"]], ids=["one", "two"])
async def test_a_question_to_a_group_of_300_notifies_each_once(office, slack, crowd, questions):
    to = {"assignees": [slack.add_group("everybody", crowd).id], "quorum": "all"}
    card = await office.run((*(ask(each, "Yes", "No", **to) for each in questions), wait_for()), goal=GOAL)
    question = await office.reply(card, questions[-1], "Yes")
    await slack.click(crowd[0], question, "Yes")
    await settle(office)
    assert called(office, card) == [person.name for person in crowd]

    await slack.pick(crowd[1], question, office.legal)
    await settle(office)
    assert "legal" in office.pings(card)
    assert called(office, card) == [person.name for person in crowd]


async def test_a_backup_of_300_is_notified_too(office, slack, crowd):
    to = {"assignees": [office.sre.id], "backup": [slack.add_group("everybody", crowd).id]}
    card = await office.run((ask("Lunch?", "Yes", "No", deadline="PT1H", **to), wait_for()), goal=GOAL)
    await office.reply(card, "Lunch?", "Yes")
    office.clock.advance(3_601)
    await office.reply(card, "Moved to the backup", hurry=0.1)
    await settle(office)
    assert called(office, card) == [person.name for person in crowd]
