"""One step of a node that an outside agent works: its calls, up to the one that ends its turn.

Each call is saved as it is made, except the last. That one is tried, taken back, and saved by `finish`
together with the step's cost, which a program reports only as it exits.
"""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Concatenate, ParamSpec, TypeVar

from cordbot.agent import saving
from cordbot.agent.conversation import reply as outputs_and_news
from cordbot.agent.external_agents import call_history
from cordbot.agent.providers import Media, Text
from cordbot.agent.step_context import StepContext
from cordbot.agent.tools import tool
from cordbot.agent.tools.tree_definitions import tree_tools
from cordbot.engine.engine import Command
from cordbot.errors import Refused
from cordbot.store import files
from cordbot.tree import budget, lifecycle, outside_calls, steps, turn, wait_or_complete
from cordbot.tree.model import AgentNode, Call, Conversation, Job, Run
from cordbot.tree.tree import Tree

T = TypeVar("T")
P = ParamSpec("P")


@dataclass(frozen=True)
class Reply:
    text: str
    is_error: bool = False
    media: Sequence[Media] = ()


@dataclass(frozen=True)
class Opening:
    prompt: str
    # What happened since the last step. The prompt ends with it.
    update: Reply


TURN_OVER = Reply(
    "Your turn is over. Call no more tools, and reply with one word. "
    "If there is more to do, you will be started again and told what happened."
)
NO_AUTHORITY = Reply("Not done: your turn is over. Call no more tools, and reply with one word.", True)


class _EndsTurn(Refused):
    pass


def definitions(context: StepContext, run: Run) -> list[dict[str, Any]]:
    return [*tree_tools(), *(tool.definition for tool in _toolbox(context, run))]


