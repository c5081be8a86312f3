"""A question that closed with no answer is never called done."""

from cordbot.sandbox.script import ask, spawn, wait_for


async def test_not_in_the_cards_tally_nor_in_details(office, slack):
    me = office.requester
    card = await office.run(
        (ask("Colour?", "Red", "Blue"), *(spawn(f"Part {n}") for n in range(17)), wait_for())
    )
    await slack.click(me, await office.reply(card, "Colour?", "Red"), "Don't know")
    await office.shows(card, "Done", hurry=0.1)
    assert "1 unanswered, 17 done" in card.plain

    await slack.click(me, card, "Details")
    window = await office.window(me, "The whole run")
    await slack.pick(me, window, "➖ #1 Colour?")
    assert "unanswered" in (await office.window(me, "Question")).plain
