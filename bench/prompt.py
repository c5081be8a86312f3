"""What an agent is sent before its task, and what a quick question costs, by the fake model's accounting."""

import json
import sys
from tempfile import TemporaryDirectory

from bench.table import show
from cordbot.clock import Clock
from cordbot.sandbox.model import FakeModel, Reply
from cordbot.sandbox.slack import FakeSlack
from tests.slack.office import Office

QUESTION = "What is the difference between an SLO and an SLA?"
ANSWER = "An SLO is a target that a team sets itself, and an SLA is a promise with penalties. " * 5
# `quick_question` gave this at commit b0eb1dd.
RELEASED_DOLLARS = 0.0137
MCP_TOOLS = 100
# Each definition is about 450 tokens, as those of large public servers are.
SERVER = f"""
from mcp.server.mcpserver import MCPServer
server = MCPServer("crm")
def records(account: str, query: str, limit: int = 20) -> str: return ""
for n in range({MCP_TOOLS}):
    server.add_tool(records, f"records_{{n}}", description="Lists the records that match a query. " * 40)
server.run()
"""


async def prompt():
    quick = await quick_question()
    names = [f"records_{n}" for n in range(MCP_TOOLS)]
    server = {"command": sys.executable, "args": ["-c", SERVER], "read_only": names}
    connected = await quick_question(mcp={"crm": server}, defaults={"tools": ["crm"]})
    offered = [tool for tool in connected.body["tools"] if tool["name"].startswith("crm__")]
    assert len(offered) == MCP_TOOLS
    prefix = quick.usage.cache_creation_input_tokens
    show(
        "The prompt, in Slack with every built-in tool",
        ["measure", "cordbot", "target"],
        [
            ["tokens that every agent is sent before its task", prefix, 3_000],
            [
                f"tokens that {MCP_TOOLS} MCP tools of {len(json.dumps(offered)) // 4:,} add",
                connected.usage.prompt_tokens - quick.usage.prompt_tokens,
                1_000,
            ],
            [
                "a quick question from a cold cache, dollars",
                f"{quick.dollars:.4f}",
                f"{0.6 * RELEASED_DOLLARS:.4f}",
            ],
        ],
    )


async def quick_question(**config):
    """The one request of a run whose root answers at once."""
    clock = Clock()
    with TemporaryDirectory() as folder:
        async with FakeSlack(clock) as slack, FakeModel(clock=clock) as model:
            office = Office(slack, model, f"sqlite:///{folder}/cord.db")
            office.config = config
            try:
                await office.open(lambda _: Reply(ANSWER))
                await office.final(await office.run(goal=QUESTION))
            finally:
                await office.close()
            [request] = model.requests
            return request
