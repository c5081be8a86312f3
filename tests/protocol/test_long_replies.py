"""A reply is bought once, however long it is."""

import pytest

from cordbot.sandbox.model import Reply
from cordbot.sandbox.script import Latch, complete, spawn, wait_for
from cordbot.settings import PriceConfig, ProviderConfig
from cordbot.tree import budget
from tests.protocol.team import REQUESTER, states

REPORT = " ".join(f"w{number:06}" for number in range(22_500))  # 45,000 tokens.


def going_on(say_first, say_rest):
    """A model that writes whatever of the report its earlier turns do not hold."""

    def turn(request):
        earlier = [each for each in request.messages if each["role"] == "assistant"]
        blocks = [block for message in earlier for block in message["content"]]
        written = sum(len(each.get("text") or each.get("input", {}).get("result", "")) for each in blocks)
        return (say_rest if written else say_first)(REPORT[written:])

    return [turn] * 20


def output_of(model):
    return sum(request.usage.output_tokens for request in model.requests)


@pytest.mark.parametrize("say", [str, complete])
async def test_a_long_report_is_one_call_when_there_is_money_to_spare(team, model, say):
    tree = await (await team.run({"Root": say(REPORT)})).finished()
    assert (tree.root.result, len(model.requests)) == (REPORT, 1)


async def test_a_reply_that_still_streams_has_not_timed_out(team, model):
    await team.boot(step_seconds=1.5)
    tree = await (await team.run({"Root": Reply(REPORT[:4000], delay=3)})).finished()
    assert (tree.root.result, len(model.requests)) == (REPORT[:4000], 1)


@pytest.mark.parametrize(
    ("first", "rest"), [(str, str), (complete, complete), (str, complete), (complete, str)]
)
async def test_a_cut_reply_is_continued_and_not_bought_again(team, model, first, rest):
    await team.boot(model_standard="claude-fable-5-2")
    tree = await (await team.run({"Root": going_on(first, rest)}, budget=4)).finished()
    assert tree.root.result == REPORT
    assert len(model.requests) > 1 and output_of(model) < 45_100


async def test_a_model_that_begins_again_is_given_more_room_and_is_not_repeated(team, model, monkeypatch):
    monkeypatch.setenv("LOCAL_KEY", model.api_key)
    team.config.providers["local"] = ProviderConfig(base_url=f"{model.url}/v1", api_key_env="LOCAL_KEY")
    team.config.prices["local-model"] = PriceConfig(input=1, output=2, context_window=1_000_000)
    await team.boot(model_standard="local:local-model")
    tree = await (await team.run({"Root": [REPORT[:50_000]] * 5})).finished()
    assert tree.root.result == REPORT[:50_000]
    assert [request.body["max_tokens"] for request in model.requests] == [8192, 8192, 32_768]


async def test_the_whole_calls_of_a_cut_reply_are_run_and_the_cut_one_is_not(team):
    cut = (spawn("Whole"), spawn("Cut", prompt=REPORT * 2))
    tree = await (await team.run({"Root": [cut, wait_for()]})).finished()
    assert states(tree) == {"Root": "complete", "Whole": "complete"}
    assert "only the rest of `prompt`" in team.requests("Root")[1].last_text


async def test_a_reply_that_never_ends_is_given_up(team):
    run = await team.run({"Root": (spawn("Child", tier="fast"), wait_for()), "Child": ["la " * 99_000] * 50})
    assert "over 500,000 characters" in (await run.finished())[1].reason


async def test_a_wrap_up_delivers_an_answer_that_there_is_no_money_to_finish(team):
    first = Reply(calls=[spawn("Child"), wait_for()])
    run = await team.run({"Root": [first, *[REPORT] * 3], "Child": Latch()}, budget=0.3)
    await run.until(lambda _: team.requests("Child"))
    await run.do(budget.wrap_up, "Wrap up.", REQUESTER)
    result = (await run.finished()).root.result
    assert result.startswith(REPORT[:8000]) and "cut short" in result[-100:]
