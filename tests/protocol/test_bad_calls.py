"""A refused call changes nothing and says what to do instead."""

import pytest

from cordbot.errors import Refused
from cordbot.sandbox.script import approval, ask, call, complete, serial, spawn, wait_for


@pytest.mark.parametrize(
    ("bad", "explanation"),
    [
        (spawn("X", blocked_by=["nobody"]), "has the label 'nobody'"),
        (spawn("X", blocked_by=["#40"]), "no node #40"),
        (spawn("X", blocked_by=["#0"]), "not a child"),
        (call("spawn", goal="X"), "prompt: Field required"),
        (spawn("X", colour="red"), "colour"),
        (spawn("X", deadline="tomorrow"), "deadline"),
        (spawn("X", returns="structured", schema={"type": "nonsense"}), "not valid JSON Schema"),
        (ask("X?", "only one"), "two different options"),
        (ask("X?", *map(str, range(101))), "at most 100"),
        (approval("X?", default="yes", deadline="PT1H"), "Silence never approves"),
        (serial(spawn("Fine"), ask("X?", "a", "b", quorum=3)), "No step was created"),
        (call("stop", node="#0"), "only your own descendants"),
        (call("teleport"), "no tool named"),
        (complete(""), "empty"),
    ],
)
async def test_a_bad_call_is_explained_and_creates_nothing(team, bad, explanation):
    tree = await (await team.run({"Root": [bad, "Done."]})).finished()
    (result,) = team.requests("Root")[1].tool_results
    assert result.is_error and explanation in result.text
    assert (len(tree.nodes), tree.next_id) == (1, 1)


async def test_the_other_calls_stand_but_those_that_name_its_label_fall_and_the_wait_returns(team):
    plan = (ask("Open?"), ask("Bad?", "one", label="bad"), spawn("After", blocked_by=["bad"]), wait_for())
    run = await team.run({"Root": [plan, wait_for()]})
    await run.until(lambda tree: tree.root.turns == 2)
    results = team.requests("Root")[1].tool_results
    assert [result.is_error for result in results] == [False, True, True, False]
    assert "Still open: #1" in results[3].text


async def test_a_cycle_is_refused(team):
    plan = (
        spawn("A", label="a"),
        spawn("B", label="b", blocked_by=["a"]),
        call("modify", node="a", blocked_by=["b"]),
    )
    tree = await (await team.run({"Root": [plan, wait_for()]})).finished()
    assert "wait for itself" in team.requests("Root")[1].tool_results[2].text
    assert tree[1].blocked_by == ()


async def test_the_limits_on_nodes_depth_and_turns_hold(team):
    await team.boot(max_nodes=4, max_depth=2, max_turns=5)
    deeper = [(spawn("Deeper"), wait_for()), "Done."]
    tree = await (await team.run({"Root": deeper, "Deeper": deeper})).finished()
    assert max(node.depth for node in tree.nodes.values()) == 2

    tree = await (
        await team.run({"Root": [(*(spawn(f"N{n}") for n in range(9)), wait_for()), wait_for()]})
    ).finished()
    assert len(tree.nodes) == 5

    tree = await (
        await team.run({"Root": (spawn("Loop"), wait_for()), "Loop": [call("read_tree")] * 9})
    ).finished()
    assert (tree[1].status, len(team.requests("Loop"))) == ("failed", 5)


@pytest.mark.parametrize(
    ("goal", "explanation"), [(" \n", "empty"), ("x" * 40_001, "40,000")], ids=["empty", "long"]
)
async def test_a_bad_goal_is_refused_before_anything_is_spent(team, model, goal, explanation):
    with pytest.raises(Refused, match=explanation):
        await team.run(goal=goal)
    assert model.requests == []


async def test_a_request_delivered_twice_starts_one_run(team):
    assert (await team.run(origin="event-1")).id == (await team.run(origin="event-1")).id
