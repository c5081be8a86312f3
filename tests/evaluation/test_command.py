import asyncio
import re

import pytest

from cordbot.sandbox.model import Fault
from cordbot.sandbox.script import Script, call, in_turn
from tests.processes import cordbot

SMALL = ("--only", "leaves-small-goal")


async def test_it_prints_a_table_and_the_cost_and_leaves_the_users_database_alone(model, tmp_path):
    model.script = lambda _: "$36"
    database = tmp_path / "mine.db"
    env = model.env() | {"CORD_DATABASE_URL": f"sqlite:///{database}", "CORD_DAILY_BUDGET_USD": "0.01"}
    finished = await cordbot("eval", *SMALL, "--repeat", 3, env=env)
    assert (finished.status, finished.err) == (0, "")
    assert re.search(r"leaves-small-goal +pass +3/3 ", finished.out)
    assert f"3 passed, 0 failed, 0 could not be judged. Cost: ${model.dollars:.4f}." in finished.out
    assert not database.exists()


async def test_a_failure_shows_why_and_the_calls_made(evaluate, model):
    model.script = Script({"What": [call("stop", node="#9"), "Forty\x9b2J"]})
    result = await evaluate(*SMALL)
    assert result.exit_code == 1
    assert (
        "FAIL leaves-small-goal: Its answer does not give 36.\n"
        '  turn 1: stop {"node": "#9"}\n'
        "    refused: There is no node #9. Call read_tree for the ids.\n"
        '  turn 2: plain reply {"text": "Forty 2J"}\n'
    ) in result.stdout


async def test_one_failure_among_repeats_fails_the_check(evaluate, model):
    model.script = in_turn("$35", "$36")
    result = await evaluate(*SMALL, "--repeat", "2")
    assert result.exit_code == 1
    assert re.search(r"FAIL +1/2 ", result.stdout)


async def test_checks_run_at_the_same_time(evaluate, model):
    model.script = Script(default=in_turn("$36", lambda _: together()))
    barrier = asyncio.Barrier(3)

    async def together():
        await asyncio.wait_for(barrier.wait(), 20)
        return "$36"

    assert (await evaluate(*SMALL, "--repeat", "4")).exit_code == 0


@pytest.mark.parametrize(
    ("fault", "words"),
    [(Fault(401), "API key"), (Fault(404), "refused the request"), (Fault.no_credit(), "Add credit")],
)
async def test_a_model_that_cannot_be_used_is_an_error_and_not_a_failure(evaluate, model, fault, words):
    model.script = lambda _: fault
    result = await evaluate(*SMALL)
    assert result.exit_code == 2
    assert words in result.stdout
    assert "0 passed, 0 failed, 1 could not be judged" in result.stdout


async def test_a_model_that_never_answers_is_an_error(evaluate, model, monkeypatch):
    monkeypatch.setenv("CORD_STEP_SECONDS", "0.05")
    model.script = lambda _: Fault.stall()
    [trial] = (await evaluate(*SMALL, "--json")).json()["trials"]
    assert trial["status"] == "error"


async def test_a_transient_fault_is_retried_unseen(evaluate, model):
    model.script = in_turn(Fault(429, retry_after=0.01), "$36")
    assert (await evaluate(*SMALL)).exit_code == 0


async def test_spending_stays_under_the_cap(evaluate, model):
    model.script = lambda _: "$36. " + "Truly. " * 3000
    result = await evaluate(*SMALL, "--repeat", "12", "--budget", "0.3", "--json")
    report = result.json()
    assert 0 < model.dollars <= 0.3
    assert (result.exit_code, report["failed"]) == (2, 0)
    # The trials race for the money, so any of them may be the ones that get it.
    refused = [trial for trial in report["trials"] if "Raise --budget" in trial["why"]]
    assert report["passed"] and len(refused) == 12 - report["passed"] > 0


async def test_the_tier_picks_the_model(evaluate, model, monkeypatch):
    monkeypatch.setenv("CORD_MODEL_FAST", "claude-haiku-5-5")
    report = (await evaluate(*SMALL, "--tier", "fast", "--json")).json()
    assert report["model"] == model.requests[0].model == "claude-haiku-5-5"


async def test_show_needs_no_key_and_prints_what_the_model_is_sent(evaluate, model, monkeypatch):
    await evaluate("--only", "knows-ancestors")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    shown = (await evaluate("--show", "knows-ancestors")).json()
    [sent] = model.requests
    assert (shown["system"], shown["tools"]) == (sent.system, sent.body["tools"])
    text = "\n".join(block["text"] for block in shown["messages"][0]["content"])
    assert re.sub("local time.*", "", text) == re.sub("local time.*", "", sent.text)


async def test_show_includes_the_scripted_turns(evaluate):
    messages = (await evaluate("--show", "stops-child")).json()["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "user"]
    assert "ruled out Brazil" in str(messages[-1])


async def test_scripted_turns_are_replayed_in_another_providers_own_form(
    evaluate, model, monkeypatch, tmp_path
):
    (tmp_path / "cord.toml").write_text(
        f'[providers.local]\nbase_url = "{model.url}/v1"\napi_key_env = "LOCAL_KEY"\n'
        "[prices.local-model]\ninput = 1\noutput = 2\ncontext_window = 100000\n"
    )
    monkeypatch.setenv("CORD_MODEL_STANDARD", "local:local-model")
    assert (await evaluate("--show", "stops-child")).json()["messages"][1]["tool_calls"]
    monkeypatch.setenv("LOCAL_KEY", model.api_key)
    model.script = Script(default=(call("stop", node="Brazil"), call("wait_for")))
    result = await evaluate("--only", "stops-child")
    assert (result.exit_code, model.refusals) == (0, []), result.output


async def test_a_web_tool_that_the_organisation_turned_off_is_left_out(evaluate, model):
    model.script = lambda _: "$36"
    model.disabled_tools.add("web_search")
    result = await evaluate(*SMALL)
    assert result.exit_code == 0, result.output
    assert model.refusals


async def test_a_missing_key_is_named(evaluate, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    result = await evaluate()
    assert (result.exit_code, result.stdout) == (2, "")
    assert "ANTHROPIC_API_KEY is not set" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--only", "nonsense"), "no check named 'nonsense'"),
        (("--show", "nonsense"), "no check named 'nonsense'"),
        (("--budget", "nan"), "--budget"),
        (("--tier", "slow"), "slow"),
    ],
)
async def test_bad_options_are_refused_before_any_call(evaluate, model, arguments, words):
    result = await evaluate(*arguments)
    assert (result.exit_code, model.request_count) == (2, 0)
    assert words in result.stderr
