"""What every step works with, whether a model or an outside agent takes it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

import structlog
from pydantic import TypeAdapter

from cordbot.agent.tools import tool
from cordbot.agent.tools.documents.content import Selection
from cordbot.agent.tools.documents.isolated_conversion import content_of
from cordbot.engine.directory import Directory
from cordbot.engine.engine import Command, Engine
from cordbot.errors import Refused, StoreError
from cordbot.records import check_listed
from cordbot.store import files
from cordbot.store.database import until_saved
from cordbot.tree import create, steps, turn
from cordbot.tree.model import AgentNode, Job, Person, Run
from cordbot.tree.pings import MAX_UNNAMED
from cordbot.tree.sheet_rows import Grid

T = TypeVar("T")
P = ParamSpec("P")
log = structlog.get_logger()


@dataclass(frozen=True)
class StepContext:
    engine: Engine
    directory: Directory
    toolbox: tool.Toolbox
    step_seconds: float

    async def turn_context(self, run: Run, requested: Sequence[turn.Requested]) -> turn.TurnContext:
        """Looks up the people and sheets that the calls name, which must happen before their transaction."""
        ids = dict.fromkeys(each for call in requested for each in create.ids_to_look_up(call.fields))
        sheets = {name for call in requested for name in create.sheets_to_read(call.fields)}
        called = {call.name for call in requested}
        people = {each: await self._look_up(run, each) for each in ids}
        return turn.TurnContext(
            people=await self._in_mentioned_groups(run, people) | people,
            sheets={name: await self._read_sheet(run, name) for name in sheets},
            outside={
                tool.name: turn.OutsideTool(await self._approvers(run, tool), tool.input_schema)
                for tool in self.toolbox(run)
                if tool.name in called
            },
        )

    async def save_if_current(
        self,
        job: Job,
        save: Callable[Concatenate[Command, AgentNode, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T | None:
        """Run `save` in a transaction, unless the node has since been stopped, redone or advanced."""

        def guarded(command: Command) -> T | None:
            node = steps.current_node(command.tree, job)
            return save(command, node, *args, **kwargs) if node else None

        return await self.command(job, guarded)

    async def _look_up(self, run: Run, reference: str) -> tuple[Person, ...] | create.CannotBeAsked:
        """Keep the error, which must refuse only the calls that name this id."""
        try:
            return await self.directory.resolve(run, reference)
        except create.CannotBeAsked as error:
            return error

    async def _in_mentioned_groups(self, run: Run, people: create.People) -> dict[str, tuple[Person, ...]]:
        """Finds who of those asked is in a group that the requester named, and so needs no check."""
        asked = {each.id for found in people.values() if isinstance(found, tuple) for each in found}
        unnamed = asked.union(run.asked_unnamed).difference(run.named, (each.id for each in run.mentioned))
        if not (asked and run.place) or len(unnamed) <= MAX_UNNAMED:
            return {}
        groups = {each.id: await self._look_up(run, each.id) for each in run.mentioned}
        return {
            group: tuple(each for each in found if each.id in unnamed)
            for group, found in groups.items()
            if isinstance(found, tuple)
        }

    async def _read_sheet(self, run: Run, name: str) -> list[Grid] | Refused:
        try:
            check_listed(name, (await self.engine.view(run.id)).run.files)
            file = await self.engine.database.read(partial(files.load, run_id=run.id, name=name))
            assert file
            cells = await content_of(file, Selection(cells=True))
        except Refused as refusal:
            return refusal
        return TypeAdapter(list[Grid]).validate_json(cells.text)

    async def _approvers(self, run: Run, tool: tool.Tool) -> tuple[Person, ...]:
        """Look up a tool's approvers. An unknown one is kept, since a tool with none would run freely."""
        found: list[Person] = []
        for reference in tool.approvers:
            people = await self._look_up(run, reference)
            found += [Person(reference, reference)] if isinstance(people, create.CannotBeAsked) else people
        return tuple(dict.fromkeys(found))

    async def command(self, job: Job, work: Callable[[Command], T]) -> T:
        """Run a command, retrying through a full disk or an outage so that a paid response is kept."""
        try:
            return await self.engine.command(job.run, work)
        except StoreError as error:
            log.error("cannot save; will keep trying", run=job.run, node=job.node, error=str(error))
        return await until_saved(partial(self.engine.command, job.run, work))


# A delegate works one step of a node with the outside agent of the given name.
Delegate = Callable[[StepContext, Job, str], Awaitable[None]]
