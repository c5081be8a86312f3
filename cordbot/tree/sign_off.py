"""The approval that a program asks for with its run. `lifecycle.complete` asks it, and no agent can.

The root keeps its result and sleeps. The run then ends as the approvers' presses say.
"""

from typing import Literal

from cordbot.tree import lifecycle, questions
from cordbot.tree.model import Answer, DecisionNode
from cordbot.tree.tree import Tree

Outcome = Literal["pending", "approved", "changes_requested", "rejected", "undecided"]


def decide(tree: Tree, asked: DecisionNode, given: Answer) -> None:
    is_approved = given.verdict == "approve"
    if is_approved and not questions.has_quorum(asked.question):
        return
    questions.close(tree, asked, given.by)
    reason = "" if is_approved else f"{given.by.name}: {questions.spoken(given)}"
    tree.change(tree.root, wait=None)
    lifecycle.end(tree, tree.root, "complete" if is_approved else "rejected", tree.root.result, reason)


def withdraw_if_outdated(tree: Tree) -> bool:
    """A note or a Redo may change the result, so approvals of it lapse and the root goes on."""
    root = tree.root
    if root.status == "waiting" and not root.news:
        return False
    if root.is_open:
        tree.change(root, result=None, wait=None)
    return True


def latest(tree: Tree) -> DecisionNode | None:
    decisions = tree.each(range(tree.next_decision_id + 1, 0))
    return next((each for each in decisions if each.decision and each.decision.purpose == "sign_off"), None)


def outcome(tree: Tree) -> Outcome | None:
    """Returns None if no approvers were named. Nothing that an agent wrote has any part in it."""
    if not (tree.run.api and tree.run.api.approvers):
        return None
    if not tree.finished:
        return "pending"
    asked = latest(tree)
    if asked is None or asked.status != "complete" or tree.root.status not in ("complete", "rejected"):
        return "undecided"
    verdicts = {answer.verdict for answer in asked.question.answers}
    if verdicts != {"approve"}:
        return "rejected" if "reject" in verdicts else "changes_requested"
    return (
        "approved" if tree.root.status == "complete" and questions.has_quorum(asked.question) else "undecided"
    )
