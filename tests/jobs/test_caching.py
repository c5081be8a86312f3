"""Where the cache markers go, seen from the bill."""

import asyncio

import pytest

from cordbot.sandbox.script import approval, ask, call, fork, result_of, spawn, wait_for
from tests.jobs.acting import HOUR
from tests.protocol.conftest import team as team

FINDINGS = "fact " * 3_000


def usage_of(team, goal, turn=0):
    return team.requests(goal)[turn].usage


@pytest.mark.parametrize("length", [2, 3])
async def test_a_chain_of_forks_pays_once_for_what_the_first_was_given(team, length):
    chain = (fork(f"Step {n}", blocked_by=[f"#{n + 1}"]) for n in range(length))
    await (await team.run({"Root": (spawn("Source"), *chain, wait_for()), "Source": FINDINGS})).finished()
    first, *later = (usage_of(team, f"Step {n}") for n in range(length))
    assert first.cache_creation_input_tokens > 3_000
    assert all(usage.cache_read_input_tokens > first.cache_read_input_tokens + 3_000 for usage in later)
    assert later[-1].cache_creation_input_tokens == 0


@pytest.mark.parametrize("other", [{"tier": "fast"}, {"assignee": "legal"}])
@pytest.mark.parametrize("after", ["#1", "#2"])
async def test_results_are_not_cached_for_another_model_or_a_person(team, other, after):
    plan = spawn("Source"), fork("Mine", blocked_by=["#1"]), fork("Theirs", blocked_by=[after], **other)
    await (await team.run({"Root": (*plan, wait_for()), "Source": FINDINGS})).at_rest()
    assert usage_of(team, "Mine").cache_creation_input_tokens == 0


async def test_agents_with_different_beginnings_write_an_expired_prefix_once(team):
    async def slow_to_begin(request):
        await asyncio.sleep(0.1)
        return result_of

    twins = (fork(f"After {n}", blocked_by=["#1", "#2"]) for n in range(2))
    plan = spawn("Source"), ask("Go on?"), spawn("After 2", blocked_by=["#2"]), *twins, wait_for()
    run = await team.run({"Root": plan, "Source": FINDINGS, "After": slow_to_begin})
    await run.at_rest()
    team.clock.advance(2 * HOUR)
    await run.answer("Go on?", text="Yes")
    await run.finished()
    assert sum(usage_of(team, f"After {n}").cache_read_input_tokens == 0 for n in range(3)) == 1


@pytest.mark.parametrize(
    ("verdict", "seconds", "is_cached"),
    [("changes", HOUR, False), ("changes", 10, True), ("reject", HOUR, True)],
)
async def test_a_parent_caches_its_conversation_unless_it_will_wait_for_slow_people_again(
    team, verdict, seconds, is_cached
):
    plan = (
        spawn("Draft"),
        approval("Publish?", blocked_by=["#1"]),
        spawn("Send", blocked_by=["#2"]),
        wait_for(),
    )
    then = (call("retry", node="#1"), wait_for()) if verdict == "changes" else call("stop", node="#2")
    run = await team.run({"Root": [plan, then]})
    await run.at_rest()
    team.clock.advance(seconds)
    await run.answer("Publish?", verdict=verdict, text="No")
    await run.at_rest()
    assert (usage_of(team, "Root", 1).input_tokens == 0) == is_cached


@pytest.mark.parametrize(
    ("minutes_apart", "writes"),
    [(2, ["5m", "", "", ""]), (20, ["5m", "1h", "", ""]), (90, ["5m"] * 4)],
)
async def test_the_prefix_is_kept_for_an_hour_only_where_that_pays(team, model, minutes_apart, writes):
    for _ in writes:
        await (await team.run()).finished()
        team.clock.advance(60 * minutes_apart)
    used = (request.usage for request in model.requests)
    assert [
        "5m" * bool(each.ephemeral_5m_input_tokens) + "1h" * bool(each.ephemeral_1h_input_tokens)
        for each in used
    ] == writes


async def test_a_first_message_is_cached_for_an_agent_that_has_yet_to_fetch_its_material(team):
    plan = spawn("Research"), spawn("Write", blocked_by=["#1"]), wait_for()
    look = call("read_file", name="notes.txt")
    await (await team.run({"Root": plan, "Research": [look, result_of]})).finished()
    assert usage_of(team, "Research", 1).cache_read_input_tokens == usage_of(team, "Research").prompt_tokens
    assert usage_of(team, "Root").input_tokens and usage_of(team, "Write").input_tokens
