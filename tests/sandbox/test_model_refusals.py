"""What the fake Messages API refuses, seen through the official SDK."""

import base64
import io

import aiohttp
import anthropic
import pytest
from PIL import Image
from pypdf import PdfWriter

from cordbot.sandbox.model import Call, FakeModel, Page, Reply, Search

LOOKUP = {"name": "lookup", "input_schema": {"type": "object"}}
SEARCH = {"type": "web_search_20260318", "name": "web_search"}
SHORT, LONG = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}
USE = {"type": "tool_use", "id": "toolu_1", "name": "lookup", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "ok"}
SERVER_USE = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
NOTE = {"role": "system", "content": "A note."}


def text(words="Hello", **more):
    return {"type": "text", "text": words, **more}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def said(*messages, **more):
    return {"messages": list(messages), **more}


def inline(kind, media_type, data):
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"type": kind, "source": source}


def image(width=1, media_type="image/png"):
    Image.new("L", (width, 1)).save(buffer := io.BytesIO(), "PNG")
    return inline("image", media_type, buffer.getvalue())


def pdf(pages=1, password=None):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(10, 10)
    if password:
        writer.encrypt(password)
    writer.write(buffer := io.BytesIO())
    return inline("document", "application/pdf", buffer.getvalue())


def strict(name="strict", **properties):
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {"name": name, "strict": True, "input_schema": schema}


HELLO = user(text())
FORMAT = {"format": {"type": "json_schema", "schema": strict()["input_schema"]}}
REFUSED = [
    *(({name: 1}, f"{name}: Extra inputs") for name in ("temperature", "top_p", "top_k", "colour")),
    ({"context_management": {}}, "Extra inputs"),
    ({"max_tokens": 128_001}, "max_tokens"),
    ({"output_config": {"effort": "most"}}, "effort"),
    *(({"thinking": {"type": kind}}, "thinking.type") for kind in ("enabled", "disabled")),
    *(({"tool_choice": {"type": kind}}, "tool_choice.type") for kind in ("any", "tool")),
    (said(user(text(parsed_output=None))), "parsed_output: Extra inputs"),
    (said(user(text(citations=[{}]))), "citations"),
    (said(user(text(" \n"))), "non-whitespace"),
    (said(HELLO, assistant(), HELLO), "non-empty"),
    (said(HELLO, assistant(pdf()), HELLO), "not 'document'"),
    (said(HELLO, assistant(text())), "prefill"),
    (said(HELLO, assistant(USE), HELLO), "without `tool_result`"),
    (said(HELLO, assistant(USE), user(text(), RESULT)), "before any other"),
    (said(user(RESULT)), "unexpected `tool_use_id`"),
    (said(HELLO, assistant(USE), user(RESULT, RESULT)), "unexpected `tool_use_id`"),
    (said(HELLO, assistant(USE), user(RESULT), assistant(USE), user(RESULT)), "unique"),
    (said(HELLO, assistant(USE), user(RESULT | {"status": "failed", "is_error": True})), "`status`"),
    (said(HELLO, assistant(SERVER_USE, USE), user(RESULT), HELLO, tools=[SEARCH]), "only `tool_result`"),
    (said(HELLO, assistant(SERVER_USE, USE), user(RESULT)), "missing from `tools`"),
    (said(NOTE, HELLO), "must follow a user turn"),
    (said(HELLO, NOTE, HELLO), "cannot be followed"),
    ({"tools": [LOOKUP, LOOKUP]}, "unique"),
    ({"tools": [LOOKUP | {"name": "crm.lookup"}]}, "pattern"),
    ({"tools": [LOOKUP | {"input_schema": {"type": "object", "required": "x"}}]}, "schema is invalid"),
    (said(user(*[text(cache_control=SHORT)] * 4, text()), cache_control=SHORT), "maximum of 4"),
    (said(user(text(cache_control=SHORT), text(cache_control=LONG))), "must not come after"),
    (said(user(text(cache_control=LONG)), cache_control=SHORT), "different TTLs"),
    (
        said(HELLO, assistant({"type": "thinking", "thinking": "", "signature": "", "cache_control": SHORT})),
        "cache_control: Extra inputs",
    ),
    (said(user(text("word" * 1_000_001))), "prompt is too long"),
    (said(user(image(media_type="image/bmp"))), "media_type"),
    (said(user(image(media_type="image/jpeg"))), "not image/jpeg"),
    (said(user(inline("image", "image/png", bytes(8_000_000)))), "10 MB"),
    (said(user(image(8001))), "8000 pixels"),
    (said(user(image(2001), *[image()] * 20)), "2000 pixels"),
    (said(user(pdf(600), image())), "at most 600"),
    (said(user(pdf(password="secret"))), "password"),
    (said(user(pdf() | {"citations": {"enabled": True}}), output_config=FORMAT), "cannot be combined"),
    ({"tools": [strict(n={"type": "integer", "minimum": 1})]}, "minimum"),
    ({"tools": [strict(n={"oneOf": [{"type": "null"}]})]}, "oneOf"),
    ({"tools": [strict(n={"type": "array", "minItems": 2})]}, "minItems"),
    ({"tools": [strict(n={"type": "object"})]}, "additionalProperties"),
    ({"tools": [strict(n={"$ref": "#"})]}, "recursion"),
    ({"tools": [strict(f"t{n}") for n in range(21)]}, "strict tools"),
    ({"tools": [strict(**{f"p{n}": {"type": "string"} for n in range(25)})]}, "optional"),
    ({"tools": [strict(**{f"p{n}": {"type": ["string", "null"]} for n in range(17)})]}, "union"),
    ({"container": "container_1"}, "expired"),
]
ACCEPTED = [
    said(HELLO, HELLO, NOTE),
    said(HELLO, assistant(USE), user(RESULT), HELLO),
    said(user(image(8000), pdf(3))),
    said(user(*[text(cache_control=LONG)] * 3, text()), cache_control=SHORT),
    {"tools": [strict(n={"type": "array", "minItems": 1}), SEARCH], "output_config": FORMAT},
]


