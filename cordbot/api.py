"""The Python API: open `Cord`, give it tools, start a goal, answer its questions and get its result."""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, aclosing
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, cast, overload

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypeForm

from cordbot.agent.tools.functions import function_tool
from cordbot.agent.tools.tool import Tool
from cordbot.clock import Clock
from cordbot.errors import AnswerNeeded, InvalidResult, InvalidTool, RunRejected, RunStopped, list_faults
from cordbot.ops import logs
from cordbot.ops.wiring import open_core
from cordbot.services import typed_answers
from cordbot.services.local import (
    LocalRuns,
    LocalWorkspace,
    check_encoding,
    only_people_can_move,
    open_local_runs,
)
from cordbot.services.operator_reads import Archive
from cordbot.services.runs import NodeRef
from cordbot.settings import Config, Settings, load_config, load_settings
from cordbot.tree.forms import as_value
from cordbot.tree.model import Answer, AnyQuestion, Event, FormField, Person
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import printable
from cordbot.tree.tree import Tree, given_to

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., object])
FilePath = str | os.PathLike[str]
# This tells one question to one person from every other in its run.
_Asking = tuple[int, int, str, str]
# On SQLite, no signal tells of another process's `cordbot delete`.
POLL_SECONDS = 1


class Cord:
    """Works runs inside this process, from `async with` until the block ends. Their state outlives it.

    Args:
        tools: Typed functions that only read. Add one that changes things with `tool(approvers=...)`.
        settings: By default, they come from the environment and `.env`.
        config: By default, it comes from `cord.toml`.
    """

    def __init__(
        self,
        *,
        tools: Iterable[Callable[..., object]] = (),
        settings: Settings | None = None,
        config: Config | None = None,
    ) -> None:
        self._settings, self._config = settings, config
        self._tools: dict[str, Tool] = {}
        self._stack = AsyncExitStack()
        self._opened: LocalRuns | None = None
        for function in tools:
            self.tool(function)

    @overload
    def tool(self, function: F, /, *, approvers: Iterable[str] | None = None) -> F: ...
    @overload
    def tool(self, /, *, approvers: Iterable[str]) -> Callable[[F], F]: ...
    def tool(
        self, function: F | None = None, /, *, approvers: Iterable[str] | None = None
    ) -> F | Callable[[F], F]:
        """Gives every agent a typed function, sync or async, and returns it unchanged. Use it as a decorator.

        With `approvers`, each call waits until one of them approves its exact arguments.
        """
        names = () if approvers is None else _each(approvers)
        if approvers is not None and not (names and all(name.strip() for name in names)):
            raise InvalidTool("`approvers` needs at least one name, or the tool would run without approval.")

        def add(function: F) -> F:
            if self._opened:
                raise InvalidTool("Add tools before `async with`: an agent keeps those that it began with.")
            tool = function_tool(function, names)
            if tool.name in self._tools:
                raise InvalidTool(f"There is already a tool named {tool.name}. Rename one of them.")
            self._tools[tool.name] = tool
            return function

        return add if function is None else add(function)

    async def __aenter__(self) -> Self:
        if self._opened:
            raise RuntimeError("This Cord is already open.")
        logs.use_standard_logging()
        settings = self._settings or load_settings()
        config = self._config or load_config(settings)
        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            core = await enter(open_core(settings, config, Clock()))
            local = await enter(open_local_runs(core.engine, config))
            await enter(
                core.working(
                    local.owner, LocalWorkspace(), tools=[*self._tools.values()], memory=local.services.recall
                )
            )
            self._opened, self._stack = local, stack.pop_all()
        return self

    async def __aexit__(self, *error: Any) -> None:
        self._opened = None
        await self._stack.__aexit__(*error)

    @overload
    async def start(
        self,
        goal: str | None = None,
        *,
        key: str | None = None,
        files: Iterable[FilePath] = (),
        budget: float | None = None,
    ) -> "RunHandle[str]": ...
    @overload
    async def start(
        self,
        goal: str | None = None,
        *,
        result_type: TypeForm[T],
        key: str | None = None,
        files: Iterable[FilePath] = (),
        budget: float | None = None,
    ) -> "RunHandle[T]": ...
    async def start(
        self,
        goal: str | None = None,
        *,
        result_type: Any = str,
        key: str | None = None,
        files: Iterable[FilePath] = (),
        budget: float | None = None,
    ) -> "RunHandle[Any]":
        """Starts a run, and returns as soon as it is stored.

        Args:
            goal: What you want done. Without it, the goal is to carry out the plan in `files`.
            result_type: A pydantic model, or any other type that pydantic can read from JSON.
            key: Your own name for the run. Starting it again, even after a restart, resumes that run.
            files: A plan or other material.
            budget: The dollars that it may spend before it asks for more.
        """
        adapter = TypeAdapter[Any](result_type)
        schema = None if result_type is str else adapter.json_schema()
        run_id = await self._runs.start(goal, [*map(Path, _each(files))], budget, schema, key)
        return RunHandle(run_id, self, adapter)

    @overload
    async def resume(self, run_id: str) -> "RunHandle[Any]": ...
    @overload
    async def resume(self, run_id: str, *, result_type: TypeForm[T]) -> "RunHandle[T]": ...
    async def resume(self, run_id: str, *, result_type: Any = Any) -> "RunHandle[Any]":
        """Goes on with a run from where it was left. Raises `RunBusy` while another process works it."""
        adapter = TypeAdapter[Any](result_type)
        await self._runs.take_over(run_id)
        return RunHandle(run_id, self, adapter)

    @property
    def _runs(self) -> LocalRuns:
        if self._opened is None:
            raise RuntimeError("This Cord is not open. Use it, and its runs, inside `async with`.")
        return self._opened


