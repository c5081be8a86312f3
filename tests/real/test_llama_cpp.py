"""Cord against a server that we did not write. Start one, and name it:

    llama-server -m MODEL.gguf -c 8192 --temp 0 --port 8080
    TEST_LLAMA_URL=http://127.0.0.1:8080 pytest tests/real/test_llama_cpp.py

For SmolLM2-1.7B-Instruct, whose template has no tools, add `--chat-template-file tests/real/tools.jinja`.
A model that small does not always reach the end of the goal.
"""

import asyncio
import json
import os
import re

import pytest
from tenacity import retry, retry_if_exception_message, stop_after_attempt

from cordbot.agent.providers import ModelRequest, Price, Text, ToolResult
from cordbot.agent.providers.claude import Claude
from cordbot.agent.providers.openai_compatible import OpenAICompatible
from tests.processes import cordbot, started

URL = os.environ.get("TEST_LLAMA_URL", "")
pytestmark = [
    pytest.mark.skipif(not URL, reason="TEST_LLAMA_URL names no llama-server"),
    pytest.mark.timeout(1200),
    pytest.mark.parametrize("dialect", ["openai", "anthropic"]),
]
CONFIG = f"""
[providers.llama]
base_url = "{URL}/v1"

[prices.small]
input = 1
output = 1
context_window = 8192

[channels.terminal]
web = false
code = false
"""


async def test_a_small_goal_runs_to_its_end(dialect, tmp_path):
    (tmp_path / "cord.toml").write_text(CONFIG)
    model = "llama:small" if dialect == "openai" else "small"
    env = {f"CORD_MODEL_{tier}": model for tier in ("FAST", "STANDARD", "DEEP")} | {"CORD_MAX_TURNS": "5"}
    if dialect == "anthropic":
        env |= {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": "none"}

    async with started("run", "What is the capital of France?", env=env) as process:
        process.stdin.close()
        out, err = (stream.decode() for stream in await asyncio.wait_for(process.communicate(), 1100))

    print(out, err)
    assert process.returncode == 0
    assert "Paris" in out
    exported = await cordbot("export", re.search(r"Run (\w+)", err)[1], "--format", "json", env=env)
    assert json.loads(exported.out)["status"] == "complete"


async def test_a_tool_call_and_its_result_make_the_round_trip(dialect):
    prices = {"small": Price(1, 1, 8192)}
    client = OpenAICompatible("", f"{URL}/v1", prices) if dialect == "openai" else Claude("none", URL, prices)
    fields = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    tools = [{"name": "temperature", "description": "A city's temperature now.", "input_schema": fields}]
    messages = client.user_messages([], [Text("Use your tool: what is the temperature in Oslo now?")])
    request = ModelRequest("small", "You call tools when asked to.", tools, messages, 200)

    # The server closes a connection that it said it would keep. As in the agent loop, that is retried.
    @retry(retry=retry_if_exception_message(match=".* did not answer"), stop=stop_after_attempt(2))
    async def call():
        return await client.call(request, lambda: None)

    try:
        first = await call()
        assert [(each.name, each.input) for each in first.calls] == [("temperature", {"city": "Oslo"})]
        result = ToolResult(first.calls[0].id, [Text("It is 17 degrees in Oslo.")])
        messages += [first.message, *client.user_messages([result], [])]
        second = await call()
    finally:
        await client.close()

    # A small model may answer or call again. What matters here is that the server took the result.
    assert second.stop in ("done", "tools")
    assert second.input_tokens > first.input_tokens > 0
    assert second.cost > 0
