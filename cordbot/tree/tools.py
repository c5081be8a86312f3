"""The tools that read and change the tree. What they mean to a model is in `agent/prompts/tools.toml`."""

from collections.abc import Callable
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

from cordbot.errors import Refused
from cordbot.tree import agent_controls, refs, tool_fields
from cordbot.tree.model import ROOT, AgentNode, Node
from cordbot.tree.questions import spoken, visible_answers
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import dollars, page
from cordbot.tree.tool_fields import ReadNode, ReadTree
from cordbot.tree.tree import Tree


def read_node(tree: Tree, agent: AgentNode, call: ReadNode) -> str:
    return page(_in_full(tree, refs.find(tree, agent, call.node)), call.offset)


def read_tree(tree: Tree, agent: AgentNode, call: ReadTree) -> str:
    lines = (
        "  " * node.depth + _in_brief(node) + (" <- you" if node is agent else "")
        for node in tree.subtree(tree.root)
    )
    run = tree.run
    spent = f"Spent {dollars(run.spent, run.cost_is_estimate)} of ${run.budget:.2f}."
    return page("\n".join([spent, *lines]), call.offset)


def _in_brief(node: Node) -> str:
    label = f" ({node.label})" if node.label else ""
    after = f", after {', '.join(f'#{each}' for each in node.blocked_by)}" if node.blocked_by else ""
    kind = node.question.kind if node.question else node.kind
    return f"{node.ref}{label} [{kind}, {node.state}{after}] {shorten(node.goal[:400], 160, placeholder='…')}"


def _in_full(tree: Tree, node: Node) -> str:
    question = node.question
    parts = {
        "Superseded": "its parent was redone" if node.superseded else "",
        "Reason": node.reason,
        "Result": as_text(node.result),
        "Files": ", ".join(node.files),
        "Sources": ", ".join(source.url for source in node.sources),
        "Goal": node.goal,
        "Prompt": node.prompt,
        "Options": " | ".join(question.options) if question else "",
        "Asked of": ", ".join(person.name for person in question.assignees) if question else "",
        "Answers so far": "; ".join(
            f"{a.by.name}: {spoken(a)}" for a in visible_answers(node) if node.is_open
        ),
        "Children": refs.listed(tree.children(node), limit=200),
    }
    return "\n".join([_in_brief(node), *(f"{name}: {text}" for name, text in parts.items() if text)])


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
    "read_tree": TreeTool(tool_fields.ReadTree, read_tree, while_wrapping_up=True),
    "read_node": TreeTool(tool_fields.ReadNode, read_node, while_wrapping_up=True),
    "stop": TreeTool(tool_fields.Control, agent_controls.stop),
    "pause": TreeTool(tool_fields.Control, agent_controls.pause),
    "resume": TreeTool(tool_fields.Control, agent_controls.resume),
    "skip": TreeTool(tool_fields.Control, agent_controls.skip),
    "modify": TreeTool(tool_fields.Modify, agent_controls.modify),
    "retry": TreeTool(tool_fields.Retry, agent_controls.retry),
    "answer": TreeTool(tool_fields.AnswerChild, agent_controls.answer),
}