@dataclass(frozen=True)
class RunHandle(Generic[T]):
    """A run whose result is a `T`. It is worked in the background, whether or not anything awaits it."""

    id: str
    _cord: Cord = field(repr=False)
    _adapter: TypeAdapter[T] = field(repr=False, compare=False)

    async def questions(self) -> AsyncIterator["OpenQuestion"]:
        """Yields each question when it opens, once for each person who is asked, until the run ends."""
        seen: set[_Asking] = set()
        async with aclosing(self._states()) as states:
            async for tree in states:
                while new := next(
                    (each for each in typed_answers.owed(tree) if _asking(*each) not in seen), None
                ):
                    seen.add(_asking(*new))
                    yield OpenQuestion._of(self._cord, tree, *new)
                    tree = await self.tree()  # One answer can close other questions.

    async def open_questions(self, limit: int | None = None) -> list["OpenQuestion"]:
        """Returns the questions that are waiting now, oldest first."""
        tree = await self.tree()
        return [OpenQuestion._of(self._cord, tree, *each) for each in typed_answers.owed(tree)[:limit]]

    async def result(self, *, wait_for_answers: bool = False) -> T:
        """Waits for the run to end, and returns its result.

        Raises:
            AnswerNeeded: Nothing can go on until a question is answered. If another task gives the answers,
                pass `wait_for_answers=True`.
            RunRejected: Somebody refused an approval that the result needed.
            RunStopped: The run was stopped.
            InvalidResult: The result is not a `T`.
        """
        async with aclosing(self._states()) as states:
            async for tree in states:
                if not (wait_for_answers or tree.finished) and only_people_can_move(tree):
                    asked = "\n".join(dict.fromkeys(node.goal for node, _ in typed_answers.owed(tree)))
                    raise AnswerNeeded(f"Run {self.id} waits for an answer. Use `run.questions()`.\n{asked}")
        root = tree.root
        if root.status != "complete":
            ending = RunRejected if root.state == "rejected" else RunStopped
            raise ending(f"Run {self.id} was {root.state}. {root.reason}".strip(), root.result)
        try:
            return self._adapter.validate_json(json.dumps(root.result))
        except ValidationError as error:
            message = f"The result of run {self.id} is not of the type asked for. {list_faults(error)}."
            raise InvalidResult(message, root.result) from error

    async def stop(self) -> None:
        """Ends the run for good. To leave it for later, just close `Cord`."""
        await self._cord._runs.stop(self.id)

    async def file(self, name: str) -> bytes:
        """Returns a file that the run was given or has made."""
        return (await Archive(self._cord._runs.engine.database).file(self.id, name)).data

    async def tree(self) -> Tree:
        """Returns the run's present state, for reading only. Its fields may change between releases."""
        return await self._cord._runs.view(self.id)

    async def events(self) -> list[Event]:
        """Returns what has happened so far, oldest first. Their fields may change between releases."""
        return await Archive(self._cord._runs.engine.database).events(self.id)

    def on_change(self, callback: Callable[[], object]) -> AbstractContextManager[None]:
        """Calls `callback` after each change to the run, until the `with` block ends."""
        return self._cord._runs.on_change(self.id, callback)

    async def _states(self) -> AsyncGenerator[Tree, None]:
        """Yields the tree now and after every change. The last one has finished."""
        changed, clock = asyncio.Event(), self._cord._runs.engine.clock
        with self.on_change(changed.set):
            while not (tree := await self.tree()).finished:
                yield tree
                await clock.wait(changed, clock.now() + POLL_SECONDS)
        yield tree


