"""App Home: answering there, and reaching everything when there is too much."""

import re

import pytest

from cordbot.sandbox.script import approval, ask, wait_for
from tests.slack.times import home_of, settle


async def test_an_empty_home_says_what_to_do_and_starts_a_run(office, slack):
    me = office.requester
    await office.open()
    home = await home_of(office, me, "Nothing is waiting on you")
    await office.fill(me, home, "New run", {"Goal": "Name the product", "Channel": office.eng})
    await office.shows(home, "Name the product", hurry=0.1)
    await office.shows(home, "done", hurry=0.1)
    guest = await home_of(office, slack.add_user("guest", guest=True))
    assert guest.buttons == []


@pytest.mark.parametrize("form", ["New run", "New schedule"])
@pytest.mark.parametrize("some_are_listed", [False, True])
async def test_a_form_offers_no_kind_of_conversation_that_cord_would_refuse(
    office, slack, form, some_are_listed
):
    office.config = {"allowed_channels": [office.eng.id] if some_are_listed else []}
    await office.open()
    await slack.click(office.requester, await home_of(office, office.requester), form)
    blocks = (await office.window(office.requester)).definition["blocks"]
    (offered,) = (block["element"]["filter"] for block in blocks if block.get("block_id") == "channel")
    assert "im" not in offered["include"]
    assert offered["exclude_external_shared_channels"] is not some_are_listed


async def test_questions_arrive_and_are_answered_there(office, slack):
    sre, to = office.sre, {"assignees": [office.sre.id]}
    await office.open()
    home = await home_of(office, sre)
    card = await office.run(
        (
            ask("Toppings?", "Ham", "Egg", multiple=True, **to),
            ask("Drinks?", "Tea", "Milk", multiple=True, **to),
            ask("Name it", **to),
            approval("Order it?", **to),
            wait_for(),
        )
    )
    await office.shows(home, "Waiting on me (4)", hurry=0.1)
    for each in ("Ham", "Milk"):
        await slack.tick(sre, home, each)
    for left in (3, 2):
        await slack.click(sre, home, "Submit")
        await office.shows(home, f"Waiting on me ({left})", hurry=0.1)
    await office.fill(sre, home, "Answer", {"Your answer": "Brunch"})
    await slack.click(sre, home, "Approve")
    await office.shows(home, "Nothing is waiting on you", hurry=0.1)
    final = (await office.final(card, hurry=0.1)).plain
    assert [word in final for word in ("Ham", "Egg", "Tea", "Milk", "Brunch")] == [
        True,
        False,
        False,
        True,
        True,
    ]


async def test_an_outsider_sees_only_what_was_sent_to_them(office, slack):
    board = slack.add_channel("board", [office.requester], private=True)
    plan = ask("Buy Acme?", "Yes", "No", assignees=[office.sre.id]), wait_for()
    card = await office.run(plan, goal="Plan the merger", channel=board)
    prompt = await office.reply(card, button="Send privately")
    home = await home_of(office, office.sre, "Nothing is waiting on you")
    await office.fill(office.requester, prompt, "Send privately", {"Text to send": "Should we grow?"})
    await office.shows(home, "Should we grow?", hurry=0.1)
    assert not any(word in str(home.definition) for word in ("Acme", "merger", board.id))
    await slack.click(office.sre, home, "Yes")
    assert "sre-lead: Yes" in (await office.final(card, hurry=0.1)).plain


async def test_an_overfull_home_says_what_is_left_out_and_pages_reach_all_of_it(office, slack):
    me, options = office.requester, [f"{n} " + "long " * 20 for n in range(18)]
    card = await office.run((*(ask(f"Question {n}?", *options) for n in range(10)), wait_for()))
    await office.reply(card, "Question 9?", hurry=0.25)
    for n in range(7):
        await slack.command(me, office.eng, f"schedule monthly: Report {n}")
        await slack.command(me, office.eng, f"save playbook Book {n}: Do {{it}}")
    await settle(office)
    home = await home_of(office, me, "Waiting on me (10)")
    assert home.plain.count("more not shown here") == 3

    await slack.click(me, home, "Show all 10")
    seen = []
    while len(seen) < 10:
        await office.shows(home, f"\n{len(seen) + 1} to ", hurry=0.1)
        seen += re.findall(r"Question (\d)\?", home.plain)
        if "Next page" in home.buttons:
            await slack.click(me, home, "Next page")
    assert seen == list("0123456789")
