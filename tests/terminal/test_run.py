"""`cordbot run`, as a subprocess."""

import json
import os
import pty
import re
import signal

import pytest

from cordbot.sandbox import rest_or_graphql_demo
from cordbot.sandbox.model import Code, Reply
from cordbot.sandbox.script import Latch, Script, approval, ask, call, complete, serial, spawn, wait_for
from tests.processes import cordbot, started


async def newest_run(env):
    return json.loads((await cordbot("runs", "--json", env=env)).out)[0]["id"]


async def test_the_decision_runs_to_its_answer_and_only_that_is_on_stdout(model, env):
    model.script = rest_or_graphql_demo.script()
    done = await cordbot("run", rest_or_graphql_demo.GOAL, env=env, typed="9\n\n1k-10k\r\n", fresh=True)
    assert (done.status, done.out) == (0, rest_or_graphql_demo.RECOMMENDATION.format(scale="1K-10K") + "\n")
    assert (
        rest_or_graphql_demo.QUESTION in done.err
        and "47 endpoints" in done.err
        and "numbered 1 to 4" in done.err
    )
    assert len(model.requests) == 5

    state = json.loads((await cordbot("export", await newest_run(env), "--format", "json", env=env)).out)
    assert (state["goal"], state["status"], state["nextId"]) == (rest_or_graphql_demo.GOAL, "complete", 6)
    kinds = [node["type"] for node in state["nodes"].values()]
    assert kinds == ["goal", "spawn", "spawn", "ask", "fork", "fork"]
    question = state["nodes"]["#3"]
    assert (question["parent"], question["blockedBy"]) == ("#0", ["#1"])
    assert (question["options"], question["answers"][0]["answer"]) == (
        list(rest_or_graphql_demo.OPTIONS),
        "1K-10K",
    )


async def test_other_branches_go_on_and_a_run_left_without_input_is_resumed(model, env):
    plan = (ask("Region?", "EU", "US"), serial(spawn("First"), spawn("Second")), wait_for())
    model.script = Script({"Root": [plan, lambda request: re.search(r": (EU|US)", request.last_text)[1]]})
    left = await cordbot("run", "Root", env=env)
    assert (left.status, left.out, len(model.requests)) == (1, "", 3)
    run = re.search(r"cordbot run --resume (\w+)", left.err)[1]
    assert "Waiting on" in (await cordbot("show", run, env=env)).out
    done = await cordbot("run", "--resume", run, env=env, typed="2\n")
    assert (done.status, done.out, len(model.requests)) == (0, "US\n", 4)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
async def test_a_killed_run_is_resumed_without_repeating_a_finished_call(model, env, how):
    second = Latch()
    plan = (serial(spawn("First"), spawn("Second", label="last")), wait_for(result_from="last"))
    model.script = Script({"Root": plan, "Second": second})
    async with started("run", "Root", env=env) as process:
        await second.entered.wait()
        run = await newest_run(env)
        if how == signal.SIGINT:
            assert "another `cordbot run`" in (await cordbot("run", "--resume", run, env=env)).err
        process.send_signal(how)
        assert await process.wait() != 0
    second.release()
    done = await cordbot("run", "--resume", run, env=env)
    assert (done.status, done.out, len(model.requests)) == (0, "Result of Second.\n", 4)


async def test_a_rejected_run_prints_its_report_and_does_not_exit_0(model, env):
    gate = serial(spawn("Draft", label="draft"), approval("Ship?", label="gate"), spawn("Ship"))
    turns = [(gate, wait_for()), (call("retry", node="draft"), wait_for())]
    model.script = Script({"Root": [*turns, (call("stop", node="gate"), complete("Not shipped."))]})
    done = await cordbot("run", "Root", env=env, typed="maybe\n2: shorter\nno: too risky\n")
    assert (done.status, done.out) == (1, "Not shipped.\n")
    assert "none of the options" in done.err and "too risky" in done.err
    assert "Requested changes: shorter" in model.requests[3].first_text


async def test_budget_is_added_at_the_terminal(model, env):
    done = await cordbot("run", "Root", "--budget", "0.01", env=env, typed="add budget: 1.50\n")
    assert (done.status, done.out) == (0, "Result of Root.\n") and "of $1.51" in done.err


async def test_a_plan_file_reaches_the_root(model, env, tmp_path):
    (tmp_path / "plan.md").write_bytes("# Launch\r\n- Café menu\r\n".encode("utf-8-sig"))
    assert (await cordbot("run", "--file", "plan.md", env=env)).status == 0
    assert "- Café menu" in model.requests[0].first_text


async def test_the_terminals_standing_instructions_reach_the_root(model, env, tmp_path):
    (tmp_path / "cord.toml").write_text('[channels.terminal]\ninstructions = "Use euros."')
    assert (await cordbot("run", "Root", env=env)).status == 0
    assert "Use euros." in model.requests[0].first_text


async def test_a_wrong_key_is_named_and_the_run_is_kept(model, env):
    left = await cordbot("run", "Root", env=env | {"ANTHROPIC_API_KEY": "sk-ant-wrong"})
    assert left.status == 1 and "did not accept the API key" in left.err and "sk-ant-wrong" not in left.err
    done = await cordbot("run", "--resume", await newest_run(env), env=env)
    assert (done.status, done.out) == (0, "Result of Root.\n")


