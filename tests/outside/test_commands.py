"""A tier that is a command, with a script as the command."""

import json

import aiohttp
import pytest

from cordbot.agent.tools.tool import Output, Tool
from cordbot.errors import UserError
from cordbot.sandbox.script import Latch, ask, call, complete, spawn, wait_for
from cordbot.tree import controls
from cordbot.tree.model import Job
from tests.outside.conftest import HANG, eventually, is_alive, report, say, texts
from tests.processes import started
from tests.protocol.team import LEGAL, REQUESTER, states


async def failure(run):
    return (await run.until(lambda tree: tree.root.status == "failed" and tree)).root


async def test_a_wait_ends_the_process_and_the_next_start_is_told_everything(puppet):
    first = [ask("Which colour?"), wait_for(), spawn("Too late"), report(dollars=0.25)]
    run = await puppet.run({"Root": [first, [report("Teal it is.", 0.5)]]})

    await run.until(lambda tree: tree.root.status == "waiting")
    [asleep] = puppet.starts()
    assert not is_alive(asleep["pids"][0])
    assert "Your turn is over" in texts(asleep)[1]
    await run.answer("Which colour?", text="Teal")

    tree = await run.finished()
    assert states(tree) == {"Root": "complete", "Which colour?": "complete"}
    assert (tree.root.result, tree.run.spent, tree.run.reserved) == ("Teal it is.", 0.75, 0)
    prompt = puppet.starts()[1]["prompt"]
    marks = ["You are one agent in Cord", "<goal>Root</goal>", 'ask({"question"', "wait_for({})", "Teal"]
    assert sorted(marks, key=prompt.index) == marks


async def test_plain_text_waits_for_open_children_and_is_charged_the_whole_reservation(puppet):
    plan = {"Root": [[ask("Sure?"), say("Waiting.")], [say("Done.\n")]]}
    run = await puppet.run(plan, output="text", max_dollars=0.5)
    await run.until(lambda tree: tree.root.status == "waiting")
    await run.answer("Sure?", text="Yes")

    tree = await run.finished()
    assert (tree.root.result, tree.run.spent) == ("Done.", 1)


async def test_a_result_that_happens_to_hold_a_variables_value_is_unchanged(puppet):
    run = await puppet.run({"Root": [[report("It costs 200000.")]]}, env={"MAX_TOKENS": "200000"})
    assert (await run.finished()).root.result == "It costs 200000."


async def test_a_command_does_not_start_until_its_reservation_fits(puppet):
    run = await puppet.run({"Root": [[report()]]}, max_dollars=6)
    await run.question("does not fit")
    assert puppet.starts() == []
    await run.answer("does not fit", "Add budget")
    assert (await run.finished()).root.result == "ok"


async def test_a_command_gets_nothing_of_the_bots(puppet, monkeypatch):
    for name in ("SLACK_BOT_TOKEN", "ANTHROPIC_API_KEY", "CORD_DATABASE_URL", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "the-bots-secret")
    monkeypatch.setenv("ITS_KEY", "its-own-secret")
    run = await puppet.run({"Root": [[("@exit", "Bad key $KEY")]]}, env={"KEY": "${ITS_KEY}"})

    assert (await failure(run)).reason.endswith("exited with status 1. Bad key ${ITS_KEY}")
    [start] = puppet.starts()
    assert "the-bots-secret" not in json.dumps(start)
    assert (start["env"]["KEY"], start["files"]) == ("its-own-secret", [])
    assert start["env"]["CORDBOT_MCP_TOKEN"] not in " ".join(start["argv"])


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"env": {"KEY": "${SLACK_BOT_TOKEN}"}}, "SLACK_BOT_TOKEN is Cord's own"),
        ({"preset": "claude-code"}, "needs CLAUDE_CODE_API_KEY"),
    ],
)
async def test_a_secret_that_cannot_be_given_stops_the_start(puppet, config, words):
    with pytest.raises(UserError, match=words):
        await puppet.run({}, **config)


@pytest.mark.parametrize(
    ("actions", "config", "words", "spent"),
    [
        ([], {"command": ["no-such-agent"]}, "there is no program 'no-such-agent'", 0),
        ([say("<html>")], {}, "something other than the JSON object of its result: <html>", 1),
        ([say("{}")], {}, "something other than the JSON", 1),
        ([report(dollars=-5)], {}, "something other than the JSON", 1),
        ([say("\udcff\0")], {"output": "text"}, "something other than UTF-8 text", 1),
        ([("@flood", None)], {"output": "text"}, "printed more than 8 MB", 1),
        ([report("Overloaded", 0.1, is_error=True)], {}, "reported an error: Overloaded", 0.1),
        ([], {"output": "text"}, "The result is empty", 3),
    ],
)
async def test_a_broken_command_fails_its_node_with_the_reason(puppet, actions, config, words, spent):
    root = await failure(await puppet.run({"Root": [actions]}, **config))
    assert words in root.reason
    assert root.cost == spent


