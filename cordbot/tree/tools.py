"""The tools that read and change the tree. What they mean to a model is in `agent/prompts/tools.toml`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cordbot.tree import calls, manage, reading
from cordbot.tree.model import ROOT, Node, Refused
from cordbot.tree.tree import Tree


@dataclass(frozen=True)
class TreeTool:
    fields: type[calls.Fields]
    # Gets the calling agent and its fields, and returns what to tell it. If it raises `Refused`, all that it
    # changed is taken back. Creating and ending have none here: they depend on the rest of the turn.
    rule: Callable[[Tree, Node, Any], str] | None = None
    while_wrapping_up: bool = False


def _say(tree: Tree, agent: Node, call: calls.Say) -> str:
    if agent.id != ROOT:
        raise Refused("Only the root speaks in the thread. Put it in your result.")
    tree.record("said", agent, call.text)
    return "Sent."


TOOLS = {
    "spawn": TreeTool(calls.Work),
    "fork": TreeTool(calls.Work),
    "ask": TreeTool(calls.Ask),
    "serial": TreeTool(calls.Serial),
    "wait_for": TreeTool(calls.WaitFor),
    "complete": TreeTool(calls.Complete, while_wrapping_up=True),
    "say": TreeTool(calls.Say, _say, while_wrapping_up=True),
    "read_tree": TreeTool(calls.ReadTree, reading.read_tree, while_wrapping_up=True),
    "read_node": TreeTool(calls.ReadNode, reading.read_node, while_wrapping_up=True),
    "stop": TreeTool(calls.Control, manage.stop),
    "pause": TreeTool(calls.Control, manage.pause),
    "resume": TreeTool(calls.Control, manage.resume),
    "skip": TreeTool(calls.Control, manage.skip),
    "modify": TreeTool(calls.Modify, manage.modify),
    "retry": TreeTool(calls.Retry, manage.retry),
    "answer": TreeTool(calls.AnswerChild, manage.answer),
}
