"""Real recorded replies must come out of our clients as they do out of the official SDKs.

Name a folder that holds VCR cassettes, such as checkouts of pydantic/pydantic-ai and simonw/llm-anthropic:

    TEST_RECORDINGS=/tmp/recordings pytest tests/real/test_recordings.py

Each is served from loopback. Cord always streams, so a reply that was recorded whole is sent as a stream.
"""

import contextlib
import functools
import gzip
import json
import os
import re
from pathlib import Path
from typing import NamedTuple

import anthropic
import genai_prices
import openai
import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer

from cordbot.agent.providers import ModelError, ModelRequest, Price
from cordbot.agent.providers.claude import Claude
from cordbot.agent.providers.openai_compatible import OpenAICompatible
from cordbot.agent.providers.streaming import NO_REPLY

FOLDER = os.environ.get("TEST_RECORDINGS", "")
pytestmark = pytest.mark.skipif(not FOLDER, reason="TEST_RECORDINGS names no folder of cassettes")
HELLO = [{"role": "user", "content": "Hello"}]


class Recording(NamedTuple):
    name: str
    url: str
    status: int
    body: str

    @property
    def is_stream(self):
        return not self.body.lstrip().startswith(("{", "["))


@functools.cache
def recordings():
    found = []
    for path in sorted(Path(FOLDER).rglob("*.yaml")) if FOLDER else ():
        text = path.read_text()
        if "interactions:" not in text or not ("/v1/messages" in text or "/chat/completions" in text):
            continue
        for number, each in enumerate(yaml.load(text, yaml.CSafeLoader)["interactions"]):
            url, response = re.split("[?#]", each["request"]["uri"])[0], each["response"]
            if not url.endswith(("api.anthropic.com/v1/messages", "/chat/completions")):
                continue
            if "parsed_body" in response:
                body = json.dumps(response["parsed_body"], default=str)
            elif isinstance(body := response["body"]["string"], bytes):
                body = (gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body).decode()
            found.append(Recording(f"{path.stem}-{number}", url, response["status"]["code"], body))
    return found


def cases(ending, succeeded=True):
    chosen = [
        each for each in recordings() if each.url.endswith(ending) and (each.status == 200) == succeeded
    ]
    names = [f"{'stream' if each.is_stream else 'whole'}-{each.name}" for each in chosen]
    return pytest.mark.parametrize("recording", chosen, ids=names)


def message_as_stream(message):
    events = [("message_start", {"message": message | {"content": [], "stop_reason": None}})]
    for index, block in enumerate(message["content"]):
        opening, delta = block, None
        if "input" in block:
            opening = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        elif (kind := block["type"]) in ("text", "thinking"):
            opening, delta = block | {kind: ""}, {"type": f"{kind}_delta", kind: block[kind]}
        events.append(("content_block_start", {"index": index, "content_block": opening}))
        events += [("content_block_delta", {"index": index, "delta": delta})] if delta else []
        events.append(("content_block_stop", {"index": index}))
    ending = {name: message.get(name) for name in ("stop_reason", "stop_details", "container")}
    events += ("message_delta", {"delta": ending, "usage": message["usage"]}), ("message_stop", {})
    return "".join(f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n" for kind, data in events)


def completion_as_stream(completion):
    choices = [
        {"index": 0, "delta": each["message"], "finish_reason": each.get("finish_reason")}
        for each in completion.get("choices") or ()
    ]
    return f"data: {json.dumps(completion | {'choices': choices})}\n\ndata: [DONE]\n\n"


@contextlib.asynccontextmanager
async def replaying(recording, as_stream=None):
    async def answer(request):
        body, wants_stream = recording.body, (await request.json()).get("stream") and recording.status == 200
        if wants_stream and not recording.is_stream:
            body = as_stream(json.loads(body))
        kind = "text/event-stream" if wants_stream else "application/json"
        return web.Response(text=body, status=recording.status, content_type=kind)

    app = web.Application()
    app.router.add_post("/{path:.*}", answer)
    async with TestServer(app, host="127.0.0.1") as server:
        yield str(server.make_url("")).rstrip("/")


async def ask(client, model):
    try:
        return await client.call(ModelRequest(model, "", [], HELLO, 100_000), lambda: None)
    finally:
        await client.close()


def without_nulls(value):
    if isinstance(value, dict):
        return {name: without_nulls(each) for name, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


@cases("/v1/messages")
async def test_claudes_content_and_cost_are_the_sdks(recording):
    async with (
        replaying(recording, message_as_stream) as url,
        anthropic.AsyncAnthropic(api_key="key", base_url=url, timeout=60) as sdk,
    ):
        if recording.is_stream:
            async with sdk.beta.messages.stream(model="any", max_tokens=1, messages=HELLO) as stream:
                message = await stream.get_final_message()
        else:
            message = await sdk.beta.messages.create(model="any", max_tokens=1, messages=HELLO)
        ours = await ask(Claude("key", url), message.model)

    theirs = message.to_dict(mode="json", warnings=False)
    # The API refuses an empty text or message if it is sent back, so Cord drops the one and fills the other.
    content = [block for block in theirs["content"] if block.get("text") != ""]
    kept = [block for block in ours.message["content"] if block.get("text") != NO_REPLY]
    assert without_nulls(kept) == without_nulls(content)
    price = genai_prices.extract_usage(theirs, provider_id="anthropic").calc_price().total_price
    assert ours.cost == pytest.approx(float(price))


@cases("/chat/completions")
async def test_a_compatible_servers_content_and_tokens_are_the_sdks(recording):
    async with (
        replaying(recording, completion_as_stream) as url,
        openai.AsyncOpenAI(api_key="key", base_url=url) as sdk,
    ):
        if recording.is_stream:
            stream = await sdk.chat.completions.create(model="any", messages=HELLO, stream=True)
            chunks = [chunk.to_dict(warnings=False) async for chunk in stream]
            parts = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
        else:
            chunks = [
                (await sdk.chat.completions.create(model="any", messages=HELLO)).to_dict(warnings=False)
            ]
            parts = [chunks[0]["choices"][0]["message"]]
        ours = await ask(OpenAICompatible("key", url, {"any": Price(1, 2, 1_000_000)}), "any")

    contents = [part.get("content") or "" for part in parts]
    texts = [each if isinstance(each, str) else "".join(p.get("text", "") for p in each) for each in contents]
    assert ours.text == "".join(texts)
    called = [call["function"] for part in parts for call in part.get("tool_calls") or ()]
    sent_back = [call["function"] for call in ours.message.get("tool_calls", ())]
    for field in "name", "arguments":
        assert "".join(each[field] for each in sent_back) == "".join(each.get(field) or "" for each in called)
    usage = [chunk["usage"] for chunk in chunks if chunk.get("usage")][-1]
    assert (ours.input_tokens, ours.conversation_tokens) == (usage["prompt_tokens"], usage["total_tokens"])


@cases("/v1/messages", succeeded=False)
async def test_an_error_says_what_the_api_said(recording):
    async with replaying(recording) as url:
        with pytest.raises(ModelError) as caught:
            await ask(Claude("key", url), "claude-sonnet-5-6")
    assert caught.value.status == recording.status
    assert json.loads(recording.body)["error"]["message"].rstrip(".") in str(caught.value)
