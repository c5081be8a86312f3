"""Tools that reach outside the tree. They run after their response is saved, as a step of their own."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

import structlog

from cordbot.agent.providers.tiers import Tiers
from cordbot.agent.tools.documents.content import Selection
from cordbot.agent.tools.documents.isolated_conversion import content_of
from cordbot.engine.directory import Directory
from cordbot.engine.engine import Engine
from cordbot.errors import Refused
from cordbot.records import File, check_listed
from cordbot.store import files
from cordbot.tree.accounts import AccountNeeded
from cordbot.tree.model import Call, Reading, Run
from cordbot.tree.result_validation import check_fields
from cordbot.tree.text import PAGE

# This ends the description of every tool that has approvers.
NEEDS_APPROVAL = "Each call waits until a person approves its exact arguments."
log = structlog.get_logger()


@dataclass(frozen=True)
class Output:
    text: str
    is_error: bool = False
    # Files that agents can open. People get one only if an agent hands it over with its result.
    fetched: tuple[File, ...] = ()
    # Images and PDFs for the model to see, already checked, and the most tokens they can take.
    shown: tuple[File, ...] = ()
    shown_tokens: int = 0
    # The provider's ids of files to place in the agent's code container.
    uploads: tuple[str, ...] = ()
    # The part of a long file that this gives.
    reading: Reading | None = None
    # With this, the call was not sent. It waits for a person, and is then made again.
    needs: AccountNeeded | None = None
    # Whether the agent now has tools that its conversation did not begin with.
    changes_tools: bool = False

    @classmethod
    def paged(cls, name: str, text: str, is_error: bool = False, files: Sequence[File] = ()) -> "Output":
        """Gives the agent one page of what the tool `name` returned, and all of a longer text as a file."""
        # Line ends become what `read_file` gives, so that its offsets agree.
        text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")
        if len(text) > PAGE:
            files = [File(f"{name}.txt", "text/plain", text.encode(errors="replace")), *files]
            more = f"{len(text) - PAGE} more characters"
            text = f"{text[:PAGE]}\n[{more}: use read_file on the first file below, with offset={PAGE}]"
        nothing = "Open what it returned with read_file." if files else "It returned nothing."
        return cls(text if text.strip() else nothing, is_error, tuple(files))


@dataclass(frozen=True)
class Tool:
    """`run` gets input that fits `input_schema`. If it raises `Refused`, the agent is told why."""

    name: str
    description: str
    input_schema: dict[str, Any]
    run: Callable[[Run, dict[str, Any]], Awaitable[Output]]
    # The ids of the users and groups who may approve a call. Empty only for a tool that changes nothing.
    approvers: tuple[str, ...] = ()
    # The hosted tool without which this one is not offered.
    serves: str | None = None
    # If not, only conversations that already have it can call it.
    is_offered: bool = True

    @property
    def definition(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "input_schema": self.input_schema}


# The tools that a run's agents have. It is called inside transactions, so it does no I/O.
Toolbox = Callable[[Run], Sequence[Tool]]
# This gives a run the definitions of the tools that Anthropic runs, also without I/O.
HostedTools = Callable[[Run], Sequence[dict[str, Any]]]


async def use(tools: Sequence[Tool], run: Run, call: Call) -> Output:
    tool, arguments = next((tool for tool in tools if tool.name == call.name), None), call.input or {}
    if tool is None:
        return Output(f"{call.name} is no longer available.", is_error=True)
    if tool.approvers and not call.approvers:
        return Output(f"{call.name} now needs approval. Call it again.", is_error=True)
    try:
        check_fields(tool.input_schema, arguments)
        return await tool.run(run, arguments)
    except Refused as refusal:
        return Output(str(refusal), is_error=True)
    except Exception:
        log.exception("tool failed", run=run.id, tool=call.name)
        return Output(f"{call.name} failed with an internal error.", is_error=True)


@dataclass(frozen=True)
class ToolContext:
    engine: Engine
    directory: Directory
    tiers: Tiers

    async def file(self, run: Run, name: str) -> File:
        """Load one of the run's files, or raise `Refused`. "a.eml/b.csv" names an attachment."""
        holder, _, attachment = name.rpartition("/")
        if holder and attachment and name.partition("/")[0] in run.files:
            part = await content_of(await self.file(run, holder), Selection(attachment=attachment[:300]))
            return File.typed_by_name(attachment, part.media)
        check_listed(name, run.files)
        file = await self.engine.database.read(lambda connection: files.load(connection, run.id, name))
        assert file
        return file