async def test_a_step_that_takes_too_long_fails_and_its_processes_end(puppet):
    run = await puppet.run({"Root": [[HANG]]}, settings={"step_seconds": 1.5})
    assert "took more than 1.5 s" in (await failure(run)).reason
    await puppet.gone(await puppet.hanging())


async def test_a_command_that_will_not_leave_is_ended_and_its_result_stands(puppet):
    run = await puppet.run({"Root": [[complete("Mine."), HANG]]}, exit_seconds=0.5)
    tree = await run.finished()
    assert (tree.root.result, tree.run.spent) == ("Mine.", 1)
    await puppet.gone(puppet.starts()[0])


async def test_calls_past_the_limit_of_turns_fail_the_node_but_a_wide_plan_does_not(puppet):
    actions = [*(ask(f"Q{n}?") for n in range(5)), *[call("read_tree")] * 5, report()]
    run = await puppet.run({"Root": [actions]}, settings={"max_turns": 3})
    root = await failure(run)
    assert (root.reason, root.cost) == ("It used all of its 3 turns.", 0.02)
    assert ["<- you" in text for text in texts(puppet.starts()[0])[5:]] == [True] * 3 + [False] * 2


async def test_a_stop_ends_the_processes_and_the_token(puppet):
    run = await puppet.run({"Root": [[HANG]]})
    start = await puppet.hanging()

    async def status():
        headers = {"Authorization": f"Bearer {start['env']['CORDBOT_MCP_TOKEN']}"}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        async with aiohttp.request(
            "POST", start["env"]["CORDBOT_MCP_URL"], json=body, headers=headers
        ) as reply:
            return reply.status

    assert await status() == 200
    await run.do(controls.stop, REQUESTER)
    await puppet.gone(start)
    assert await status() == 403


async def test_a_restart_ends_the_command_and_a_repeated_call_makes_no_second_child(puppet):
    child = spawn("Child", tier="deep")
    run = await puppet.run(
        {"Root": [[child, HANG], [child, wait_for(), report()], [report()]]}, {"Child": Latch()}
    )
    first = await puppet.hanging()
    await puppet.team.boot()
    await puppet.gone(first)

    tree = await run.until(lambda tree: tree.root.status == "waiting" and tree)
    assert [node.goal for node in tree.nodes.values()] == ["Root", "Child"]
    assert 'spawn({"goal": "Child"' in puppet.starts()[1]["prompt"]


async def test_of_two_deliveries_of_a_job_only_the_later_can_write(puppet):
    stale = [("@await", "go"), ask("Stale?"), report("Stale.")]
    run = await puppet.run({"Root": [stale, [("@await", "end"), report("Fresh.")]]})
    await eventually(puppet.starts)
    second = await puppet.team.second_agent(Job(run.id, 0, (await run.tree()).root.ticket))
    await eventually(lambda: puppet.starts()[1:])

    (puppet.folder / "go").touch()
    await puppet.gone(puppet.starts()[0])
    (puppet.folder / "end").touch()
    await second

    tree = await run.finished()
    assert (tree.root.result, len(tree.nodes)) == ("Fresh.", 1)
    assert puppet.starts()[0]["replies"][0]["isError"]


async def test_a_pause_ends_the_turn_at_its_next_call_which_is_kept(puppet):
    run = await puppet.run({"Root": [[("@await", "go"), spawn("Child", tier="deep"), report()], [report()]]})
    await eventually(puppet.starts)
    await run.do(controls.pause, REQUESTER)
    (puppet.folder / "go").touch()

    assert states(await run.at_rest()) == {"Root": "paused", "Child": "paused"}
    await run.do(controls.resume, REQUESTER)
    assert states(await run.finished()) == {"Root": "complete", "Child": "complete"}


@pytest.mark.parametrize(("verdict", "sent"), [("approve", [{"to": "all"}]), ("reject", [])])
async def test_a_tool_that_changes_things_waits_for_its_approvers(puppet, verdict, sent):
    made = []

    async def send(_, arguments):
        made.append(arguments)
        return Output("It went out.")

    plan = {"Root": [[call("find_people", query="Ada"), call("send", to="all"), report()], [report()]]}
    run = await puppet.run(
        plan, tools=[Tool("send", "Send it.", {"type": "object"}, send, approvers=("@legal",))]
    )
    assert (await run.question("wants to run send")).question.assignees == (LEGAL,)
    assert made == []
    await run.answer("wants to run send", verdict=verdict)
    await run.finished()

    first, second = puppet.starts()
    assert "Ada (id Ada)" in texts(first)[0]
    assert made == sent
    assert ("It went out." if sent else "Not run.") in second["prompt"]


async def test_killing_the_bot_ends_its_commands(puppet, model, tmp_path):
    puppet.plan({"Root": [[HANG]]})
    (tmp_path / "cord.toml").write_text(f"[commands.puppet]\ncommand = {json.dumps(puppet.command)}")
    async with started("run", "Root", env=model.env() | {"CORD_MODEL_STANDARD": "command:puppet"}) as bot:
        start = await puppet.hanging()
        bot.kill()
        await puppet.gone(start)
