"""What every step works with, whether a model or an outside agent takes it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

import structlog

from cordbot.agent.tools import tool
from cordbot.engine.directory import Directory
from cordbot.engine.engine import Command, Engine
from cordbot.errors import StoreError
from cordbot.store.database import until_saved
from cordbot.tree import create, steps, turn
from cordbot.tree.model import AgentNode, Job, Person, Run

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
        """Looks up the people that the calls name, which must happen before their transaction."""
        ids = dict.fromkeys(each for call in requested for each in create.ids_to_look_up(call.fields))
        called = {call.name for call in requested}
        return turn.TurnContext(
            people={each: await self._look_up(run, each) for each in ids},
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