@dataclass(frozen=True)
class OpenQuestion:
    """A question that waits for one person. The program answers in that person's name."""

    run_id: str
    node_id: int
    # It is "choice", "approval", "text", "form" or "task".
    kind: str
    text: str
    # The name of the person who is asked.
    assignee: str
    options: tuple[str, ...] = field(compare=False)
    # What the asker added to explain it. For a tool call, that is its arguments as JSON.
    details: str = field(compare=False, repr=False)
    # The results of earlier work that the question is about.
    material: tuple[str, ...] = field(compare=False, repr=False)
    # These two are set when the question is whether a call of a tool may run.
    tool: str | None = field(compare=False)
    arguments: dict[str, Any] | None = field(compare=False)
    # A form has fields. If it is about a spreadsheet, these are the rows that this person has yet to confirm.
    fields: tuple[FormField, ...] = field(compare=False, repr=False)
    rows: tuple[typed_answers.OpenRow, ...] = field(compare=False, repr=False)
    _epoch: int = field(repr=False)
    _person: Person = field(repr=False)
    _cord: Cord = field(compare=False, repr=False)

    @classmethod
    def _of(cls, cord: Cord, tree: Tree, node: AnyQuestion, person: Person) -> Self:
        decision = node.decision
        calls = tree.agent(decision.subject).calls if decision else ()
        call = next((each for each in calls if decision and each.id == decision.call_id), None)
        return cls(
            run_id=tree.run.id,
            node_id=node.id,
            kind=node.question.kind,
            text=node.goal,
            assignee=person.name,
            options=typed_answers.choices(node),
            details=node.prompt,
            material=tuple(as_text(source.result) for source in given_to(tree, node)),
            tool=call.name if call else None,
            arguments=deepcopy(call.input) if call else None,
            fields=node.question.fields,
            rows=typed_answers.open_rows(tree, node, person),
            _epoch=node.epoch,
            _person=person,
            _cord=cord,
        )

    def __str__(self) -> str:
        """Returns all that a person must see before answering, which is safe to print at a terminal."""
        options = (f"  {number}. {option}" for number, option in enumerate(self.options, start=1))
        return printable("\n".join(filter(None, (*self.material, self.text, self.details, *options))))

    async def is_open(self) -> bool:
        """Says whether it still waits for this person."""
        owed = typed_answers.owed(await self._cord._runs.view(self.run_id))
        return any(_asking(*each) == (self.node_id, self._epoch, self.text, self._person.id) for each in owed)

    async def answer(self, text: str) -> None:
        """Answers as `cordbot run` does: with an option, its number, or words of your own.

        Raises `InvalidAnswer` if the question does not take that answer, and `Refused` if it has closed.
        """
        check_encoding(text)
        await self._give(lambda node: typed_answers.parse(node, text, self._person))

    async def fill(self, values: Mapping[str, object]) -> None:
        """Answers a form, by its fields' labels. A field that is left out keeps its prefilled value."""
        check_encoding("".join(map(as_value, values.values())))
        await self._give(lambda node: typed_answers.filled(node, values, self._person))

    async def confirm(self, rows: Mapping[str, Mapping[str, object]]) -> None:
        """Confirms some rows, by name, each with its changes. `{}` accepts a row as it is prefilled."""
        check_encoding("".join(as_value(value) for row in rows.values() for value in row.values()))
        tree = await self._cord._runs.view(self.run_id)
        await self._give(lambda node: typed_answers.confirming(tree, node, rows, self._person))

    async def approve(self) -> None:
        await self._give(lambda _: Answer(self._person, "approve"))

    async def reject(self, reason: str = "") -> None:
        check_encoding(reason)
        await self._give(lambda _: Answer(self._person, "reject", text=reason))

    async def _give(self, answer_to: Callable[[AnyQuestion], Answer]) -> None:
        await self._cord._runs.answer(
            self._person, NodeRef(self.run_id, self.node_id, self._epoch), answer_to
        )


def _asking(node: AnyQuestion, person: Person) -> _Asking:
    return node.id, node.epoch, node.goal, person.id


def _each(given: Iterable[T]) -> tuple[T, ...]:
    """Takes a lone string as one item, and not as its letters."""
    return cast(tuple[T, ...], (given,) if isinstance(given, str) else tuple(given))
