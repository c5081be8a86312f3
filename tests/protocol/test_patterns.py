"""The patterns that the tool descriptions teach, from goal to final answer."""

import json
import re

from cordbot.sandbox.script import Latch, approval, ask, call, complete, fork, serial, spawn, wait_for
from cordbot.tree import answering, controls
from cordbot.tree.model import Answer
from tests.protocol.team import LEGAL, REQUESTER, states

GATE = serial(
    spawn("Draft", label="draft"), approval("Publish?", assignees=["legal"], label="gate"), spawn("Publish")
)


async def test_an_approval_gate_opens_on_approve(team):
    run = await team.run({"Root": (GATE, wait_for())})
    await run.question("Publish?")
    await run.at_rest()
    assert team.requests("Publish") == []
    await run.answer("Publish?", verdict="approve")
    assert set(states(await run.finished()).values()) == {"complete"}


async def test_after_request_changes_the_revised_work_comes_back_for_approval(team):
    def draft(request):
        return (
            "Second draft."
            if "Less hype" in request.text and "First draft." in request.text
            else "First draft."
        )

    run = await team.run(
        {"Root": [(GATE, wait_for()), (call("retry", node="draft"), wait_for())], "Draft": draft}
    )
    await run.answer("Publish?", verdict="changes", text="Less hype")
    again = await run.answer("Publish?", verdict="approve")
    assert (again.epoch, (await run.finished()).root.status) == (1, "complete")
    (publish,) = team.requests("Publish")
    assert "Second draft." in publish.text and "First draft." not in publish.text


async def test_after_reject_a_copy_of_the_guarded_work_is_held_for_the_same_people(team):
    copy = (call("stop", node="gate"), spawn("Publish quietly"), wait_for())
    run = await team.run({"Root": [(GATE, wait_for()), copy, "Legal said no."]})
    await run.answer("Publish?", verdict="reject")
    release = await run.question("Release it?")
    assert release.question.assignees == (LEGAL,) and "Publish quietly" in release.prompt
    await run.answer("Release it?", "Keep stopped")
    tree = await run.finished()
    assert (tree.root.status, tree.root.result) == ("rejected", "Legal said no.")
    assert team.requests("Publish") == team.requests("Publish quietly") == []


async def test_a_rejection_nested_in_an_earlier_phase_stops_the_later_phase(team):
    phases = serial(spawn("Phase 1", label="one"), spawn("Phase 2"))
    script = {
        "Root": [
            (phases, wait_for()),
            call("skip", node="one"),
            (call("stop", node="one"), complete("Halted.")),
        ],
        "Phase 1": [(approval("Go?"), wait_for()), "They said no."],
    }
    run = await team.run(script)
    await run.answer("Go?", verdict="reject")
    tree = await run.finished()
    assert states(tree) == {
        "Root": "rejected",
        "Phase 1": "rejected",
        "Go?": "rejected",
        "Phase 2": "stopped",
    }
    assert "only people can give" in team.requests("Root")[2].last_text
    assert team.requests("Phase 2") == []


async def test_a_clarification_holds_up_only_its_dependents_and_no_other_run(team):
    plan = (
        ask("Region?", "EU", "US", label="q"),
        spawn("Price", blocked_by=["q"]),
        spawn("Survey"),
        wait_for(),
    )
    run = await team.run({"Root": plan})
    await run.until(lambda tree: states(tree).get("Survey") == "complete")
    assert (await (await team.run(goal="Another")).finished()).root.status == "complete"
    team.clock.advance(9 * 86_400)
    await team.boot()
    assert states(await run.tree())["Price"] == "blocked"
    await run.answer("Region?", "EU")
    await run.finished()
    assert "requester: EU" in team.requests("Price")[0].text


async def test_periodic_checkpoints_pass_one_phase_at_a_time(team):
    steps = [spawn("Phase 1"), approval("After 1?"), spawn("Phase 2"), approval("After 2?"), spawn("Phase 3")]
    run = await team.run({"Root": (serial(*steps, label="end"), wait_for(result_from="end"))})
    for phase in (1, 2):
        await run.question(f"After {phase}?")
        assert team.requests(f"Phase {phase + 1}") == []
        await run.answer(f"After {phase}?", verdict="approve")
    assert (await run.finished()).root.result == "Result of Phase 3."


