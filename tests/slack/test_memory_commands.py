"""How `/cord search`, `/cord remember` and `/cord memory` read, also when they are not typed exactly."""

from datetime import UTC, datetime

import pytest

from cordbot.interfaces.slack.views.memory import EXCERPT_LENGTH
from cordbot.services.operator_reads import Archive
from tests.slack.test_memory import command
from tests.slack.times import settle


async def say(office, text, channel=None):
    await office.open({})
    return await command(office, office.requester, channel or office.eng, text)


@pytest.mark.parametrize(("filler", "word"), [("Filler ", " kiwis "), ("関係のない文章です。", "倉庫")])
async def test_an_excerpt_shows_the_word_wherever_it_stands(office, filler, word):
    words = [f"{word.strip()} x{at} " for at in range(12)]
    text = "".join(filler * (330 // len(filler)) + each for each in words)
    await office.final(await office.run(goal="Report", then={"Report": text}), hurry=0.05)
    for at in range(len(words)):
        [hit] = await Archive(office.database).search(f"x{at}")
        assert words[at].strip() in hit.excerpt(EXCERPT_LENGTH)
        if word.isascii():
            assert set(hit.excerpt(EXCERPT_LENGTH).strip("…").split()) == {"Filler", "kiwis", f"x{at}"}
    assert "x0" in (await say(office, "search x0")).plain.partition("\n")[2]


async def test_an_acronym_is_found_and_a_shared_year_alone_is_no_match(office):
    await office.final(await office.run(goal="Who pays", then={"Who": "IT pays for it."}), hurry=0.05)
    year = datetime.fromtimestamp(office.clock.now(), UTC).year
    for words, is_found in (("IT", True), (f"pays {year}", True), (year, True), (f"zebra {year}", False)):
        told = await command(office, office.requester, office.eng, f"search {words}")
        assert ("IT pays" in told.plain) == is_found, words


async def test_a_goal_is_not_listed_again_beside_its_final(office):
    goals = "Plan the offsite", "Plan the next offsite"
    for goal in goals:  # Of two finals that say the same, only one is listed.
        await office.final(await office.run(goal=goal, then={"Plan": "Lisbon."}), hurry=0.05)
    found = (await say(office, "search offsite")).plain
    assert [found.count(each) for each in (*goals, "Lisbon.")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("remember that we ship on Fridays", "we ship on Fridays"),
        ("remember That vendor is banned", "That vendor is banned"),
        ("remember: that vendor is banned", "that vendor is banned"),
    ],
)
async def test_the_that_after_remember_is_no_part_of_the_note(office, typed, kept):
    assert kept in (await say(office, typed)).plain.splitlines()


async def test_replies_say_what_to_do_next_and_where_a_note_is_kept(office, slack):
    assert "as in /cord remember Our" in (await say(office, "remember")).plain
    assert "whole words" in (await say(office, "search postg")).plain
    assert "your DM with Cord" in (await say(office, "remember Tea", slack.dm(office.requester))).plain


async def test_forgetting_a_colleagues_note_gives_its_text_back(office, slack):
    await slack.click(office.requester, await say(office, "remember We ship on Fridays"), "Remember")
    await slack.click(office.sre, await command(office, office.sre, office.eng, "memory"), "Forget")
    told = await office.told(office.sre, "Forgotten", hurry=0.05)
    assert told.plain == "Forgotten. The note said:\nWe ship on Fridays"


async def test_near_misses_start_no_run(office, slack):
    me = office.requester
    await slack.click(me, await say(office, "remeber We ship on Fridays"), "/cord remember")
    await slack.click(me, await office.told(me, "Keep this note", hurry=0.05), "Remember")
    await settle(office)
    await slack.click(me, await say(office, "serach Friday"), "/cord search")
    assert "We ship on Fridays" in (await office.told(me, "Best matches", hurry=0.05)).plain
    assert "/cord memory" in (await say(office, "forget")).buttons
    assert "Forget" in (await say(office, "memory list")).buttons
    assert {"Forget", "Run as a goal"} <= set((await say(office, "forget the Friday rule")).buttons)
    assert not office.model.requests


@pytest.mark.parametrize("goal", ["Forget REST and design an API", "Searching is slow, find out why"])
async def test_goals_that_begin_like_a_memory_command_still_run(office, goal):
    await office.final(await office.run(goal=goal), hurry=0.05)
    assert goal in office.model.requests[0].first_text
