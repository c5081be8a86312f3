"""The tools that read and change the tree. What they mean to a model is in `agent/prompts/tools.toml`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cordbot.errors import Refused
from cordbot.tree import agent_controls, read_tools, tool_fields
from cordbot.tree.model import ROOT, AgentNode
from cordbot.tree.tree import Tree


@dataclass(frozen=True)
class TreeTool:
    fields: type[tool_fields.Fields]
    # Gets the calling agent and its fields, and returns what to tell it. If it raises `Refused`, all that it
    # changed is taken back. Creating and ending have none here: they depend on the rest of the turn.
    rule: Callable[[Tree, AgentNode, Any], str] | None = None
    while_wrapping_up: bool = False


def _say(tree: Tree, agent: AgentNode, call: tool_fields.Say) -> str:
    if agent.id != ROOT:
        raise Refused("Only the root speaks in the thread. Put it in your result.")
    tree.record("said", agent, call.text)
    return "Sent."


TOOLS = {
    "spawn": TreeTool(tool_fields.Work),
    "fork": TreeTool(tool_fields.Work),
    "ask": TreeTool(tool_fields.Ask),
    "serial": TreeTool(tool_fields.Serial),
    "wait_for": TreeTool(tool_fields.WaitFor),
    "complete": TreeTool(tool_fields.Complete, while_wrapping_up=True),
    "say": TreeTool(tool_fields.Say, _say, while_wrapping_up=True),
    "read_tree": TreeTool(tool_fields.ReadTree, read_tools.read_tree, while_wrapping_up=True),
    "read_node": TreeTool(tool_fields.ReadNode, read_tools.read_node, while_wrapping_up=True),
    "stop": TreeTool(tool_fields.Control, agent_controls.stop),
    "pause": TreeTool(tool_fields.Control, agent_controls.pause),
    "resume": TreeTool(tool_fields.Control, agent_controls.resume),
    "skip": TreeTool(tool_fields.Control, agent_controls.skip),
    "modify": TreeTool(tool_fields.Modify, agent_controls.modify),
    "retry": TreeTool(tool_fields.Retry, agent_controls.retry),
    "answer": TreeTool(tool_fields.AnswerChild, agent_controls.answer),
}
