"""Defines what a check is made of: the moves that set it up, and what its judge is shown."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cordbot.tree.model import ROOT, AgentNode, Answer, Node, Person
from cordbot.tree.result_validation import as_text
from cordbot.tree.tree import Tree


class CheckFailed(Exception):
    """The model did the wrong thing. The message says what."""


@dataclass(frozen=True)
class RecordedCall:
    """The model made this call. A plain reply has no tool."""

    turn: int
    tool: str | None
    input: dict[str, Any]
    refusal: str = ""


@dataclass(frozen=True)
class Observation:
    """A judge is shown the tree as the check left it, and what the model did to get there."""

    tree: Tree
    node: AgentNode
    calls: list[RecordedCall]
    first_new_id: int

    @property
    def created(self) -> list[Node]:
        """Returns the children that the model made and did not stop again."""
        children = self.tree.children(self.node)
        return [child for child in children if child.id >= self.first_new_id and child.status != "stopped"]

    @property
    def agents(self) -> list[AgentNode]:
        return [child for child in self.created if child.is_agent]

    def put_to(self, person: Person) -> list[Node]:
        """Returns the new questions and tasks that this person can answer."""
        return [child for child in self.created if child.question and child.question.may_answer(person.id)]

    def used(self, *tools: str) -> list[RecordedCall]:
        return [each for each in self.calls if each.tool in tools]

    def waits_for(self, node: Node, other: Node) -> bool:
        return any(blocker is other for blocker in self.tree.upstream(node))

    def untouched(self, node_id: int) -> bool:
        node = self.tree[node_id]
        return node.is_open and node.epoch == 0 and not node.holds

    def result(self) -> str:
        require(self.node.status in ("complete", "rejected"), "It did not finish with a result.")
        return as_text(self.node.result)


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise CheckFailed(otherwise)


def mentions(text: str, *patterns: str) -> bool:
    return all(re.search(pattern, text, re.I) for pattern in patterns)


def brief(node: Node) -> str:
    return f"{node.goal}\n{node.prompt}"


ScriptedCall = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class AgentTurn:
    """An agent gives a scripted response: its calls, or a plain reply."""

    node: int
    reply: list[ScriptedCall] | str


@dataclass(frozen=True)
class TokenOverrun:
    """The agent's replies are cut off for length until it fails."""

    node: int


@dataclass(frozen=True)
class RequesterNote:
    """The requester writes in the thread."""

    text: str


@dataclass(frozen=True)
class PersonAnswer:
    """A person answers a question."""

    node: int
    answer: Answer


Move = AgentTurn | TokenOverrun | RequesterNote | PersonAnswer


@dataclass(frozen=True)
class Check:
    name: str
    about: str
    judge: Callable[[Observation], None]
    goal: str
    mentioned: tuple[Person, ...] = ()
    # These moves happen before the model takes over. Nodes are numbered in the order of their creation.
    before: tuple[Move, ...] = ()
    # The model works this one node.
    plays: int = ROOT
    # While that node waits, these are every other agent's result and the answer to every question but an
    # approval. With None they never come. The check ends when nobody has a move.
    agents_reply: str | None = None
    people_reply: str | None = "I have nothing to add. Use your judgement."


def call(tool: str, /, **fields: Any) -> ScriptedCall:
    return tool, fields


def spawn(label: str, goal: str, prompt: str, **fields: Any) -> ScriptedCall:
    return call("spawn", label=label, goal=goal, prompt=prompt, **fields)


WAIT = call("wait_for")
