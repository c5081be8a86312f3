"""The words in which a check is declared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cordbot.evaluation.judging import Seen
from cordbot.tree.model import ROOT, Answer, Person

Written = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Turn:
    """One scripted response of an agent: its calls, or its plain reply."""

    node: int
    reply: list[Written] | str


@dataclass(frozen=True)
class Overrun:
    """The agent's replies are cut off for length until it fails."""

    node: int


@dataclass(frozen=True)
class Note:
    """The requester writes in the thread."""

    text: str


@dataclass(frozen=True)
class Click:
    """A person answers a question."""

    node: int
    answer: Answer


Move = Turn | Overrun | Note | Click


@dataclass(frozen=True)
class Check:
    name: str
    about: str
    judge: Callable[[Seen], None]
    goal: str
    mentioned: tuple[Person, ...] = ()
    # What happens before the model takes over. Nodes are numbered in the order these moves create them.
    before: tuple[Move, ...] = ()
    # The one node that the model plays.
    plays: int = ROOT
    # While that node sleeps: the result of every other agent, and the answer to every question that is
    # not an approval. With None they never come. The check ends when nobody has a move.
    agents_reply: str | None = None
    people_reply: str | None = "I have nothing to add. Use your judgement."


def call(tool: str, /, **fields: Any) -> Written:
    return tool, fields


def spawn(label: str, goal: str, prompt: str, **fields: Any) -> Written:
    return call("spawn", label=label, goal=goal, prompt=prompt, **fields)


WAIT = call("wait_for")