class Step:
    def __init__(self, context: StepContext, job: Job, run: Run, worker: str) -> None:
        self._context, self._job, self._run, self._worker = context, job, run, worker
        self.turn_over = asyncio.Event()
        self._one_at_a_time = asyncio.Lock()
        self._last: tuple[turn.Requested, turn.TurnContext] | None = None
        self._created_before: list[dict[str, Any]] = []
        self._start: str | None = None
        self._closed = False

    def list_tools(self) -> list[dict[str, Any]]:
        return definitions(self._context, self._run)

    async def begin(self, max_dollars: float) -> Opening | None:
        """Claim the step. Returns None if the node has moved on or must wait for money."""
        return await self._context.save_if_current(self._job, self._begin, max_dollars)

    async def call(self, name: str, arguments: dict[str, Any]) -> Reply:
        async with self._one_at_a_time:
            if self.turn_over.is_set():
                return NO_AUTHORITY
            if earlier := self._repeats(name, arguments):
                return earlier
            call = turn.Requested.parse(secrets.token_hex(8), name, arguments)
            around = await self._turn_context([call])
            outcome = await self._save(self._try, call, around)
            if isinstance(outcome, Call):
                output = await tool.use(_toolbox(self._context, self._run), self._run, outcome)
                async with files.staged(self._context.engine.database, (*output.fetched, *output.shown)):
                    outcome = await self._save(_save_output, outcome, output)
            if outcome is TURN_OVER:
                self._last = call, around
            if outcome is TURN_OVER or outcome is None:
                self.turn_over.set()
            return outcome or NO_AUTHORITY

    async def finish(self, cost: float | None, text: str = "", fault: str = "") -> None:
        """Save the call that ended the turn. Without one, `fault` fails the node or `text` is its reply."""
        around = await self._turn_context([])

        def save(command: Command, node: AgentNode) -> None:
            tree = command.tree
            lifecycle.charge(tree, node, cost)
            tree.change(node, calls=())
            if steps.out_of_turns(tree, node):
                return
            if self._last:
                call, surroundings = self._last
                call_history.add(command, node, call_history.called(call, ended_turn=True))
                turn.apply(tree, node, "", [call], surroundings)
            elif fault:
                steps.give_up(tree, node, fault, resumable=True)
            else:
                call_history.add(command, node, call_history.replied(text))
                turn.apply(tree, node, text, [], around)

        await self._save(save)

    def close(self) -> None:
        self._closed = True

    def _begin(self, command: Command, node: AgentNode, max_dollars: float) -> Opening | None:
        tree = command.tree
        if steps.claim(tree, self._job) is None:
            return None
        if max_dollars and not budget.reserve(
            tree, node, max_dollars, self._context.engine.cap_room(command)
        ):
            return None
        tree.change(node, streamed=max_dollars)  # There is no stream to go by if it reports no cost.
        if node.conversation is None or not node.conversation.length:
            tree.change(node, conversation=Conversation(self._worker, prefix=""))
            call_history.add(command, node, call_history.told(call_history.task(command, node)))
        self._start = secrets.token_hex(8)
        assert node.conversation
        tree.change(node, conversation=replace(node.conversation, start=self._start, unfinished=False))
        self._created_before = call_history.created_in_unfinished_turn(command, node)
        update = _deliver(command, node)
        return Opening(call_history.prompt(command, node), update)

    def _repeats(self, name: str, arguments: dict[str, Any]) -> Reply | None:
        for earlier in self._created_before:
            if (earlier["name"], earlier["fields"]) == (name, arguments):
                self._created_before.remove(earlier)
                return Reply(f"You had already done this. {earlier['output']}")
        return None

    def _try(
        self, command: Command, node: AgentNode, call: turn.Requested, around: turn.TurnContext
    ) -> Reply | Call:
        tree, next_id, turns = command.tree, command.tree.next_id, node.turns
        if node.holds or turns >= tree.run.limits.turns:
            return TURN_OVER
        try:
            _apply_unless_it_ends_the_turn(tree, node, call, around)
        except _EndsTurn:
            return TURN_OVER
        tree.change(node, ticket=self._job.ticket)
        facts = {}
        if tree.next_id > next_id:
            # A model lays out a whole plan in one turn. The limit on nodes bounds these calls.
            tree.change(node, turns=turns)
            facts["created"] = {"name": call.name, "fields": call.input, "output": node.calls[0].output}
        call_history.add(command, node, call_history.called(call, **facts))
        return next(iter(outside_calls.start(tree, node)), None) or _deliver(command, node)

    async def _turn_context(self, calls: Sequence[turn.Requested]) -> turn.TurnContext:
        around = await self._context.turn_context(self._run, calls)
        offered = {tool.name for tool in _toolbox(self._context, self._run)}
        return replace(
            around, outside={name: around.outside[name] for name in offered & around.outside.keys()}
        )

    async def _save(
        self, save: Callable[Concatenate[Command, AgentNode, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T | None:
        def guarded(command: Command, node: AgentNode) -> T | None:
            # A job can be delivered twice with one ticket. Only its latest start may write.
            latest = node.conversation and node.conversation.start == self._start
            return save(command, node, *args, **kwargs) if latest and not self._closed else None

        return await self._context.save_if_current(self._job, guarded)


def _toolbox(context: StepContext, run: Run) -> list[tool.Tool]:
    return [tool for tool in context.toolbox(run) if tool.serves is None]


def _apply_unless_it_ends_the_turn(
    tree: Tree, node: AgentNode, call: turn.Requested, around: turn.TurnContext
) -> None:
    with tree.atomic():
        turn.apply(tree, node, "", [call], around)
        if node.status == "waiting":
            wait_or_complete.wake_if_due(tree, node)
        if node.status != "running":
            raise _EndsTurn


def _save_output(command: Command, node: AgentNode, call: Call, output: tool.Output) -> Reply:
    if output.needs:
        # The program cannot wait for a person. The call ends its turn, and is made again once that is saved.
        command.tree.change(node, calls=())
        return TURN_OVER
    saving.save_output(command, node, call.id, output)
    return _deliver(command, node)


def _deliver(command: Command, node: AgentNode) -> Reply:
    """The outputs and news that the agent has not had, now in its record."""
    results, news = outputs_and_news(command, node, must_speak=False)
    parts = [*(part for result in results for part in result.content), *news]
    text = "\n".join(part.text for part in parts if isinstance(part, Text) and part.text)
    command.tree.change(node, calls=())
    if text:
        call_history.add(command, node, call_history.told(text))
    media = [part for part in parts if isinstance(part, Media)]
    return Reply(text, any(result.is_error for result in results), media)
