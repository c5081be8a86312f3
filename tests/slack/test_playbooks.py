"""Playbooks: saving, filling in, running, and who can see them."""

import pytest

from cordbot.clock import Clock
from cordbot.sandbox.script import ask, serial, spawn, wait_for
from cordbot.store import playbooks
from tests.slack.times import at, go_to, home_of


@pytest.fixture
def clock():
    return Clock(at("2027-03-05 15:00"))


async def saved(office, channel, text="Vendor check: Compare {vendor} with {Vendor}'s rivals"):
    await office.open()
    await office.slack.command(office.requester, channel, f"save playbook {text}")
    return await office.told(office.requester, "Saved.")


async def card_in(office, channel, text):
    cards = await office.until(lambda: [m for m in office.slack.messages(channel) if text in m.plain])
    return cards[0]


async def test_a_finished_run_becomes_a_playbook_that_a_colleague_picks_and_fills_in(office, slack):
    me, steps = (
        office.requester,
        serial(spawn("Read https://acme.example/terms"), ask("Good enough?", "Yes", "No")),
    )
    card = await office.run(
        (steps, wait_for()),
        goal="Review Acme",
        then={"Review Globex": lambda r: r.first_text.partition("<background>")[2][:600]},
    )
    await slack.click(me, await office.reply(card, "Good enough?", "Yes"), "Yes")
    await office.shows(card, "Save as playbook", hurry=0.1)
    await slack.click(me, card, "Save as playbook")
    plan = (await office.window(me)).controls[2].element["initial_value"]
    assert plan == "1. Read [link]\n2. Ask requester: Good enough? (after 1)"
    edited = {"Name": "Review", "Goal": 'Review {vendor} as {"json": 1}', "Plan": f"{plan}\n3. Tell {{team}}"}
    await slack.submit(me, edited)
    await office.window(me, "asks for vendor, team")

    await slack.command(office.sre, office.eng, "")
    await slack.pick(office.sre, await office.window(office.sre), "Review")
    await office.window(office.sre, "Anything to add")
    await slack.submit(
        office.sre, {"Vendor": "Globex {team}", "Team": "Finance", "Anything to add": "Be quick."}
    )
    again = await card_in(office, office.eng, 'Review Globex {team} as {"json": 1} Be quick.')
    assert "Tell Finance" in (await office.final(again)).plain


async def test_it_can_be_scheduled_edited_and_deleted_but_not_by_a_colleague(office, slack):
    me, message = office.requester, await saved(office, office.eng)
    await office.fill(me, message, "Schedule", {"Vendor": "Acme"})
    await office.told(me, "Scheduled.")
    await slack.click(me, message, "Run")
    stale = await office.window(me, "Anything to add")
    await office.fill(office.admin, await listed(office, office.admin), "Edit", {"Goal": "Audit {system}"})
    await slack.submit(me, {"Vendor": "Acme"}, view=stale)
    assert "was changed" in str(stale.errors)

    assert (await listed(office, office.sre)).buttons == ["New playbook", "Run", "Schedule"]
    await slack.click(me, message, "Delete")
    assert "Audit {system}" in (await office.told(me, "is deleted")).plain
    await go_to(office, "2027-03-08 09:00")
    await card_in(office, office.eng, "Compare Acme with Acme's rivals")


async def listed(office, user, channel=None):
    await office.slack.command(user, channel or office.eng, "playbooks")
    return await office.told(user, "New playbook")


@pytest.mark.parametrize("button", ["Run", "Schedule"])
async def test_one_from_a_private_channel_is_seen_and_run_only_there(office, slack, button):
    me, board = office.requester, slack.add_channel("board", [office.requester, office.legal], private=True)
    await saved(office, board, "Merger: Value {target}")
    assert "Merger" in (await listed(office, office.legal, board)).plain
    assert (
        "Merger"
        not in (await listed(office, office.admin)).plain + (await home_of(office, office.admin)).plain
    )

    await office.fill(
        me, await home_of(office, me, "Merger"), button, {"Target": "Acme", "Channel": office.eng}
    )
    assert "runs only there" in slack.modal(me).errors["Channel"]
    assert slack.messages(office.eng) == []


async def test_a_long_one_survives_an_edit_and_a_name_is_not_taken_twice(office, slack):
    me, goal = office.requester, "\n".join(f"Step {n}: look at it closely" for n in range(300))
    message = await saved(office, slack.dm(me), f"Long: {goal}")
    assert "only for you" in message.plain
    await office.fill(me, message, "Edit", {"Name": "Longer"})
    (stored,) = await office.database.read(lambda connection: playbooks.listed(connection, me.id))
    assert (stored.name, stored.goal) == ("Longer", goal)
    await slack.command(me, slack.dm(me), "save playbook longer: Something else")
    assert "Something else" in (await office.told(me, "already a playbook of that name")).plain


async def test_editing_a_long_one_leaves_its_text_as_it_was(office, slack):
    goal = (
        "\n\n".join(f"Part {n}\n  - " + "Check it well. " * 80 + "Done." for n in range(3)) + " And on." * 500
    )
    await office.fill(
        office.requester, await saved(office, office.eng, f"Long: {goal}"), "Edit", {"Name": "New"}
    )
    (stored,) = await office.database.read(lambda c: playbooks.listed(c, office.requester.id))
    assert (stored.name, stored.goal) == ("New", goal)
