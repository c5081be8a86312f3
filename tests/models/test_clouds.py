"""Whole runs through each cloud's own client, as far as the HTTP boundary. Every credential is made up."""

import json
import os
import re
from pathlib import Path

import aiohttp
import anthropic
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from cordbot.agent.providers import ModelRequest
from cordbot.agent.providers.claude import Claude
from cordbot.errors import UserError
from cordbot.interfaces.cli.doctor import check_model
from cordbot.sandbox.script import spawn, wait_for
from cordbot.settings import Config, load_settings
from tests.protocol.conftest import team as team

TOOL_SEARCH = "tool_search_tool_regex_20251119"
ALL = ["code_execution_20260521", TOOL_SEARCH, "web_fetch_20260318", "web_search_20260318"]
MODEL, MESSAGES = "claude-sonnet-5-6", "/v1/messages"
AWS = {"AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": "AKIAMADEUP", "AWS_SECRET_ACCESS_KEY": "made-up"}
GOOGLE = {"CLOUDSDK_AUTH_ACCESS_TOKEN": "made-up"}
VERTEX = {"CLOUD_ML_REGION": "europe-west1", "ANTHROPIC_VERTEX_PROJECT_ID": "ours"}
ADDRESSES = ("AWS", "BEDROCK_MANTLE", "GOOGLE_CLOUD", "VERTEX", "FOUNDRY")
# Each has a cloud and its variables, then the path, model, credential and hosted tools that it must be sent.
CASES = [
    (
        "aws",
        AWS | {"ANTHROPIC_AWS_WORKSPACE_ID": "w"},
        MESSAGES,
        MODEL,
        "eu-west-1/aws-external-anthropic/",
        ALL,
    ),
    ("bedrock", AWS, MESSAGES, f"anthropic.{MODEL}", "eu-west-1/bedrock-mantle/aws4_request", []),
    (
        "bedrock",
        AWS | {"AWS_BEARER_TOKEN_BEDROCK": "bearer"},
        MESSAGES,
        f"anthropic.{MODEL}",
        "Bearer bearer",
        [],
    ),
    (
        "google_cloud",
        GOOGLE | {"ANTHROPIC_GOOGLE_CLOUD_PROJECT": "ours", "ANTHROPIC_GOOGLE_CLOUD_WORKSPACE_ID": "w"},
        *(MESSAGES, MODEL, "Bearer made-up", ALL),
    ),
    (
        "vertex",
        GOOGLE | VERTEX,
        f"/projects/ours/locations/europe-west1/publishers/anthropic/models/{MODEL}:streamRawPredict",
        *(None, "Bearer made-up", [TOOL_SEARCH, "web_search_20250305"]),
    ),
    ("foundry", {"ANTHROPIC_FOUNDRY_API_KEY": "foundry-key"}, MESSAGES, MODEL, "foundry-key", ALL),
]


@pytest.fixture
async def gateway(model, monkeypatch):
    """Records what a cloud is sent, and has the strict fake model answer it."""

    async def relay(request):
        body = await request.json()
        gateway.seen.append((request.path, dict(request.headers), body))
        if gateway.denial:
            return web.json_response(gateway.denial, status=403)
        plain = {name: value for name, value in body.items() if name != "anthropic_version"} | {
            "model": MODEL
        }
        headers = {"x-api-key": model.api_key, "anthropic-version": "2023-06-01"}
        async with aiohttp.request("POST", model.url + MESSAGES, json=plain, headers=headers) as reply:
            return web.Response(body=await reply.read(), status=reply.status, content_type=reply.content_type)

    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "CLOUD"))]:
        monkeypatch.delenv(name)
    async with RawTestServer(relay, host="127.0.0.1") as gateway:
        gateway.seen, gateway.denial = [], None
        # No client may look for credentials on this machine or at a metadata address.
        nowhere = dict.fromkeys(
            ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"),
            "made-up.json",
        )
        addresses = {f"ANTHROPIC_{each}_BASE_URL": str(gateway.make_url("")) for each in ADDRESSES}
        for name, value in (
            nowhere | addresses | {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
        ).items():
            monkeypatch.setenv(name, value)
        yield gateway


def save(variables):
    Path(".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))


@pytest.mark.parametrize(("cloud", "variables", "path", "model_id", "credential", "hosted"), CASES)
async def test_a_run_reaches_each_cloud_in_its_own_way_with_the_tools_that_it_has(
    gateway, team, model, monkeypatch, cloud, variables, path, model_id, credential, hosted
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", model.api_key)
    save(variables | {"CORD_CLOUD": cloud})
    tree = await (await team.run({"Root": (spawn("Child"), wait_for())})).finished()
    assert tree.root.status == "complete" and tree.run.spent == pytest.approx(model.dollars)
    assert len(gateway.seen) == len(model.requests) == 3
    for sent_to, headers, body in gateway.seen:
        assert (sent_to, body.get("model")) == (path, model_id)
        assert credential in json.dumps(headers) and model.api_key not in json.dumps(headers)
        assert sorted(tool["type"] for tool in body["tools"] if "type" in tool) == hosted
        assert ("send_to_code" in [tool["name"] for tool in body["tools"]]) == (hosted == ALL)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"CORD_CLOUD": "aws", **AWS}, "ANTHROPIC_AWS_WORKSPACE_ID"),
        ({"CORD_CLOUD": "vertex", **VERTEX}, "No usable credentials for Vertex AI"),
        ({"CORD_CLOUD": "bedrock", **AWS}, "Amazon Bedrock denied this account access .Not for you"),
    ],
)
async def test_doctor_names_what_is_wrong_with_a_cloud(gateway, tmp_path, variables, expected):
    (tmp_path / "made-up.json").write_text("{}" if "CLOUD_ML_REGION" in variables else "")
    gateway.denial = {"message": "Not for you"}
    save(variables)
    with pytest.raises(UserError, match=expected):
        await check_model(load_settings(), Config(), "standard")


async def test_a_plain_key_sends_what_the_sdk_itself_would(gateway, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: ops")
    url, question = str(gateway.make_url("/behind/a/gateway")), [{"role": "user", "content": "Hi"}]
    claude = Claude(model.api_key, url, workspace_id="w")
    await claude.call(ModelRequest(MODEL, "", [], question, 100), lambda: None)
    await claude.close()
    async with anthropic.AsyncAnthropic(
        api_key=model.api_key,
        base_url=url,
        default_headers={"anthropic-workspace-id": "w"},
        http_client=anthropic.DefaultAioHttpClient(),
    ) as sdk:
        await sdk.messages.create(model=MODEL, max_tokens=100, messages=question)

    def sent(path, headers, _):
        varying = re.compile("content-length|x-stainless-.*(timeout|retry-count)", re.I)
        return path, {name.lower(): value for name, value in headers.items() if not varying.match(name)}

    ours, its = (sent(*each) for each in gateway.seen)
    assert ours == its
