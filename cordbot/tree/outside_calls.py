"""Calls to tools outside the tree: approved where they must be, and never repeated unasked."""

import json
from dataclasses import replace
from typing import Any

from cordbot.tree import lifecycle
from cordbot.tree.model import Call, Decision, Node, Question
from cordbot.tree.tree import Tree

RUN_AGAIN, LEAVE_IT = "Run it again", "Leave it"


def update(tree: Tree, agent: Node, call_id: str, **fields: Any) -> None:
    calls = tuple(replace(call, **fields) if call.id == call_id else call for call in agent.calls)
    tree.change(agent, calls=calls)


def ask_approvers(tree: Tree, agent: Node, call: Call) -> None:
    text = f"Cord wants to run {call.name} with exactly these arguments."
    _ask_about(
        tree, agent, call, Decision("action", agent.id, call.id), text, Question("approval", call.approvers)
    )


def start(tree: Tree, agent: Node) -> list[Call]:
    """Mark the calls that may run now as started. One that changes things is never repeated unasked."""
    runnable = []
    for call in agent.calls:
        if call.status == "started" and call.approvers:
            update(tree, agent, call.id, status="unapproved")
            text = f"Cord was interrupted while running {call.name}, so it may or may not have taken effect."
            question = Question("choice", call.approvers, options=(RUN_AGAIN, LEAVE_IT))
            _ask_about(tree, agent, call, Decision("repeat", agent.id, call.id), text, question)
        elif call.status in ("pending", "started"):
            update(tree, agent, call.id, status="started")
            tree.change(agent, acted_outside=agent.acted_outside or bool(call.approvers))
            runnable.append(call)
    return runnable


def _ask_about(
    tree: Tree, agent: Node, call: Call, decision: Decision, text: str, question: Question
) -> None:
    asked = lifecycle.add_decision(tree, agent, decision, text, question)
    tree.change(asked, prompt=json.dumps(call.input, indent=2, ensure_ascii=False))
