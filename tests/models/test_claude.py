"""What only Claude does: the prompt cache, server tools and files."""

import copy
import math
from dataclasses import replace

import pytest

from cordbot.agent.providers import ContainerUpload, ModelError, Text, ToolResult
from cordbot.sandbox.model import Call, Code, Fault, Fetch, Page, Reply, Search
from cordbot.sandbox.script import in_turn
from cordbot.tree.model import Source

TEA = Page("https://example.com/tea", "Tea")


@pytest.fixture
def dialect():
    return "claude"


def read_from_cache(model):
    return model.requests[-1].usage.cache_read_input_tokens


def answers(response):
    return [ToolResult(call.id, [Text("ok")], False) for call in response.calls]


@pytest.mark.parametrize("calls", [1, 8, 9, 10, 30])
async def test_each_turn_reads_the_whole_of_the_last_from_the_cache(model, chat, calls):
    model.script = lambda _: Reply("Looking.", [Call("lookup")] * calls)
    last = await chat.say("Hello")
    for _ in range(2):
        response = await chat.say(results=answers(last))
        assert read_from_cache(model) == last.input_tokens
        last = response


@pytest.mark.parametrize("long_prefix", [False, True])
async def test_only_a_long_prefix_outlasts_half_an_hour(model, chat, clock, long_prefix):
    first = await chat.say(Text("Shared", cache=True), "Hello", long_prefix=long_prefix)
    clock.advance(1800)
    second = await chat.say("Again")
    assert read_from_cache(model) == model.requests[0].usage.ephemeral_1h_input_tokens < first.input_tokens
    assert bool(read_from_cache(model)) == long_prefix
    assert first.cost + second.cost == pytest.approx(model.dollars)


async def test_siblings_share_marked_parts_without_paying_to_cache_their_own(model, begin):
    for goal in "tea " * 100, "rum " * 100:
        response = await begin().say(Text("Findings. " * 99, cache=True), goal, cache_conversation=False)
    assert read_from_cache(model) == response.input_tokens - 100
    assert [request.usage.input_tokens for request in model.requests] == [100, 100]


async def test_any_number_of_marked_parts_is_legal_and_stored_messages_are_left_alone(chat):
    await chat.say(*[Text(f"Part {n}", cache=True) for n in range(9)])
    stored = copy.deepcopy(chat.request.messages)
    assert (await chat.say("Again", long_prefix=True)).stop == "done"
    assert chat.request.messages[:2] == stored


@pytest.mark.parametrize("size", [1000, 150_000])
async def test_a_long_prompt_is_billed_at_its_own_tier(model, chat, size):
    response = await chat.say("word" * size, model="claude-haiku-5-5")
    assert response.cost == pytest.approx(model.dollars)


async def test_a_paused_search_resumes_and_gives_its_sources_and_cost(model, chat):
    paused = Reply("Searching.", server=[Search("tea", [TEA])], stop_reason="pause_turn")
    model.script = lambda request: (
        Reply("Found.", server=[Fetch(TEA.url, title="Tea")]) if request.turn else paused
    )
    first, second = await chat.say("Hello", long_prefix=True), await chat.say(long_prefix=True)
    assert (first.stop, second.stop, second.sources) == ("pause", "done", [Source(TEA.url, "Tea")])
    assert first.cost + second.cost == pytest.approx(model.dollars)
    assert (await chat.say("Thanks")).stop == "done"


async def test_news_can_follow_results_while_a_server_tool_is_still_to_run(model, chat):
    both = Reply(calls=[Call("lookup")], server=[Search("tea", [TEA])], defer=True)
    model.script = lambda request: "Found." if request.turn else both
    response = await chat.say("Also coffee.", results=answers(await chat.say("Hello")))
    assert (model.requests[1].last_text, response.sources) == ("ok\nAlso coffee.", [Source(TEA.url, "Tea")])
    assert (await chat.say("Thanks")).stop == "done"