async def test_five_competitors_are_listed_and_then_each_gets_a_spawn(team):
    def one_each(request):
        names = json.loads(re.search(r"\[.*\]", request.last_text)[0])
        spawns = [spawn(f"Study {name}", label=name) for name in names]
        return (*spawns, fork("Rank", label="rank", blocked_by=names), wait_for(result_from="rank"))

    script = {
        "Root": [(spawn("List", returns="list"), wait_for()), one_each],
        "List": complete(list("VWXYZ")),
    }
    assert (await (await team.run(script)).finished()).root.result == "Result of Rank."
    assert all(f"Result of Study {name}." in team.requests("Rank")[0].text for name in "VWXYZ")


async def test_a_child_asks_its_parent_and_goes_on_with_the_answer(team):
    script = {
        "Root": [
            (spawn("Child"), wait_for()),
            wait_for(),
            (call("answer", node="#2", result="Euros"), wait_for()),
        ],
        "Child": (ask("Currency?", to="parent"), wait_for()),
    }
    await (await team.run(script)).finished()
    assert "#1 asks you: Currency?" in team.requests("Root")[1].last_text
    assert "needs your answer to #2" in team.requests("Root")[2].last_text
    assert "Euros" in team.requests("Child")[1].last_text


async def test_the_first_of_two_wins_and_the_other_is_stopped(team, model):
    slow = Latch()
    script = {
        "Root": [
            (spawn("Quick"), spawn("Slow"), wait_for(until="any")),
            (call("stop", node="#2"), complete("Won")),
        ],
        "Quick": lambda _: _after(slow),
        "Slow": slow,
    }
    assert states(await (await team.run(script)).finished())["Slow"] == "stopped"
    await model.until(lambda: model.open_streams == 0)


async def _after(latch):
    await latch.entered.wait()
    return "First."


async def test_a_running_child_is_paused_modified_and_resumed(team):
    child = Latch("In French.")
    redirect = (
        *(call("pause", node="#1"), call("modify", node="#1", prompt="Use German.")),
        call("resume", node="#1"),
    )
    run = await team.run(
        {
            "Root": [(spawn("Write"), wait_for(deadline="PT1H")), (*redirect, wait_for())],
            "Write": [child, "In German."],
        }
    )
    await child.entered.wait()
    team.clock.advance(3601)
    await run.until(lambda tree: tree[1].prompt == "Use German.")
    child.release()
    assert (await run.finished())[1].result == "In German."
    assert "Use German." in team.requests("Write")[1].last_text


async def test_a_changed_answer_redoes_what_used_it_and_gives_a_new_final(team):
    plan = (
        ask("Region?", "EU", "US", label="q"),
        spawn("Price", blocked_by=["q"]),
        spawn("Survey"),
        wait_for(),
    )
    run = await team.run({"Root": [plan, "For the EU.", "For the US."]})
    question = await run.answer("Region?", "EU")
    await run.finished()
    await run.do(answering.answer, question.id, question.epoch, Answer(REQUESTER, choices=("US",)), True)
    assert (await run.finished()).root.result == "For the US."
    assert (len(team.requests("Price")), len(team.requests("Survey"))) == (2, 1)
    assert "requester changed their answer to #1" in team.requests("Root")[2].last_text


async def test_a_pause_saves_the_call_in_flight_starts_nothing_and_freezes_deadlines(team):
    first = Latch()
    plan = (
        serial(spawn("First"), spawn("Second")),
        ask("Name?", deadline="PT1H", default="Cord"),
        wait_for(),
    )
    run = await team.run({"Root": plan, "First": first})
    await first.entered.wait()
    await run.do(controls.pause, REQUESTER)
    first.release()
    team.clock.advance(86_400)
    tree = await run.at_rest()
    assert states(tree) == {"Root": "paused", "First": "complete", "Second": "paused", "Name?": "paused"}
    await run.do(controls.resume, REQUESTER)
    assert states(await run.at_rest())["Name?"] == "waiting"
    team.clock.advance(3601)
    assert (await run.finished())[3].question.assumed
