"""`send_to_code`: a run's file, into the agent's container at Anthropic."""

from typing import Any

from cordbot.agent.providers import ModelError
from cordbot.agent.providers.tiers import CLAUDE
from cordbot.agent.tools.tool import Output, Tool, ToolContext
from cordbot.errors import Refused
from cordbot.tree.model import Reading, Run

DESCRIPTION = (
    "Put one of the run's files into your code execution container. Do sums and charts with code, "
    "not in your head. Files that code leaves in $OUTPUT_DIR are kept and posted to the thread."
)
SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}


def tool(kit: ToolContext) -> Tool:
    async def send(run: Run, arguments: dict[str, Any]) -> Output:
        if (claude := kit.tiers.providers.get(CLAUDE)) is None:
            raise Refused("Only Claude runs code, and no tier is set to it.")
        file = await kit.file(run, arguments["name"])
        try:
            upload = await claude.upload(file.name, file.data)
        except ModelError as error:
            raise Refused(str(error)) from None
        return Output(
            f"{file.name} is in your container.", uploads=(upload,), reading=Reading(arguments["name"])
        )

    return Tool("send_to_code", DESCRIPTION, SCHEMA, send, serves="code_execution")
