"""What servers send besides plain text: instructions, links, progress and base64."""

import base64
import json
import random
import sys

from mcp import types

from cordbot.agent.tools.mcp_servers.outputs import output_of
from cordbot.agent.tools.mcp_servers.server import is_callable
from tests.connectors.test_servers import connected

SERVER = """
import asyncio
from mcp import types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("wiki", instructions="Ids look like W-1.", log_level="CRITICAL")

@server.resource("wiki://page")
def page() -> str:
    return "The whole page."

@server.tool(structured_output=False)
def find():
    return [types.ResourceLink(name=name, uri=f"wiki://{name}") for name in ("gone", "page")]

@server.tool()
async def index(context: Context) -> str:
    for done in range(25):
        await context.report_progress(done, 25)
        await asyncio.sleep(0.1)
    return "Indexed."

server.run()
"""


async def test_instructions_are_passed_on_links_are_opened_and_progress_extends_the_timeout(tracker):
    config = tracker.config(
        command=sys.executable, args=["-c", SERVER], read_only=["find", "index"], timeout=2
    )
    async with connected(config) as tools:
        assert tools.names == ["tracker__find", "tracker__index"]
        assert sum("Ids look like W-1." in each.description for each in tools.toolbox(["tracker"])) == 1
        assert (await tools("find")).text == "gone: wiki://gone\npage: wiki://page\nThe whole page."
        assert (await tools("index")).text == "Indexed."


def test_base64_becomes_one_file_wherever_it_is_and_other_long_words_stay():
    data = b"%PDF-1.7\n" + random.Random(0).randbytes(900)
    encoded, gene = base64.b64encode(data).decode(), "ACGT" * 300
    for content, structured in [
        ([types.ImageContent(data=encoded, mime_type="application/pdf")], {"content": [{"data": encoded}]}),
        ([types.TextContent(text=json.dumps({"body": encoded}))], None),
        ([types.TextContent(text=f"![](data:application/pdf;base64,{encoded})")], None),
    ]:
        result = types.CallToolResult(
            content=[*content, types.TextContent(text=gene)], structured_content=structured
        )
        output = output_of(result, "tool", str)
        assert [(file.name, file.data) for file in output.fetched] == [("tool.pdf", data)]
        assert encoded[:50] not in output.text and gene in output.text


def test_a_tool_that_runs_only_as_a_task_is_not_callable():
    def tool(support):
        return types.Tool(name="a", input_schema={}, execution=types.ToolExecution(task_support=support))

    assert [is_callable(tool(each)) for each in ("forbidden", "optional", "required")] == [True, True, False]
