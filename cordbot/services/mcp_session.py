"""Lets an MCP client work the root of a run. The client stays connected, so its waits block for a while."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cordbot.agent.external_agents import call_history
from cordbot.agent.external_agents.delegate import CLIENT, step_of
from cordbot.agent.external_agents.step import NO_AUTHORITY, Reply, Step
from cordbot.agent.prompts import SYSTEM, quoted
from cordbot.agent.providers.tiers import COMMAND
from cordbot.agent.step_context import Delegate, StepContext
from cordbot.engine.engine import Command
from cordbot.errors import Refused
from cordbot.services.local import LocalRuns
from cordbot.services.runs import NodeRef
from cordbot.tree import answering, outages, turn, wait_or_complete
from cordbot.tree.model import Answer, AnyQuestion, Conversation, Job
from cordbot.tree.result_validation import as_text
from cordbot.tree.tool_fields import ReadTree
from cordbot.tree.tools import TOOLS
from cordbot.tree.tree import Tree

WORKER = f"{COMMAND}:{CLIENT}"
_WAIT_AGAIN = "Call wait_for again, with the same fields, to go on waiting."
CanAsk = Callable[[Tree], object]


def _take_root(tree: Tree) -> None:
    """Hand the root to the client, with whatever it has done so far."""
    root = tree.root
    if not root.is_open or (root.conversation and root.conversation.model == WORKER):
        return
    tree.change(root, conversation=replace(root.conversation or Conversation(WORKER, ""), model=WORKER))


class McpSession:
    def __init__(self, local: LocalRuns, run_id: str, others: Delegate, wait_seconds: float) -> None:
        self._local, self._engine, self.run_id = local, local.engine, run_id
        self._others, self._wait_seconds = others, wait_seconds
        self._offered: Step | None = None
        self._step: Step | None = None
        self._waiting_for: dict[str, Any] | None = None
        self._unmade: tuple[str, dict[str, Any]] | None = None
        self._unsent = Reply("")
        self._changed = asyncio.Event()

    async def delegate(self, context: StepContext, job: Job, name: str) -> None:
        """The root's job ends at once and leaves its ticket, so a client that dawdles holds no slot."""
        if name == CLIENT:
            self._offered = await step_of(context, job, name)
            self._changed.set()
        else:
            await self._others(context, job, name)

    async def take(self) -> None:
        def take(tree: Tree) -> None:
            _take_root(tree)
            # `cordbot run` puts a run on hold when it reaches the client's root.
            outages.model_answered(tree, tree.root)

        await self._engine.change(self.run_id, take)

    async def view(self) -> Tree:
        return await self._local.view(self.run_id)

    async def answer(self, ref: NodeRef, given: Callable[[Tree, AnyQuestion], Answer]) -> None:
        """Takes what the client's user put into a form."""

        def answer(tree: Tree) -> None:
            answering.answer(tree, ref.node, ref.epoch, given(tree, tree.asked(ref.node)))
            _take_root(tree)  # Retry starts a failed root afresh, which would give it to a model.

        await self._engine.change(self.run_id, answer)

    async def task(self) -> Reply:
        def read(command: Command) -> str:
            return call_history.prompt(command, command.tree.root)

        return Reply(f"{SYSTEM}\n{await self._engine.command(self.run_id, read)}")

    async def call(self, name: str, arguments: dict[str, Any], can_ask: CanAsk) -> Reply | None:
        """Returns None when `can_ask` has something to put to the user. Ask it, and then call `go_on`."""
        fields = turn.Requested.parse("", name, arguments).fields
        if isinstance(fields, ReadTree):
            return await self._read(name, fields)
        self._unmade = name, arguments
        if self._step is None and not self._is_same_wait(name, arguments):
            await self._engine.change(self.run_id, _interrupt_wait)
        return await self.go_on(can_ask)

    async def go_on(self, can_ask: CanAsk) -> Reply | None:
        while True:
            if self._step is None:
                repeats = self._unmade is not None and self._is_same_wait(*self._unmade)
                standing = await self._wait(can_ask)
                if self._step is None:
                    return standing and self._tell(standing)
                if self._unsent.text and (repeats or (self._unmade and self._unmade[0] == "complete")):
                    return self._tell(Reply(""))
            if self._unmade is None:
                return self._tell(Reply(""))
            step, (name, arguments) = self._step, self._unmade
            reply = await step.call(name, arguments)
            if reply is not NO_AUTHORITY:
                self._unmade = None
            if not step.turn_over.is_set():
                return self._tell(reply)
            await step.finish(cost=0)
            self._step, self._waiting_for = None, arguments if name == "wait_for" else None

    def break_off(self) -> Reply:
        """Ends a call that `go_on` has more forms for. They are shown at the next one."""
        return self._tell(Reply(f"Your user has more forms to fill in. {_WAIT_AGAIN}"))

    def _is_same_wait(self, name: str, arguments: dict[str, Any]) -> bool:
        return name == "wait_for" and self._waiting_for in (None, arguments)

    def _tell(self, reply: Reply) -> Reply:
        """Returns the reply, after any update that the client has not had."""
        if self._unmade and self._unmade[0] != "wait_for":
            reply = Reply(f"Your {self._unmade[0]} call was not made. {reply.text}", is_error=True)
        told, self._unsent, self._unmade = _joined(self._unsent, reply), Reply(""), None
        return told

    async def _wait(self, can_ask: CanAsk) -> Reply | None:
        """Waits until the root has its turn again. If that does not come in time, says how things stand."""
        clock = self._engine.clock
        until = clock.now() + self._wait_seconds
        with self._local.on_change(self.run_id, self._changed.set):
            while not (tree := await self.view()).finished:
                if step := self._offered:
                    opening = await step.begin(0)
                    if self._offered is step:
                        self._offered = None
                    if opening:
                        self._step, self._waiting_for = step, None
                        self._unsent = _joined(self._unsent, opening.update)
                        return None
                elif _is_about_to_start(tree):
                    await clock.wait(self._changed)
                elif can_ask(tree):
                    return None
                elif clock.now() >= until:
                    return Reply(_still_waiting(tree))
                else:
                    await clock.wait(self._changed, until)
        return Reply(f"The run is over: {tree.root.status}. {tree.root.reason}\n{as_text(tree.root.result)}")

    async def _read(self, name: str, fields: ReadTree) -> Reply:
        tree, read = await self.view(), TOOLS[name].rule
        assert read
        try:
            return Reply(quoted(read(tree, tree.root, fields)))
        except Refused as refusal:
            return Reply(str(refusal), is_error=True)


def _joined(first: Reply, second: Reply) -> Reply:
    is_error = second.is_error if second.text else first.is_error
    return Reply(f"{first.text}\n{second.text}".strip(), is_error, [*first.media, *second.media])


def _interrupt_wait(tree: Tree) -> None:
    root = tree.root
    if root.status == "waiting" and all(call.status == "done" for call in root.calls):
        wait_or_complete.wake(tree, root)


def _is_about_to_start(tree: Tree) -> bool:
    return tree.root.ticket is not None and all(call.status == "done" for call in tree.root.calls)


def _still_waiting(tree: Tree) -> str:
    questions = [f"- {quoted(node.goal)}" for node in tree.each(tree.alive) if node.awaits_people]
    lines = [f"Still waiting. {_WAIT_AGAIN}"]
    if questions:
        lines += [
            "Only people can answer these:",
            *questions,
            f"If your user is shown no form, ask them to close this server, answer in `cordbot run --resume "
            f"{tree.run.id}`, and then start `cordbot mcp --resume {tree.run.id}`.",
        ]
    return "\n".join(lines)
