"""Whole runs against the habits of the real Messages API."""

from structlog.testing import capture_logs

from cordbot.sandbox.model import Code, Reply
from cordbot.sandbox.script import ask, call, wait_for


async def test_a_run_goes_on_without_a_days_old_container_and_does_not_ask_for_it_again(team, model, clock):
    first = Reply(server=[Code("ls")], calls=[ask("Go?"), wait_for()])
    run = await team.run({"Root": [first, call("read_tree"), "Done."]})
    await run.question("Go?")
    clock.advance(2.5 * 86_400)
    await run.answer("Go?", text="Yes")
    assert (await run.finished()).root.result == "Done."
    assert model.refusals == ["Internal server error"] * 2
    told, last = model.requests[-2:]
    assert "container has expired" in told.last_text and last.text.count("container has expired") == 1
    model.refusals.clear()


async def test_hosted_steps_that_sum_past_the_window_do_not_have_a_conversation_summarised(team, model):
    steps = Reply(server=[Code("cat log", "line " * 24_000)] * 8, calls=[call("read_tree")])
    tree = await (await team.run({"Root": [steps, "Done."]}, budget=20)).finished()
    assert model.requests[0].usage.prompt_tokens > 1_000_000
    assert (tree.root.result, len(model.requests)) == ("Done.", 2)


async def test_a_key_that_needs_a_workspace_names_the_setting_and_works_with_it(team, model):
    model.workspace_id = "wrkspc_01"
    run = await team.run({})
    await run.question("Set ANTHROPIC_WORKSPACE_ID")
    team.settings["anthropic_workspace_id"] = "wrkspc_01"
    await team.boot()
    assert (await run.finished(hurry=5)).root.status == "complete"
    model.refusals.clear()


async def test_an_answered_call_is_logged_with_its_request_id(team):
    with capture_logs() as lines:
        run = await team.run({"Root": "Done."})
        await run.finished()
    [line] = [each for each in lines if each["event"] == "model answered"]
    assert line["run"] == run.id and line["request_id"].startswith("req_")