async def test_files_go_in_and_out_of_a_container_that_is_replaced_when_it_expires(model, chat, clock):
    model.script = lambda _: Reply("Plotted.", server=[Code("plot", files={"chart.png": b"PNG"})])
    file_id = await chat.provider.upload("Q1/Q2: café.csv", b"1,2")
    first = await chat.say("Plot it", ContainerUpload(file_id))
    assert (model.files[file_id].name, model.files[file_id].data) == ("Q1_Q2_ café.csv", b"1,2")
    assert await chat.provider.download(first.file_ids[0]) == ("chart.png", b"PNG")
    assert [*model.files] == [file_id]
    assert (await chat.say("Again", container=first.container)).container == first.container
    model.files[file_id] = replace(model.files[file_id], expires=math.inf)  # Only the container is to expire.
    clock.advance(31 * 86_400)
    assert (await chat.say("Again", container=first.container)).container not in (None, first.container)
    with pytest.raises(ModelError, match="File not found"):
        await chat.provider.download("file_missing")


@pytest.mark.parametrize("tool", ["web_search", "web_fetch", "code_execution"])
async def test_a_tool_the_organisation_turned_off_is_named(model, chat, tool):
    model.disabled_tools.add(tool)
    with pytest.raises(ModelError) as caught:
        await chat.say("Hello")
    assert (caught.value.kind, caught.value.tool) == ("tool_disabled", tool)


async def test_a_reply_that_fills_the_window_is_context_full(model, chat):
    model.context_window, model.script = 1000, lambda _: "word" * 1000
    assert (await chat.say("Hello")).stop == "context_full"


async def test_a_refusal_with_no_output_is_free(model, chat):
    model.script = lambda _: Reply(stop_reason="refusal")
    assert ((await chat.say("Hello")).cost, model.dollars) == (0, 0)


async def test_a_call_that_failed_its_schema_is_never_handed_over(model, chat):
    model.script = lambda _: Reply(calls=[Call("lookup")], stop_reason="schema_enforcement_failed")
    with pytest.raises(ModelError) as caught:
        await chat.say("Hello")
    assert (caught.value.kind, caught.value.maybe_billed) == ("transient", True)


async def test_narration_between_hosted_tools_is_not_the_answer_but_a_long_passage_is(model, chat):
    findings = "Tea is grown in Assam. " * 30
    steps = ["Let me search.", Search("tea", [TEA]), findings, Search("rum"), "Once more.", Search("gin")]
    model.script = lambda _: Reply("That is all.", server=steps)
    assert (await chat.say("Hello")).text == f"{findings}\n\nThat is all."


async def test_a_whitespace_only_block_is_sent_back(model, chat):
    model.script = lambda _: Reply("\n\n", [Call("lookup")])
    await chat.say(results=answers(await chat.say("Hello")))
    assert model.requests[1].messages[1]["content"][1] == {"type": "text", "text": "\n\n"}


async def test_the_conversations_size_is_not_the_sum_of_its_hosted_steps(model, chat):
    model.script = lambda _: Reply("Done.", server=[Code("cat log", "line " * 4000)] * 5)
    first = await chat.say("Hello")
    model.script = lambda _: "Welcome."
    size = (await chat.say("Thanks")).input_tokens
    assert first.input_tokens > 3 * size and first.conversation_tokens == pytest.approx(size, rel=0.05)


async def test_a_conversation_whose_thinking_is_refused_goes_on_and_is_refused_only_once(model, chat):
    await chat.say("Hello")
    for _ in range(3):
        assert (await chat.say("Again", system="Be thorough.")).stop == "done"
    assert ["bound to a different conversation" in each for each in model.refusals] == [True]


async def test_one_500_does_not_cost_a_live_container(model, chat):
    turns = in_turn(Reply("Ran.", server=[Code("ls")]), Fault(500), "Done.")
    model.script = turns
    container = (await chat.say("Hello")).container
    assert (await chat.say("Again", container=container)).container == container


async def test_a_cut_stream_is_priced_by_what_it_showed(model, chat):
    assert chat.request.progress.cost() == 0
    steps = [Search("tea", [TEA]), *[Code("cat log", "line " * 4000)] * 3]
    model.script = in_turn(reply := Reply("Done.", server=steps), Fault.reset(reply))
    whole = await chat.say("Hello", system="One. " * 600)
    assert chat.request.progress.cost() == whole.cost
    chat.request.messages.clear()
    with pytest.raises(ModelError):
        await chat.say("Hello", system="Two. " * 600)
    assert chat.request.progress.cost() == pytest.approx(whole.cost, rel=0.15)
