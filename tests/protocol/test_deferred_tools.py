"""Rarely used tools stay out of the prompt until they are searched for, and each tier has its effort."""

import anthropic
import pytest

from cordbot.agent.prompts import SYSTEM
from cordbot.agent.providers import ModelRequest
from cordbot.agent.providers.claude_request import request_body
from cordbot.agent.tools.deferred import defer
from cordbot.agent.tools.hosted import TOOL_SEARCH
from cordbot.sandbox.model import FindTools, Reply
from cordbot.sandbox.script import ask, call, spawn, wait_for


def deferred_in(tools):
    return {tool["name"] for tool in tools if tool.get("defer_loading")}


def tool(name, words=400):
    return {"name": name, "description": "word " * words, "input_schema": {"type": "object"}}


async def test_a_deferred_tool_is_found_once_and_outlasts_a_restart(team, model):
    plan = (call("read_tree"), ask("Go?"), wait_for())
    run = await team.run({"Root": [plan, wait_for(), call("read_tree"), "Done."]})
    await run.at_rest()
    await team.boot()
    await run.answer("Go?", text="Yes")
    tree = await run.finished()

    first, *_, last = model.requests
    hidden = deferred_in(first.body["tools"])
    assert {"read_tree", "serial"} <= hidden and not {"spawn", "ask", "wait_for"} & hidden
    assert all(name in first.system.removeprefix(SYSTEM) for name in hidden)
    assert len(last.blocks("tool_search_tool_result")) == 1 and "<- you" in last.last_text
    assert tree.root.result == "Done." and tree.run.spent == pytest.approx(model.dollars)


async def test_what_an_agent_is_first_sent_is_under_three_thousand_tokens(team, model):
    await (await team.run({})).finished()
    assert 1_000 < model.requests[0].usage.prompt_tokens < 3_000


async def test_where_tool_search_is_refused_every_tool_is_sent_and_nobody_is_told(team, model):
    model.disabled_tools.add(TOOL_SEARCH["name"])
    tree = await (await team.run({"Root": [call("read_tree"), "Done."]})).finished()
    assert (tree.root.result, tree.run.notices) == ("Done.", ())
    assert not deferred_in(model.requests[0].body["tools"]) and model.requests[0].system == SYSTEM
    assert len(model.refusals) == 1
    model.refusals.clear()


def test_only_a_large_server_is_deferred_and_it_keeps_the_tool_with_its_instructions():
    small = [tool("wiki__read", 20), tool("wiki__search", 20), tool("own_function", 2_000)]
    system, tools = defer("", [*small, *(tool(f"crm__obey_{n}") for n in range(3)), TOOL_SEARCH])
    assert deferred_in(tools) == {"crm__obey_1", "crm__obey_2"}
    assert "2 more named crm__*" in system and "obey" not in system


async def test_each_tier_has_its_own_effort(team):
    plan = (spawn("Quick", tier="fast"), spawn("Hard", tier="deep"), wait_for())
    await (await team.run({"Root": plan})).finished()
    efforts = [team.requests(goal)[0].body["output_config"]["effort"] for goal in ("Quick", "Root", "Hard")]
    assert efforts == ["low", "medium", "high"]


@pytest.mark.parametrize(
    "name", ["claude-haiku-4-5", "claude-sonnet-4-5-20250929", "claude-3-haiku-20240307"]
)
def test_a_model_that_refuses_an_effort_is_sent_none(name):
    assert "output_config" not in request_body(ModelRequest(name, "", [], [], 10, effort="low"))


async def test_the_fake_bills_a_deferred_tool_only_once_found_and_refuses_what_the_api_does(model):
    hidden = tool("rates") | {"defer_loading": True}
    hello = [{"role": "user", "content": "Hello"}]
    async with anthropic.AsyncAnthropic(base_url=model.url, api_key=model.api_key) as client:

        async def send(tools, messages=hello):
            return await client.messages.create(
                model="claude-sonnet-5-6", max_tokens=999, tools=tools, messages=messages
            )

        model.script = lambda _: Reply("Hello.", thinking=False)
        bare = (await send([TOOL_SEARCH])).usage.input_tokens
        assert (await send([TOOL_SEARCH, hidden])).usage.input_tokens == bare

        model.script = lambda _: Reply("Found.", thinking=False, server=[FindTools("RATE")])
        found = await send([TOOL_SEARCH, hidden])
        assert [each.tool_name for each in found.content[1].content.tool_references] == ["rates"]
        assert found.usage.input_tokens > 2 * bare + 500

        said = {"role": "assistant", "content": [block.to_dict(mode="json") for block in found.content]}
        for tools, messages, refusal in [
            ([TOOL_SEARCH], [*hello, said, *hello], "'rates' not found in available tools"),
            ([hidden], hello, "All tools cannot be deferred"),
            ([TOOL_SEARCH, hidden | {"cache_control": {"type": "ephemeral"}}], hello, "cache_control"),
        ]:
            with pytest.raises(anthropic.BadRequestError, match=refusal):
                await send(tools, messages)
