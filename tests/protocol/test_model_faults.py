"""What happens when the model misbehaves."""

import json

import pytest

from cordbot.sandbox.model import Fault, Reply
from cordbot.sandbox.script import Latch, Script, ask, call, complete, in_turn, serial, spawn, wait_for
from cordbot.tree import controls
from cordbot.tree.model import Job
from tests.protocol.team import REQUESTER, states

PLAN = (spawn("Child"), wait_for())
HALF_A_PLAN = Reply(calls=[spawn("Half"), spawn("Received")])


@pytest.mark.parametrize(
    "fault",
    [
        Fault(429, retry_after=20),
        Fault(500),
        Fault(529),
        Fault.error_event(HALF_A_PLAN),
        Fault.cut(HALF_A_PLAN),
        Fault.reset(HALF_A_PLAN),
        Fault.no_events(),
        Reply(calls=HALF_A_PLAN.calls, stop_reason="schema_enforcement_failed"),
        Reply(calls=HALF_A_PLAN.calls, stop_reason="max_tokens"),
    ],
    ids=["429", "500", "529", "error", "cut", "reset", "silence", "schema", "max_tokens"],
)
async def test_a_transient_fault_is_retried_unseen_and_a_half_received_call_is_never_run(team, model, fault):
    tree = await (await team.run({"Root": in_turn(fault, fault, PLAN)})).finished(hurry=1)
    assert states(tree) == {"Root": "complete", "Child": "complete"}
    assert len(tree.nodes) == 2
    assert tree.run.spent == pytest.approx(model.dollars, rel=0.05) and tree.run.reserved == 0


async def test_an_empty_reply_is_nudged(team):
    assert (await (await team.run({"Root": [Reply(""), "Here."]})).finished()).root.result == "Here."


@pytest.mark.parametrize(
    ("fault", "calls"), [(Fault(400), 1), (Reply(stop_reason="refusal"), 1), (Fault(529), 5)], ids=str
)
async def test_a_failed_child_wakes_its_parent_which_can_skip_it(team, fault, calls):
    turns = [(serial(spawn("Child"), spawn("Next")), wait_for()), (call("skip", node="#1"), wait_for())]
    tree = await (await team.run({"Root": turns, "Child": fault})).finished(hurry=1)
    assert states(tree) == {"Root": "complete", "Child": "skipped", "Next": "complete"}
    assert len(team.requests("Child")) == calls
    assert "#1 failed" in team.requests("Root")[1].last_text
    assert "It was skipped" in team.requests("Next")[0].text


async def test_a_stalled_step_fails_at_its_time_limit(team):
    await team.boot(step_seconds=1.5)
    tree = await (await team.run({"Root": PLAN, "Child": Fault.stall()})).finished()
    assert (tree[1].status, tree[1].reason) == ("failed", "The model sent nothing for 1.5 s.")


async def test_a_parent_that_ignores_a_failure_is_told_and_fails_the_third_time(team):
    plan = (serial(spawn("Child"), spawn("Next")), wait_for())
    run = await team.run({"Root": plan, "Child": Fault(400)})
    assert "stuck 3 times" in (await run.question("cannot go on")).goal
    assert "#2 waits for #1" in team.requests("Root")[2].last_text
    await run.answer("cannot go on", "Stop")
    assert (await run.finished()).root.status == "stopped"


async def test_a_failed_root_is_retried_without_redoing_its_children(team):
    run = await team.run({"Root": [PLAN, in_turn(*[Fault(500)] * 5, "At last.")]})
    await run.answer("cannot go on", "Retry", hurry=1)
    assert (await run.finished()).root.result == "At last."
    assert len(team.requests("Child")) == 1


@pytest.mark.parametrize("fault", [Fault(529), Fault(401), Fault.no_credit(), Fault.spend_cap()], ids=str)
async def test_an_outage_holds_the_run_tells_once_and_fails_no_node(team, model, fault):
    wide = (*(spawn(f"Part {n}") for n in range(12)), wait_for())
    run = await team.run({"Root": wide, "Part": fault})
    await run.question("on hold", hurry=1)
    for _ in range(2):
        await run.at_rest(hurry=1)
        tried = model.request_count
        await run.until(lambda _: model.request_count > tried, hurry=60)  # noqa: B023
    model.script = Script()
    tree = await run.finished(hurry=5)
    assert set(states(tree).values()) == {"complete"}
    assert sum(node.decision is not None for node in tree.nodes.values()) == 1


