"""What every provider promises the agent loop."""

import asyncio
import io
import subprocess
import sys

import pytest
from PIL import Image
from pypdf import PdfWriter

from cordbot.agent.providers import Media, ModelError, Text, ToolResult
from cordbot.sandbox.model import Call, Fault, Reply

LONG_CALL = Reply("Looking.", [Call("lookup", {"first": 1, "query": "tea " * 100})])


async def failure(chat, **changes):
    with pytest.raises(ModelError) as caught:
        await chat.say("Hello", **changes)
    return caught.value


async def test_calls_are_answered_and_the_bill_matches_the_servers(model, chat):
    awkward = 'data: [DONE]\r\n\n "naïve" 😀\u2028' * 2000
    model.script = lambda _: Reply(awkward, [Call("lookup", {"query": "tea"}), Call("lookup")])
    first = await chat.say("Hello", max_tokens=50_000)
    assert (first.stop, first.text) == ("tools", awkward)
    assert [call.input for call in first.calls] == [{"query": "tea"}, {}]

    model.script = lambda _: "Tea it is."
    results = [ToolResult(first.calls[0].id, [Text("Green")], False), ToolResult(first.calls[1].id, [], True)]
    second = await chat.say("Go on \ud83d", " ", results=results)
    assert (second.stop, second.text, second.calls, chat.starts) == ("done", "Tea it is.", [], 2)
    seen = model.requests[1]
    assert seen.tool_results[0].text == "Green"
    assert seen.last_text.endswith("(no output)\nGo on ?")
    assert (second.input_tokens, second.output_tokens) == (seen.usage.prompt_tokens, seen.usage.output_tokens)
    assert first.cost + second.cost == pytest.approx(model.dollars)


async def test_images_and_pdfs_reach_the_model_from_a_tool_result(model, chat):
    Image.new("L", (9, 9)).save(image := io.BytesIO(), "PNG")
    (writer := PdfWriter()).add_blank_page(9, 9)
    writer.write(pdf := io.BytesIO())
    media = [Media("image/png", image.getvalue(), "a.png"), Media("application/pdf", pdf.getvalue(), "b.pdf")]
    model.script = lambda _: LONG_CALL
    await chat.say(results=[ToolResult((await chat.say("Hello")).calls[0].id, media, False)])
    assert len(model.requests[1].blocks("image")) == 1
    assert model.requests[1].blocks("document")[0]["title"] == "b.pdf"


@pytest.mark.parametrize(
    ("reply", "stop"),
    [
        (Reply(thinking=False), "done"),
        (Reply(" \n"), "done"),
        (Reply("Up to", stop_reason="stop_sequence"), "done"),
        (Reply("word" * 100), "max_tokens"),
        (Reply(calls=[Call("lookup")], stop_reason="refusal"), "refusal"),
    ],
)
async def test_a_reply_without_usable_calls_gives_none_and_can_be_sent_back(model, chat, reply, stop):
    model.script = lambda request: "Better." if request.turn else reply
    response = await chat.say("Hello", max_tokens=30)
    assert (response.stop, response.calls, bool(response.detail)) == (stop, [], stop == "refusal")
    assert (await chat.say("Again")).text == "Better."


@pytest.mark.parametrize(
    ("fault", "kind", "maybe_billed"),
    [
        *((Fault(status), "transient", False) for status in (408, 409, 429, 500, 529)),
        *((Fault(status), "account", False) for status in (401, 402, 403)),
        (Fault.no_credit(), "account", False),
        (Fault.spend_cap(), "account", False),
        (Fault.own_spend_limit(), "account", False),
        (Fault(400, code="organization_on_hold"), "account", False),
        (Fault(400), "invalid", False),
        *(
            (Fault(400, message=f"tools.0.custom.input_schema: {words} is not valid"), "invalid", False)
            for words in (
                "properties.spend_limit",
                "context_length",
                "'data retention'",
                "web_search_disabled",
            )
        ),
        (Fault(400, message="messages.1.content.0: unexpected field spend_limit"), "invalid", False),
        (Fault(500, message="Could not work out the context size"), "transient", False),
        (Fault(400, message="Zu lang.", code="document_text_limit_exceeded"), "context_full", False),
        (Fault.error_event(LONG_CALL, status=403), "account", True),
        (Fault(404), "invalid", False),
        (Fault(413), "context_full", False),
        (Fault(400, message="A request may hold at most 600 images or PDF pages."), "context_full", False),
        (Fault.no_events(), "transient", False),
        (Fault.error_event(LONG_CALL), "transient", True),
        (Fault.cut(LONG_CALL), "transient", True),
        (Fault.reset(LONG_CALL), "transient", True),
    ],
)
async def test_each_fault_is_sorted_and_tried_once(model, chat, fault, kind, maybe_billed):
    model.script = lambda _: fault
    error = await failure(chat)
    assert (error.kind, error.maybe_billed, len(model.requests)) == (kind, maybe_billed, 1)


