"""What an edit of a message does."""

import pytest

from cordbot.sandbox.script import ask, wait_for
from cordbot.sandbox.slack.shapes import table_json
from cordbot.tree.tool_fields import MAX_GOAL

WAITING = {"Book": [(ask("Which hotel?"), wait_for()), wait_for(), wait_for(), wait_for()]}


async def started(office, channel):
    await office.open(WAITING)
    asked = await office.slack.say(office.requester, channel, "@cord Book Paris")
    await office.reply(asked, "Which hotel?")
    return asked


async def corrected(office, words, hurry=0):
    await office.until(lambda: f"It now reads:\n{words}" in office.model.requests[-1].last_text, hurry=hurry)
    return office.model.requests[-1]


@pytest.mark.parametrize("direct", [False, True])
async def test_each_edit_reaches_the_root_once_and_a_preview_is_no_edit(office, slack, direct):
    asked = await started(office, slack.dm(office.requester) if direct else office.eng)
    await slack.unfurl(asked, {"from_url": "https://example.com", "title": "Paris"})
    slack.faults.repeat_events = 2
    await slack.edit(office.requester, asked, "Book Rome, and ask @legal")
    request = await corrected(office, "Book Rome")
    assert 'role="requester"' in request.last_text and f"legal (id {office.legal.id})" in request.last_text
    await slack.unfurl(asked, {"from_url": "https://example.com", "title": "Rome"})
    await slack.edit(office.requester, asked, "@cord Book Paris")
    assert (await corrected(office, "Book Paris")).text.count("It now reads") == 2
    assert len(office.replies(asked, button="Details")) == 1


async def test_an_edit_of_only_the_pasted_table_is_a_correction(office, slack):
    asked = await started(office, office.eng)
    asked.attachments = [table_json([["Nights", "3"]])]
    await slack.edit(office.requester, asked, "@cord Book Paris")
    await corrected(office, "Book Paris\n| Nights | 3 |")


async def test_an_edit_made_while_cord_was_down_reaches_the_root(office, slack):
    asked = await started(office, office.eng)
    await office.close()
    slack.rewrite(asked, f"{slack.bot.mention} Book Rome", [])
    await office.open()
    await corrected(office, "Book Rome")


async def test_adding_the_forgotten_mention_starts_one_run_with_no_correction(office, slack):
    await office.open(WAITING)
    asked = await slack.say(office.requester, office.eng, "Book Paris")
    await slack.edit(office.requester, asked, "@cord Book Paris")
    await office.reply(asked, "Which hotel?")
    await slack.edit(office.requester, asked, "@cord Book Rome")
    assert (await corrected(office, "Book Rome")).text.count("It now reads") == 1


async def test_editing_a_request_from_long_ago_starts_nothing(office, slack):
    old = slack.store(office.eng, office.requester.id, text=f"{slack.bot.mention} Book Pariss")
    office.clock.advance(15 * 86_400)
    await office.open()
    await slack.edit(office.requester, old, "@cord Book Paris")
    await office.final(await office.run())
    assert len(office.model.requests) == 1


async def test_a_reply_that_is_edited_before_the_press_counts_as_it_now_reads(office, slack):
    asked = await started(office, office.eng)
    reply = await slack.say(office.requester, office.eng, "The Ritz", thread_ts=asked.ts)
    offer = await office.told(office.requester, "Was that your answer?")
    await slack.edit(office.requester, reply, "The Savoy")
    await slack.say(office.requester, office.eng, "@cord status", thread_ts=asked.ts)
    await office.told(office.requester, "Your runs")
    await slack.click(office.requester, offer, "Use as my answer")
    await office.shows(await office.reply(asked, "Which hotel?"), "The Savoy")


async def test_the_card_and_home_show_the_edited_goal(office, slack):
    asked = await started(office, office.eng)
    await slack.edit(office.requester, asked, "@cord Book Rome")
    await office.shows(await office.reply(asked, button="Details"), "Book Rome", hurry=0.1)
    await slack.open_home(office.requester)
    home = await office.until(lambda: slack.home(office.requester), hurry=0.1)
    assert home.plain.count("Book Rome") == 2 and "Paris" not in home.plain


async def test_an_edit_of_a_note_corrects_it_once(office, slack):
    asked = await started(office, office.eng)
    note = await slack.say(office.sre, office.eng, "@cord The limit is $900", asked.ts)
    await office.told(office.sre, "Passed on")
    slack.faults.repeat_events = 2
    await slack.edit(office.sre, note, "@cord The limit is $90")
    request = await corrected(office, "The limit is $90<")
    assert request.text.count("I edited my earlier note") == 1 and 'role="colleague"' in request.last_text
    await office.settled()
    assert "Book Paris" in (await office.reply(asked, button="Details")).plain


async def test_an_edit_beside_a_table_too_long_for_a_note_still_arrives(office, slack):
    asked = await started(office, office.eng)
    asked.attachments = [table_json([["x" * 1_000]] * (MAX_GOAL // 1_000 + 1))]
    await slack.edit(office.requester, asked, "@cord Book Rome")
    await corrected(office, "Book Rome\nAttached: note.txt")
