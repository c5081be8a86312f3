"""Where servers that speak OpenAI's chat completions depart from it."""

import pytest

from cordbot.agent.providers import ModelError, Text, ToolResult
from cordbot.sandbox.model import Call, Fault, Reply

CALLS = [Call("lookup", {"query": "tea " * 20}), Call("lookup", {"query": "rum"})]


@pytest.fixture
def dialect():
    return "openai"


@pytest.mark.parametrize("server", ["gemini", "xai", "mistral"])
async def test_parallel_calls_with_reasoning_are_read_answered_and_billed(model, chat, server):
    model.chat_server = server
    model.script = lambda request: "Both." if request.turn else Reply("Looking.", CALLS, thinking="Hm. " * 99)
    first = await chat.say("Hello")
    assert (first.stop, first.text) == ("tools", "Looking.")
    assert [call.input for call in first.calls] == [call.input for call in CALLS]
    second = await chat.say(results=[ToolResult(call.id, [Text("ok")]) for call in first.calls])
    assert (second.stop, second.text) == ("done", "Both.")
    assert first.cost + second.cost == pytest.approx(model.dollars)


async def test_without_a_finish_reason_a_long_or_broken_reply_is_still_not_taken_for_whole(model, chat):
    model.chat_server, model.script = "xai", lambda _: "word" * 100
    assert (await chat.say("Hello", max_tokens=10)).stop == "max_tokens"
    model.script = lambda _: Fault.cut()
    with pytest.raises(ModelError, match="ended early"):
        await chat.say("Again")