async def test_a_call_cut_by_max_tokens_is_kept_as_far_as_it_goes_and_can_be_answered(model, chat):
    model.script = lambda request: "Better." if request.turn else LONG_CALL
    response = await chat.say("Hello", max_tokens=12)
    assert (response.stop, response.cut_field) == ("max_tokens", "query")
    assert response.calls[0].input == {"first": 1, "query": "tea tea tea tea tea "}
    assert (await chat.say(results=[ToolResult(response.calls[0].id, [], True)])).text == "Better."


@pytest.mark.parametrize("fault", [Fault(400), Fault.error_event(), Fault.cut(), Fault.reset()])
async def test_a_failure_keeps_the_request_id(model, chat, fault):
    model.script = lambda _: fault
    assert (await failure(chat)).request_id.startswith("req_")


async def test_a_rate_limit_passes_on_how_long_to_wait(model, chat):
    model.script = lambda _: Fault(429, retry_after=7)
    assert (await failure(chat)).retry_after == 7


async def test_a_prompt_beyond_the_window_is_context_full(model, chat):
    model.context_window = 100
    assert (await failure(chat)).kind == "context_full"


async def test_an_error_never_shows_the_key(model, begin):
    assert "did not accept the API key" in str(await failure(begin("sk-wrong")))
    model.script = lambda _: Fault(400, message=f"Odd header: Bearer {model.api_key}")
    assert "Bearer [key]" in str(await failure(begin()))


async def test_a_pasted_key_works_despite_spaces_and_is_explained_if_mangled(model, begin):
    assert (await begin(f" {model.api_key}\n").say("Hello")).stop == "done"
    with pytest.raises(ModelError, match="stray characters"):
        begin("sk-ant-…")


async def test_only_the_given_key_is_sent_whatever_the_environment_holds(begin, monkeypatch):
    for name in "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN":
        monkeypatch.setenv(name, "another-key")
    assert (await begin().say("Hello")).stop == "done"


async def test_a_stall_passes_and_closes_the_connection(model, begin):
    model.script = lambda _: Fault.stall()
    error = await failure(begin(stall_seconds=0.5))
    assert (error.kind, error.maybe_billed, "stalled" in str(error)) == ("transient", True, True)
    await model.until(lambda: model.open_streams == 0)


async def test_a_server_that_is_down_is_a_transient_error(model, chat):
    await model.__aexit__()
    error = await failure(chat)
    assert (error.kind, error.maybe_billed) == ("transient", False)


@pytest.mark.parametrize("begun", [False, True])
async def test_cancelling_a_call_closes_its_connection(model, chat, begun):
    model.script = lambda _: Fault.stall() if begun else asyncio.Event().wait()
    call = asyncio.create_task(chat.say("Hello"))
    await model.until(lambda: model.open_streams == 1 and chat.starts == begun)
    call.cancel()
    await model.until(lambda: model.open_streams == 0)
    assert call.cancelled()


async def test_the_worst_cost_covers_the_dearest_call(model, chat):
    model.script = lambda _: "word" * 5000
    response = await chat.say("Hello")
    worst = chat.provider.prices.worst_cost(
        chat.request.model, response.input_tokens, chat.request.max_tokens
    )
    assert worst == pytest.approx(model.dollars)
    assert chat.provider.prices.context_window(chat.request.model) == 1_000_000


async def test_a_model_with_no_price_is_never_called(model, chat):
    with pytest.raises(LookupError, match="settings"):
        await chat.say("Hello", model="unheard-of")
    assert (model.requests, model.refusals) == ([], [])


@pytest.mark.parametrize("dialect", ["openai"])
async def test_an_openai_model_gets_its_own_token_limit_and_its_public_price(model, chat):
    model.script = lambda _: "word" * 100
    response = await chat.say("Hello", model="gpt-5-mini", max_tokens=10)
    assert (response.output_tokens, response.cost) == (10, pytest.approx(model.dollars))


def test_importing_the_interface_loads_no_sdk():
    sdks = {"anthropic", "openai", "genai_prices"}
    code = f"import sys, cordbot.agent.providers; print({sdks} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
