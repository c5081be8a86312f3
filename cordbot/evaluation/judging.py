"""What a judge is shown, and how it objects."""

import re
from dataclasses import dataclass
from typing import Any

from cordbot.tree.model import AgentNode, Node, Person
from cordbot.tree.results import as_text
from cordbot.tree.tree import Tree


class Wrong(Exception):
    """The model did the wrong thing. The message says what."""


@dataclass(frozen=True)
class Made:
    """A call that the model made. A plain reply has no tool."""

    turn: int
    tool: str | None
    input: dict[str, Any]
    refusal: str = ""


@dataclass(frozen=True)
class Seen:
    """The tree when the check ended, and what the model did to get there."""

    tree: Tree
    node: AgentNode
    calls: list[Made]
    first_new_id: int

    @property
    def created(self) -> list[Node]:
        """The children that the model made and did not stop again."""
        children = self.tree.children(self.node)
        return [child for child in children if child.id >= self.first_new_id and child.status != "stopped"]

    @property
    def agents(self) -> list[AgentNode]:
        return [child for child in self.created if child.is_agent]

    def put_to(self, person: Person) -> list[Node]:
        """The new questions and tasks that this person can answer."""
        return [child for child in self.created if child.question and child.question.may_answer(person.id)]

    def used(self, *tools: str) -> list[Made]:
        return [made for made in self.calls if made.tool in tools]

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
        raise Wrong(otherwise)


def mentions(text: str, *patterns: str) -> bool:
    return all(re.search(pattern, text, re.I) for pattern in patterns)


def brief(node: Node) -> str:
    return f"{node.goal}\n{node.prompt}"
