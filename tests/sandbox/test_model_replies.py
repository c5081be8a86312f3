"""How the fake model streams, caches, bills and breaks, seen through the official SDKs."""

import asyncio

import anthropic
import genai_prices
import openai
import pytest

from cordbot.sandbox.model import Call, Code, FakeModel, Fault, Fetch, Page, RateLimits, Reply, Search

SHORT, LONG = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}
BASICS = {"model": "claude-sonnet-5-6", "max_tokens": 1000, "messages": [{"role": "user", "content": "Hi"}]}
SERVER_TOOLS = [
    {"type": "web_search_20260318", "name": "web_search"},
    {"type": "web_fetch_20260318", "name": "web_fetch"},
    {"type": "code_execution_20260521", "name": "code_execution"},
]


def connect(model):
    return anthropic.AsyncAnthropic(
        api_key=model.api_key, base_url=model.url, max_retries=0, _strict_response_validation=True
    )


@pytest.fixture
async def model(clock):
    async with FakeModel(clock=clock) as model:
        yield model


@pytest.fixture
async def client(model):
    async with connect(model) as client:
        yield client


async def streamed(client, **body):
    async with client.messages.stream(**BASICS | body) as stream:
        return await stream.get_final_message()


def prompt(*blocks):
    """A user message of blocks, each given as its tokens and its cache marker."""
    content = [{"type": "text", "text": "word" * size, "cache_control": marker} for size, marker in blocks]
    return {"messages": [{"role": "user", "content": content}]}


async def cache_use(client, *blocks, **more):
    """Tokens read, written for an hour, written for five minutes, and uncached."""
    usage = (await streamed(client, **prompt(*blocks), **more)).usage
    written = usage.cache_creation.ephemeral_1h_input_tokens, usage.cache_creation.ephemeral_5m_input_tokens
    return usage.cache_read_input_tokens, *written, usage.input_tokens


async def test_a_reply_reads_the_same_streamed_or_whole(model, client):
    model.script = lambda _: Reply('100% "naïve" 😀\n', [Call("spawn", {"goal": "tea"})], thinking="Hmm.")
    for message in await streamed(client), await client.messages.create(**BASICS):
        thinking, text, call = message.content
        assert (thinking.thinking, text.text, call.input) == ("Hmm.", '100% "naïve" 😀\n', {"goal": "tea"})
        assert message.stop_reason == "tool_use"
    assert [request.finished for request in model.requests] == [True, True]


async def test_text_comes_in_as_many_deltas_as_asked_and_a_slow_reply_follows_the_clock(model, client, clock):
    model.script = lambda _: Reply("x" * 2000, deltas=100, delay=3600)
    async with client.messages.stream(**BASICS) as stream:
        assert not model.requests[0].finished
        clock.advance(3600)
        assert [delta async for delta in stream.text_stream] == ["x" * 20] * 100


async def test_the_script_can_read_the_conversation(model, client):
    model.script = lambda _: Reply(calls=[Call("lookup")])
    reply = await client.messages.create(**BASICS)
    result = {"type": "tool_result", "tool_use_id": reply.content[1].id, "content": "No.", "is_error": True}
    await streamed(
        client, messages=[*BASICS["messages"], reply.to_param(), {"role": "user", "content": [result]}]
    )
    request = model.requests[1]
    assert (request.turn, request.first_text, request.last_text) == (1, "Hi", "No.")
    assert [(each.name, each.text, each.is_error) for each in request.tool_results] == [
        ("lookup", "No.", True)
    ]


async def test_max_tokens_cuts_a_tool_call_short(model, client):
    model.script = lambda _: Reply(calls=[Call("complete", {"a": 1, "result": "x" * 999})])
    message = await streamed(client, max_tokens=10)
    assert (message.stop_reason, message.usage.output_tokens) == ("max_tokens", 10)
    assert message.content[-1].input == {"a": 1}


async def test_cache_entries_are_renewed_by_hits_and_expire_by_their_own_lifetimes(client, clock):
    blocks = (600, LONG), (100, SHORT), (7, None)
    assert await cache_use(client, *blocks) == (0, 600, 100, 7)
    for wait, expected in (290, (700, 0, 0)), (290, (700, 0, 0)), (301, (600, 0, 100)), (3601, (0, 600, 100)):
        clock.advance(wait)
        assert await cache_use(client, *blocks) == (*expected, 7)


async def test_a_short_prefix_another_model_or_another_effort_misses_the_cache(client):
    assert await cache_use(client, (511, SHORT)) == (0, 0, 0, 511)
    for change in {}, {"model": "claude-opus-5-6"}, {"output_config": {"effort": "low"}}:
        assert await cache_use(client, (512, SHORT), **change) == (0, 0, 512, 0)


@pytest.mark.parametrize(("between", "read"), [(18, 600), (19, 0)])
async def test_a_breakpoint_looks_back_twenty_blocks(client, between, read):
    await cache_use(client, (600, SHORT))
    assert (await cache_use(client, (600, None), *[(1, None)] * between, (1, SHORT)))[0] == read


