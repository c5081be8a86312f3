"""Calls to tools outside the tree: approved where they must be, and never repeated unasked."""

import json
from dataclasses import replace

from cordbot.tree import lifecycle
from cordbot.tree.model import (
    AgentNode,
    Call,
    Decision,
    DecisionNode,
)
from cordbot.tree.tree import Tree


def update(tree: Tree, agent: AgentNode, changed: Call) -> None:
    tree.change(agent, calls=tuple(changed if call.id == changed.id else call for call in agent.calls))


def ask_approvers(tree: Tree, agent: AgentNode, call: Call) -> None:
    text = f"Cord wants to run {call.name} with exactly these arguments."
    _ask_about(tree, agent, call, Decision("action", agent.id, call.id), text)


def withdraw(tree: Tree, agent: AgentNode, asked: DecisionNode) -> None:
    """Take back a call that awaits approval, since its agent has news that may change it."""
    call = next(call for call in agent.calls if call.id == asked.decision.call_id)
    lifecycle.end(tree, asked, "stopped", reason="The work has changed since this was asked.")
    drop(tree, agent, call)


def drop(tree: Tree, agent: AgentNode, call: Call) -> None:
    """Answer a waiting call without running it, so that its agent goes on to read its news."""
    output = "Not run. Read your news, then make the call again if you still should."
    update(tree, agent, replace(call, status="done", output=output, is_error=True))
    if agent.status == "waiting" and all(each.status != "unapproved" for each in agent.calls):
        tree.change(agent, status="running")


def start(tree: Tree, agent: AgentNode) -> list[Call]:
    """Mark the calls that may run now as started. One that changes things is never repeated unasked."""
    runnable = []
    for call in agent.calls:
        if call.status == "started" and call.approvers:
            update(tree, agent, replace(call, status="unapproved"))
            text = f"Cord was interrupted while running {call.name}, so it may or may not have taken effect."
            _ask_about(tree, agent, call, Decision("repeat", agent.id, call.id), text)
        elif call.status in ("pending", "started"):
            update(tree, agent, replace(call, status="started"))
            tree.change(agent, acted_outside=agent.acted_outside or bool(call.approvers))
            runnable.append(call)
    return runnable


def _ask_about(tree: Tree, agent: AgentNode, call: Call, decision: Decision, text: str) -> None:
    asked = lifecycle.add_decision(tree, agent, decision, text, call.approvers)
    tree.change(asked, prompt=json.dumps(call.input, indent=2, ensure_ascii=False))
