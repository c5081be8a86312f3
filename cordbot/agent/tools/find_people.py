"""`find_people`: teammates and groups, from the chat platform's directory."""

from typing import Any

from cordbot.agent.tools.tool import Output, Tool, ToolContext
from cordbot.tree.model import Run

DESCRIPTION = (
    "Find teammates and user groups by name, handle or job title, to get their ids for ask or assignee. "
    "Not needed for people whose ids are in your first message."
)
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
NOBODY = "Nobody matches. Try a shorter word, or ask the requester who is meant."


def tool(kit: ToolContext) -> Tool:
    async def find(run: Run, arguments: dict[str, Any]) -> Output:
        found = await kit.directory.search(run, arguments["query"])
        return Output("\n".join(found) or NOBODY)

    return Tool("find_people", DESCRIPTION, SCHEMA, find)
