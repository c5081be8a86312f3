"""Scripts for the fake model: what each of Cord's agents says, turn by turn."""

import asyncio
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

from cordbot.sandbox.model import Call, Fault, ModelRequest, Reply

# A reply, text, a fault, a call, a tuple of calls, or a function of the request that gives one of those.
Turn = Any

_TASK = re.compile(r'<task node="(#\d+)">\n<goal>(.*?)</goal>', re.S)


def node_of(request: ModelRequest) -> str:
    """The id of the node that made the request, or "" for a briefing or a summary."""
    return task[1] if (task := _TASK.search(request.first_text)) else ""


def goal_of(request: ModelRequest) -> str:
    return task[2] if (task := _TASK.search(request.first_text)) else ""


def result_of(request: ModelRequest) -> str:
    return f"Result of {goal_of(request)}."


class Script:
    """Maps how a node's goal begins to its turns: a list, or just the first. Other turns get `default`."""

    def __init__(self, by_goal: Mapping[str, Turn] | None = None, default: Turn = result_of) -> None:
        self.by_goal, self.default = dict(by_goal or {}), default

    async def __call__(self, request: ModelRequest) -> Reply | Fault | str:
        goal = goal_of(request)
        start = max((start for start in self.by_goal if goal.startswith(start)), key=len, default=None)
        turns = [] if start is None else self.by_goal[start]
        turns = turns if isinstance(turns, list) else [turns]
        turn = turns[request.turn] if request.turn < len(turns) else self.default
        while callable(turn):
            turn = turn(request)
            turn = await turn if inspect.isawaitable(turn) else turn
        calls = (turn,) if isinstance(turn, Call) else turn
        outcome: Reply | Fault | str = Reply(calls=calls) if isinstance(calls, tuple) else turn
        return outcome


class Latch:
    """A turn that keeps its call in flight until `release`."""

    def __init__(self, then: Turn = result_of) -> None:
        self.then, self.entered, self._released = then, asyncio.Event(), asyncio.Event()

    async def __call__(self, _: ModelRequest) -> Turn:
        self.entered.set()
        await self._released.wait()
        return self.then

    def release(self) -> None:
        self._released.set()


def in_turn(*turns: Turn) -> Callable[[ModelRequest], Turn]:
    """A different outcome each time the same turn is tried. The last one repeats."""
    remaining = list(turns)
    return lambda _: remaining.pop(0) if len(remaining) > 1 else remaining[0]


def call(tool: str, /, **fields: Any) -> Call:
    return Call(tool, fields)


def spawn(goal: str, **fields: Any) -> Call:
    return Call("spawn", {"goal": goal, "prompt": "Be brief."} | fields)


def fork(goal: str, **fields: Any) -> Call:
    return Call("fork", spawn(goal, **fields).input)


def ask(question: str, *options: str, **fields: Any) -> Call:
    kind = {"kind": "choice", "options": list(options)} if options else {"kind": "text"}
    return Call("ask", {"question": question} | kind | fields)


def approval(question: str, **fields: Any) -> Call:
    return ask(question, kind="approval", **fields)


def serial(*steps: Call, **fields: Any) -> Call:
    return Call("serial", {"steps": [{"type": step.name} | step.input for step in steps]} | fields)


def wait_for(**fields: Any) -> Call:
    return Call("wait_for", fields)


def complete(result: Any) -> Call:
    return Call("complete", {"result": result})
