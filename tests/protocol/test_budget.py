"""Dollars, as the fake model's own accounts count them."""

import asyncio

import pytest

from cordbot.errors import Refused
from cordbot.sandbox.model import Reply
from cordbot.sandbox.script import Latch, Script, ask, complete, goal_of, spawn, wait_for
from cordbot.tree import controls
from tests.protocol.team import ADMIN, LEGAL, states

ESSAY = "word " * 3000


def runaway(request):
    if "wrap up" in request.last_text:
        return complete("Partial. Missing: the rest.")
    return Reply(ESSAY, calls=(*(spawn("More") for _ in range(32)), wait_for()))


async def test_an_agent_that_spawns_without_end_stays_in_budget_and_wrap_up_still_answers(team, model):
    await team.boot(max_nodes=500)
    run = await team.run(Script(default=runaway))
    await run.question("does not fit")
    assert 3.5 < model.dollars <= 5 * 0.9
    await run.answer("does not fit", "Wrap up")
    tree = await run.finished()
    assert tree.root.result == "Partial. Missing: the rest."
    assert model.dollars <= 5 and tree.run.spent == pytest.approx(model.dollars)


async def test_wrap_up_answers_from_the_records_when_no_call_can_be_paid_for(team, model):
    run = await team.run({}, budget=0.01)
    await run.answer("does not fit", "Wrap up")
    assert "Missing:" in (await run.finished()).root.result
    assert model.requests == []


async def test_calls_that_do_not_fit_together_take_turns_and_nobody_is_asked(team, model):
    most = 0

    async def part(_):
        nonlocal most
        await asyncio.sleep(0.02)
        most = max(most, model.open_streams)
        return "Ok."

    run = await team.run(
        {"Root": (*(spawn("Part") for _ in range(10)), wait_for()), "Part": part}, budget=0.4
    )
    tree = await run.finished()
    assert most <= 3 and len(tree.nodes) == 11 and set(states(tree).values()) == {"complete"}


async def test_added_budget_lets_the_run_go_on(team):
    run = await team.run({}, budget=0.01)
    with pytest.raises(Refused, match="as a number"):
        await run.answer("does not fit", "Add budget", text="lots")
    await run.answer("does not fit", "Add budget", text="$2")
    tree = await run.finished()
    assert (tree.root.status, tree.run.budget) == ("complete", 2.01)


@pytest.mark.parametrize("limit", ["person_daily_budget_usd", "daily_budget_usd"])
async def test_a_daily_budget_spans_runs_and_comes_back_the_next_day(team, model, limit):
    await team.boot(**{limit: 0.3}, run_budget_usd=0.5)
    model.script = Script(default=ESSAY)
    while not (tree := await (run := await team.run()).at_rest()).open_decisions:
        assert model.dollars <= 0.3
    assert "Today's budget" in tree[-1].goal
    other = await (await team.run(requester=LEGAL)).at_rest()
    assert other.finished == (limit == "person_daily_budget_usd")
    team.clock.advance(86_400)
    assert (await run.finished()).root.status == "complete"


async def test_only_an_admin_can_spend_past_a_daily_budget(team):
    await team.boot(person_daily_budget_usd=0.01)
    run = await team.run({})
    with pytest.raises(Refused, match="Only an admin"):
        await run.answer("Today's budget", "Add budget")
    await run.answer("Today's budget", "Add budget", by=ADMIN)
    assert (await run.finished()).root.status == "complete"


async def test_a_daily_budget_below_the_run_budget_can_still_be_spent(team):
    await team.boot(person_daily_budget_usd=0.5, run_budget_usd=50)
    assert (await (await team.run({})).at_rest()).root.status == "complete"


async def test_a_wide_run_does_not_starve_a_small_one(team, model):
    await team.boot(max_agents=4, run_budget_usd=20)
    wide = Latch(Reply("Ok.", delay=0.02))
    await team.run({"Root": (*(spawn("Part") for _ in range(199)), wait_for()), "Part": wide})
    await model.until(lambda: len(team.requests("Part")) == 4)
    small = await team.run(goal="Small")
    await asyncio.sleep(0.2)  # For its job to reach the queue; nothing can be observed until a slot frees.
    wide.release()
    await small.finished()
    assert [goal_of(request) for request in model.requests].index("Small") < 16


async def test_wrap_up_shows_the_root_the_finished_work_inside_a_stopped_child(team):
    middle = (spawn("Leaf"), ask("More?"), wait_for())
    run = await team.run({"Root": (spawn("Middle"), wait_for()), "Middle": middle})
    await run.until(lambda tree: states(tree).get("Leaf") == "complete")
    await run.do(controls.wrap_up, "Time is up.")
    await run.finished()
    assert "#2 Leaf: Result of Leaf." in team.requests("Root")[1].last_text