@pytest.fixture
async def model():
    async with FakeModel() as model:
        yield model


@pytest.fixture
async def create(model):
    async with anthropic.AsyncAnthropic(api_key=model.api_key, base_url=model.url, max_retries=0) as client:
        yield lambda **body: client.messages.create(
            model="claude-sonnet-5-6", max_tokens=100, messages=[HELLO], extra_body=body
        )


@pytest.mark.parametrize(("body", "reason"), REFUSED, ids=[reason for _, reason in REFUSED])
async def test_an_invalid_request_is_refused_before_the_script_sees_it(model, create, body, reason):
    with pytest.raises(anthropic.BadRequestError, match=reason) as caught:
        await create(**body)
    assert caught.value.type == "invalid_request_error"
    assert (model.requests, model.refusals) == ([], [caught.value.api_message])


@pytest.mark.parametrize("body", ACCEPTED)
async def test_a_request_just_inside_the_rules_is_answered(create, body):
    assert (await create(**body)).content[-1].text == "Done."


async def test_an_unknown_model_and_an_oversized_body_have_their_own_statuses(create):
    with pytest.raises(anthropic.NotFoundError):
        await create(model="claude-unheard-of")
    with pytest.raises(anthropic.APIStatusError) as caught:
        await create(system="x" * 32_000_001)
    assert (caught.value.status_code, caught.value.type) == (413, "request_too_large")


async def test_the_key_and_the_version_header_are_required(model):
    async with aiohttp.ClientSession() as session:
        for key, status in ("wrong", 401), (model.api_key, 400):
            headers = {"authorization": f"Bearer {key}"}
            async with session.post(f"{model.url}/v1/messages", headers=headers) as response:
                assert response.status == status
    assert "anthropic-version" in model.refusals[1]


async def test_thinking_is_bound_to_all_before_it_but_not_to_cache_markers(model, create):
    model.script = lambda _: Reply(calls=[Call("lookup")])
    reply = [
        block.to_dict(mode="json") for block in (await create(system="Be brief.", tools=[LOOKUP])).content
    ]
    rest = [assistant(*reply), user(RESULT | {"tool_use_id": reply[1]["id"]})]
    body = said(user(text(cache_control=SHORT)), *rest, system="Be brief.", tools=[LOOKUP])
    assert (await create(**body)).stop_reason == "tool_use"
    for change in {"system": "Be long."}, {"tools": [LOOKUP, SEARCH]}, said(user(text("Hi")), *rest):
        with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
            await create(**body | change)


async def test_search_results_must_come_back_unaltered(model, create):
    model.script = lambda _: Reply("Found.", server=[Search("tea", [Page("https://example.com/", "Tea")])])
    reply = [block.to_dict(mode="json") for block in (await create(tools=[SEARCH])).content]
    await create(**said(HELLO, assistant(*reply), HELLO, tools=[SEARCH]))
    reply[2]["content"][0]["encrypted_content"] = "edited"
    with pytest.raises(anthropic.BadRequestError, match="encrypted_content"):
        await create(**said(HELLO, assistant(*reply), HELLO, tools=[SEARCH]))
