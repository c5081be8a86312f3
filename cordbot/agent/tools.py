"""Tools that reach outside the tree. They run after their response is saved, as a step of their own."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from cordbot.engine.people import Directory
from cordbot.store.files import File
from cordbot.tree.model import Person, Refused, Run
from cordbot.tree.results import misfit


@dataclass(frozen=True)
class Output:
    text: str
    is_error: bool = False
    # New files, to be kept with the run.
    produced: tuple[File, ...] = ()
    # Names of the run's images and PDFs that the model is to see.
    shown: tuple[str, ...] = ()


@dataclass(frozen=True)
class Tool:
    """`run` gets input that fits `input_schema`. If it raises `Refused`, the agent is told why."""

    name: str
    description: str
    input_schema: dict[str, Any]
    run: Callable[[Run, dict[str, Any]], Awaitable[Output]]
    # Who must approve each call. Empty only for a tool that changes nothing.
    approvers: tuple[Person, ...] = ()

    @property
    def definition(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "input_schema": self.input_schema}


# The tools that a run's agents have. It is called inside transactions, so it does no I/O.
Toolbox = Callable[[Run], Sequence[Tool]]


async def use(tool: Tool, run: Run, arguments: dict[str, Any]) -> Output:
    if problem := misfit(tool.input_schema, arguments):
        return Output(f"Bad fields {problem}. Fix them and call again.", is_error=True)
    try:
        return await tool.run(run, arguments)
    except Refused as refusal:
        return Output(str(refusal), is_error=True)


def find_people(directory: Directory) -> Tool:
    async def search(run: Run, arguments: dict[str, Any]) -> Output:
        found = await directory.search(run, arguments["query"])
        return Output(
            "\n".join(found) or "Nobody matches. Try a shorter word, or ask the requester who is meant."
        )

    return Tool(
        "find_people",
        "Find teammates and user groups by name, handle or job title, to get their ids for ask or assignee. "
        "Not needed for people whose ids are in your first message.",
        {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
        search,
    )