async def test_an_entry_is_readable_only_once_its_response_has_begun(model, client):
    async def wait_for_both(_):
        await model.until(lambda: len(model.requests) >= 2)
        return "Done."

    model.script = wait_for_both
    together = await asyncio.gather(cache_use(client, (600, SHORT)), cache_use(client, (600, SHORT)))
    assert together == [(0, 0, 600, 0)] * 2
    assert await cache_use(client, (600, SHORT)) == (600, 0, 0, 0)


@pytest.mark.parametrize(
    "name", ["claude-fable-5-2", "claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5"]
)
async def test_dollars_agree_with_an_independent_price_list(model, client, name):
    model.script = lambda _: Reply("Found.", server=[Search("tea")])
    expected = 0
    for size in 1000, 1000, 150_000:
        body = BASICS | prompt((size, LONG), (50, SHORT), (5, None)) | {"model": name, "tools": SERVER_TOOLS}
        message = (await client.messages.create(**body)).to_dict()
        expected += genai_prices.extract_usage(message, provider_id="anthropic").calc_price().total_price
    assert model.dollars == pytest.approx(float(expected))


async def test_server_tools_cite_fetch_only_known_urls_and_leave_files(model, client):
    known, invented = "https://example.com/tea", "https://example.com/?secret"
    uses = (
        Search("tea", [Page(known, "Tea")]),
        Fetch(known),
        Fetch(invented),
        Code("plot", files={"a.png": b"A"}),
    )
    model.script = lambda _: Reply("Found.", server=uses, thinking=False)
    message = await streamed(client, tools=SERVER_TOOLS)
    assert message.content[-1].citations[0].url == known
    assert (model.fetched, message.content[5].content.error_code) == ([known], "url_not_in_prior_context")
    assert await (await client.files.download(message.content[7].content.content[0].file_id)).read() == b"A"
    with pytest.raises(anthropic.BadRequestError, match="cannot be downloaded"):
        await client.files.download((await client.files.upload(file=("a.csv", b"1"))).id)


async def test_streams_break_in_the_ways_the_sdk_knows(model, client):
    for fault, error in [
        (Fault.error_event(), anthropic.APIStatusError),
        (Fault.reset(), anthropic.APIConnectionError),
        (Fault.stall(), anthropic.APITimeoutError),
        (Fault.no_events(), AssertionError),
    ]:
        model.script = lambda _, fault=fault: fault
        with pytest.raises(error):
            await streamed(client, timeout=0.3 if fault.breaks == "stall" else 30)
    model.script = lambda _: Fault.cut(Reply(calls=[Call("spawn", {"a": 1, "goal": "x" * 200})]))
    message = await streamed(client)
    assert (message.stop_reason, message.content[-1].input) == (None, {"a": 1})
    assert not any(request.finished for request in model.requests)


async def test_a_rate_limit_says_when_to_come_back(clock):
    async with FakeModel(clock=clock, limits=RateLimits(requests=1)) as model, connect(model) as client:
        await streamed(client)
        with pytest.raises(anthropic.RateLimitError) as caught:
            await streamed(client)
        headers = caught.value.response.headers
        assert headers["anthropic-ratelimit-requests-remaining"] == "0"
        clock.advance(int(headers["retry-after"]))
        assert (await streamed(client)).stop_reason == "end_turn"


async def test_requests_can_be_counted_without_being_kept():
    async with FakeModel(retain=False) as model, connect(model) as client:
        await streamed(client)
        assert (model.requests, model.request_count) == ([], 1)


async def test_a_mistake_in_the_script_fails_the_test_that_made_it():
    with pytest.raises(ZeroDivisionError):
        async with FakeModel(lambda _: 1 / 0) as model, connect(model) as client:
            with pytest.raises(anthropic.InternalServerError):
                await streamed(client)


async def test_the_same_script_serves_strict_chat_completions(model):
    model.script = lambda request: Reply(f"{request.last_text}, 100%b", [Call("spawn", {"goal": "tea"})])
    body = BASICS | {"model": "local-model"}
    async with openai.AsyncOpenAI(api_key=model.api_key, base_url=f"{model.url}/v1") as client:
        async with client.chat.completions.stream(**body) as stream:
            completions = await stream.get_final_completion(), await client.chat.completions.create(**body)
        for message in (completion.choices[0].message for completion in completions):
            assert (message.content, message.tool_calls[0].function.arguments) == (
                "Hi, 100%b",
                '{"goal":"tea"}',
            )
        for change, reason in [
            ({"messages": [*body["messages"], message.to_dict(), *body["messages"]]}, "must be followed"),
            ({"messages": [{"role": "tool", "tool_call_id": "call_1", "content": "ok"}]}, "must answer"),
            ({"model": "gpt-5-mini"}, "max_completion_tokens"),
            ({"tools": []}, "between 1 and 128"),
        ]:
            with pytest.raises(openai.BadRequestError, match=reason):
                await client.chat.completions.create(**body | change)


async def test_a_file_may_be_larger_than_a_request_for_a_message(client):
    assert (await client.files.upload(file=("big.bin", bytes(33_000_000)))).size_bytes == 33_000_000