@pytest.mark.parametrize(
    ("arguments", "settings", "explanation"),
    [
        (["run", " "], {}, "The goal is empty"),
        (["run", "x" * 40_001], {}, "40,000 characters"),
        (["run", "Root"], {"ANTHROPIC_API_KEY": ""}, "ANTHROPIC_API_KEY is not set"),
        (["run", "Root"], {"CORD_MAX_NODE": "9"}, "Did you mean CORD_MAX_NODES?"),
        (
            ["run", "Root"],
            {"CORD_RUN_BUDGET_USD": "five"},
            "CORD_RUN_BUDGET_USD: Input should be a valid number",
        ),
        (["run", "Root"], {"CORD_CONFIG": "missing.toml"}, "Cannot read missing.toml"),
        (["show", "nope"], {}, "There is no run 'nope'"),
    ],
    ids=["empty", "long", "no key", "misspelt", "invalid", "no config", "no run"],
)
async def test_bad_input_is_named(model, env, arguments, settings, explanation):
    done = await cordbot(*arguments, env=env | settings)
    assert (done.status, done.out, model.requests) == (2, "", [])
    assert explanation in done.err and "Traceback" not in done.err


async def test_a_misspelt_key_in_cord_toml_is_named(env, tmp_path):
    (tmp_path / "cord.toml").write_text("[channels.C1]\nquite = true\n")
    assert "channels.C1.quite: there is no such setting" in (await cordbot("run", "Root", env=env)).err


async def test_another_provider_is_never_given_one_of_cords_own_keys(model, env, tmp_path):
    provider = f'[providers.local]\nbase_url = "{model.url}/v1"\napi_key_env = "ANTHROPIC_API_KEY"\n'
    (tmp_path / "cord.toml").write_text(
        f"{provider}[prices.m]\ninput = 1\noutput = 1\ncontext_window = 99999"
    )
    done = await cordbot("run", "Root", env=env | {"CORD_MODEL_STANDARD": "local:m"})
    assert (done.status, model.request_count) == (2, 0) and "ANTHROPIC_API_KEY is Cord's own" in done.err


async def test_a_piped_number_never_adds_budget(model, env):
    left = await cordbot("run", "Root", "--budget", "0.01", env=env, typed="1\n" * 9)
    assert (left.status, model.requests) == (1, []) and "of $0.01" in left.err


async def test_a_keystroke_made_before_an_approval_appears_does_not_approve_it(model, env):
    work = Latch()
    steps = ask("Size?", "Small", "Large"), spawn("Work"), approval("Delete production?")
    model.script = Script({"Root": (serial(*steps), wait_for()), "Work": work})
    keyboard, terminal = pty.openpty()
    async with started("run", "Root", env=env, stdin=terminal) as process:
        await process.stderr.readuntil(b"Type a number")
        os.write(keyboard, b"1\n1\n")
        await work.entered.wait()
        work.release()
        await process.stderr.readuntil(b"a reason may follow")
        os.write(keyboard, b"reject\n")
        assert await process.wait() == 1
    os.close(keyboard)
    os.close(terminal)


async def test_a_file_that_code_made_can_be_saved(model, env):
    model.script = Script(
        {"Root": Reply("See sums.csv", server=[Code("python x.py", files={"sums.csv": b"1,2"})])}
    )
    hint = re.search(r"cordbot (export \w+ --file \S+)", (await cordbot("run", "Root", env=env)).err)
    assert (await cordbot(*hint[1].split(), env=env)).out == "1,2"


async def test_what_the_root_says_is_shown_once_and_at_once(model, env):
    part = Latch()
    first = (call("say", text="Starting \x1b[2J[now]"), spawn("Part"), wait_for())
    model.script = Script(
        {"Root": [first, (call("say", text="Nearly there"), complete("Done."))], "Part": part}
    )
    async with started("run", "Root", env=env) as process:
        await process.stderr.readuntil("Cord: Starting �[2J[now]\n".encode())
        part.release()
        out, err = await process.communicate()
    assert out == b"Done.\n" and re.findall(b"Cord: .*", err) == [b"Cord: Nearly there"]
    assert "Cord: Nearly there" in (await cordbot("show", await newest_run(env), env=env)).out


@pytest.mark.stores("sqlite")
async def test_a_run_leaves_no_lock_file_and_a_refused_second_start_leaves_the_lock(model, env, tmp_path):
    model.script = Script({"Root": (root := Latch())})
    async with started("run", "Root", env=env) as process:
        await root.entered.wait()
        assert (await cordbot("run", "--resume", await newest_run(env), env=env)).status == 2
        assert len(list(tmp_path.glob("*.lock"))) == 1
        root.release()
        assert await process.wait() == 0
    assert list(tmp_path.glob("*.lock")) == []


async def test_a_run_that_is_deleted_meanwhile_says_so_and_ends(model, env):
    model.script = Script({"Root": (root := Latch())})
    async with started("run", "Root", env=env) as process:
        await root.entered.wait()
        run = await newest_run(env)
        assert (await cordbot("delete", run, env=env)).out == f"Deleted run {run}.\n"
        _, err = await process.communicate()
    assert process.returncode == 2 and b"It may have been deleted" in err
