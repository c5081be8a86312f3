"""A job's dealings with its node, apart from the tree tools: claiming it, outages and outside calls."""

import json
import math
from dataclasses import replace
from typing import Any

from cordbot.tree import budget, lifecycle
from cordbot.tree.model import Call, Decision, Job, Node, Question, Wait
from cordbot.tree.tree import Tree

RUN_AGAIN, LEAVE_IT = "Run it again", "Leave it"


def owner_of(tree: Tree, job: Job) -> Node | None:
    """The job's node, unless it was stopped, redone or advanced since: then the job's writes are dropped."""
    node = tree[job.node]
    return node if node.ticket == job.ticket else None


def claim(tree: Tree, job: Job) -> Node | None:
    """The node, if the job may start something now."""
    node = owner_of(tree, job)
    if node is None:
        return None
    lifecycle.charge(tree, node)  # Whatever an earlier delivery of this job reserved is lost.
    if node.holds:
        tree.change(node, ticket=None)
        return None
    if node.wait is None and unread_results(tree, node):
        tree.change(node, wait=Wait())  # As if it had waited for them, so that this step delivers them.
    return node


def unread_results(tree: Tree, agent: Node) -> list[Node]:
    return [child for child in tree.children(agent) if child.status == "complete" and not child.reported]


def out_of_turns(tree: Tree, agent: Node) -> bool:
    if agent.turns < tree.run.limits.turns:
        return False
    give_up(tree, agent, f"It used all of its {tree.run.limits.turns} turns.")
    return True


def give_up(tree: Tree, agent: Node, reason: str, resumable: bool = False) -> None:
    tree.change(agent, ticket=None)
    if tree.run.wrapping_up:
        budget.finish_without_model(tree)
    else:
        lifecycle.fail(tree, agent, reason, resumable)


def report_outage(tree: Tree, agent: Node, reason: str) -> None:
    lifecycle.charge(tree, agent)
    tree.change(agent, ticket=None, lacks="outage")
    if not lifecycle.open_decision(tree, "outage"):
        text = f"This run is on hold, and nothing is lost. {reason} Cord will keep trying."
        asked = lifecycle.ask_requester(
            tree, Decision("outage", agent.id), text, lifecycle.RETRY, lifecycle.STOP
        )
        retry_later(tree, asked)


def retry_later(tree: Tree, outage: Node) -> None:
    lasted = tree.now - (outage.started_at or tree.now)
    tree.change(outage, wake_at=tree.now + min(max(lasted, 30), 900))


def model_answered(tree: Tree, agent: Node, asked_at: float = math.inf) -> None:
    outage = lifecycle.open_decision(tree, "outage")
    if outage is None or asked_at < (outage.started_at or 0):
        return  # A call that was in flight before the trouble says nothing about it.
    # Another tier's model may be well while this one is down.
    if outage.decision and tree[outage.decision.subject].tier == agent.tier:
        lifecycle.end(tree, outage, "complete", "The model is answering again.")
        budget.supply(tree, "outage")


def update_call(tree: Tree, agent: Node, call_id: str, **fields: Any) -> None:
    calls = tuple(replace(call, **fields) if call.id == call_id else call for call in agent.calls)
    tree.change(agent, calls=calls)


def ask_approvers(tree: Tree, agent: Node, call: Call) -> None:
    text = f"Cord wants to run {call.name} with exactly these arguments."
    _ask_about(
        tree, agent, call, Decision("action", agent.id, call.id), text, Question("approval", call.approvers)
    )


def start_outside_calls(tree: Tree, agent: Node) -> list[Call]:
    """Mark the calls that may run now as started. One that changes things is never repeated unasked."""
    runnable = []
    for call in agent.calls:
        if call.status == "started" and call.approvers:
            update_call(tree, agent, call.id, status="unapproved")
            text = f"Cord was interrupted while running {call.name}, so it may or may not have taken effect."
            question = Question("choice", call.approvers, options=(RUN_AGAIN, LEAVE_IT))
            _ask_about(tree, agent, call, Decision("repeat", agent.id, call.id), text, question)
        elif call.status in ("pending", "started"):
            update_call(tree, agent, call.id, status="started")
            tree.change(agent, acted_outside=agent.acted_outside or bool(call.approvers))
            runnable.append(call)
    return runnable


def end_step(tree: Tree, agent: Node) -> None:
    """The job is done. An agent that is still running gets its next one when the command settles."""
    statuses = {call.status for call in agent.calls}
    if agent.status == "running" and "unapproved" in statuses and "pending" not in statuses:
        tree.change(agent, status="waiting")
    tree.change(agent, ticket=None)


def _ask_about(
    tree: Tree, agent: Node, call: Call, decision: Decision, text: str, question: Question
) -> None:
    asked = lifecycle.add_decision(tree, agent, decision, text, question)
    tree.change(asked, prompt=json.dumps(call.input, indent=2, ensure_ascii=False))
