"""`find_people`: teammates and groups, from the chat platform's directory."""

from typing import Any

from cordbot.agent.tools.tool import Output, Tool, ToolContext
from cordbot.tree.model import Run

DESCRIPTION = "Find ids that you lack, of people and groups, by name or job title."
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
NOBODY = "Nobody matches. Try a shorter word, or ask the requester who is meant."


def tool(kit: ToolContext) -> Tool:
    async def find(run: Run, arguments: dict[str, Any]) -> Output:
        found = await kit.directory.search(run, arguments["query"])
        return Output("\n".join(found) or NOBODY)

    return Tool("find_people", DESCRIPTION, SCHEMA, find)