async def test_stop_closes_every_connection_of_a_three_level_tree(team, model):
    leaf = Latch()
    fan = lambda goal: (spawn(goal), spawn(goal), wait_for())  # noqa: E731
    run = await team.run({"Root": fan("Upper"), "Upper": fan("Lower"), "Lower": fan("Leaf"), "Leaf": leaf})
    await model.until(lambda: len(team.requests("Leaf")) == 8)
    await run.do(controls.stop, REQUESTER)
    await model.until(lambda: model.open_streams == 0, timeout=1)
    leaf.release()
    tree = await run.finished()
    assert {node.status for node in tree.nodes.values()} == {"stopped"}
    assert tree.run.reserved == 0 and len(model.requests) == 15


async def test_a_late_reply_changes_nothing(team, model):
    """As when another machine has not yet heard of the stop: its call is never cancelled."""
    late = Latch((spawn("Ghost"), wait_for()))
    run = await team.run({"Root": late})
    await late.entered.wait()
    ticket = (await run.tree()).root.ticket
    elsewhere = await team.second_agent(Job(run.id, 0, ticket))
    await model.until(lambda: model.open_streams == 2)
    await run.do(controls.stop, REQUESTER)
    late.release()
    await elsewhere
    assert states(await run.tree()) == {"Root": "stopped"}


async def test_a_job_delivered_twice_creates_its_children_once(team, model):
    plan = Latch(PLAN)
    run = await team.run({"Root": plan})
    await plan.entered.wait()
    elsewhere = await team.second_agent(Job(run.id, 0, (await run.tree()).root.ticket))
    await model.until(lambda: model.open_streams == 2)
    plan.release()
    await elsewhere
    assert len((await run.finished()).nodes) == 2


async def test_a_restart_repeats_only_the_call_in_flight(team, model):
    second = Latch()
    run = await team.run({"Root": (serial(spawn("First"), spawn("Second")), wait_for()), "Second": second})
    await second.entered.wait()
    await team.boot()
    second.release()
    await run.finished()
    assert [len(team.requests(goal)) for goal in ("Root", "First", "Second")] == [2, 1, 2]


async def test_a_root_that_cannot_be_resumed_starts_afresh_with_its_children_and_its_notes(team):
    def root(request):
        return "Priced in euros." if "<earlier_attempt>" in request.text else (ask("Size?"), *PLAN)

    run = await team.run({"Root": [root, wait_for(), Fault(400)]})
    await run.question("Size?")
    await run.do(controls.note, REQUESTER, "Euros only.")
    await run.until(lambda tree: tree.root.turns == 2)
    await run.answer("Size?", text="Large")
    await run.answer("cannot go on", "Retry")
    tree = await run.finished()
    assert (tree.root.result, len(team.requests("Child"))) == ("Priced in euros.", 1)
    fresh = team.requests("Root")[-1].first_text
    assert all(kept in fresh for kept in ("Euros only.", "requester: Large", "Result of Child."))


async def test_an_overload_holds_an_agent_with_finished_children_instead_of_failing_it(team):
    script = {"Root": PLAN, "Child": [(spawn("Leaf"), wait_for()), in_turn(*[Fault(529)] * 7, "Recovered.")]}
    tree = await (await team.run(script)).finished(hurry=2)
    assert (tree[1].result, tree[1].epoch) == ("Recovered.", 0)


async def test_one_barred_model_is_reported_once_while_the_others_answer(team):
    plan = (spawn("Hard", tier="deep"), serial(*(spawn(f"Step {n}") for n in range(6))), wait_for())
    run = await team.run({"Root": plan, "Hard": Fault(403)})
    tree = await run.until(
        lambda tree: states(tree).get("Step 5") == "complete" and not tree.working and tree
    )
    assert sum(node.decision is not None for node in tree.nodes.values()) == 1


async def test_skipping_a_failed_node_keeps_why_it_failed(team):
    turns = [PLAN, call("skip", node="#1", reason="Not needed.")]
    tree = await (await team.run({"Root": turns, "Child": Reply(stop_reason="refusal")})).finished()
    assert tree[1].reason.startswith("It failed: The model declined") and tree[1].reason.endswith(
        "Not needed."
    )


async def test_a_result_nested_too_deeply_to_store_is_never_saved(team):
    def nested(depth):
        return json.loads("[" * depth + "]" * depth)

    turns = [in_turn(complete(nested(197)), "[" * 197 + "]" * 197), complete(nested(3))]
    run = await team.run({"Root": (spawn("List", returns="list"), wait_for()), "List": turns})
    assert (await run.finished(hurry=1))[1].result == nested(3)
