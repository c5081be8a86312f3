"""What follows from a command: whatever became ready starts, and the run is never left at a dead end."""

from cordbot.tree import (
    accounts,
    approval_gates,
    budget,
    engine_questions,
    holds,
    lifecycle,
    pings,
    questions,
    wait_or_complete,
)
from cordbot.tree.model import ROOT, Node, QuestionNode
from cordbot.tree.tree import Tree


def settle(tree: Tree) -> None:
    """Every command ends with this."""
    while True:
        # Questions to people start together, since who else is asked decides whether they may.
        to_ask: dict[int, QuestionNode] = {}
        while tree.unsettled:
            batch, tree.unsettled = tree.unsettled, {}
            for node_id in batch:
                tree.unsettled.pop(node_id, None)
                _advance(tree, tree[node_id], to_ask)
        pings.release_weighed(tree)
        for decision in tree.deciding():
            engine_questions.close_if_obsolete(tree, decision)
        if to_ask:
            pings.ask(tree, list(to_ask.values()))
        if tree.stalled and not tree.unsettled:
            budget.allocate(tree)
        if tree.root.is_open and not (tree.alive or tree.unsettled):
            wait_or_complete.break_dead_end(tree)
        if not tree.unsettled:
            return


def fire_timers(tree: Tree) -> None:
    for node in tree.each(tree.alive):
        if node.timer is not None and node.timer <= tree.now:
            _fire(tree, node)


def _advance(tree: Tree, node: Node, to_ask: dict[int, QuestionNode]) -> None:
    if node.status == "blocked" and node.decision and node.decision.purpose == "action":
        pings.withdraw_if_outdated(tree, node)
    if not node.is_open:
        _pass_on(tree, node)
    elif node.holds or (node.status == "blocked" and pings.is_held(tree, node)):
        return
    elif node.status == "blocked" and node.decision and node.decision.purpose in ("release", "rerun"):
        engine_questions.close_if_obsolete(tree, node)
        if node.is_open:
            approval_gates.list_held(tree, node)
            lifecycle.start(tree, node)
    elif node.status == "blocked":
        if not lifecycle.is_ready(tree, node):
            return
        if isinstance(node, QuestionNode) and not node.question.to_parent:
            to_ask[node.id] = node
        else:
            lifecycle.start(tree, node)
    elif node.status == "waiting":
        if node.is_agent:
            wait_or_complete.wake_if_due(tree, node)
    elif node.is_agent and node.ticket is None and node.blocked_reason is None and node.wake_at is None:
        tree.issue_job(node)


def _pass_on(tree: Tree, ended: Node) -> None:
    # A person's pause outlives the node, or an agent could undo it by stopping and retrying.
    obsolete = {
        hold for hold in ended.holds if ended.id == ROOT or (hold.kind == "agent" and hold.source == ended.id)
    }
    if obsolete and (ended.id != ROOT or tree.finished):
        holds.lift(tree, ended, obsolete.__contains__)
    if ended.id == ROOT and tree.finished and tree.run.wrapping_up:
        tree.change_run(wrapping_up=False)
    if ended.decision and ended.decision.purpose == "outreach":
        pings.look_again(tree)
    if ended.decision and ended.decision.purpose in accounts.PURPOSES:
        accounts.try_again(tree, ended)
    if ended.status in ("complete", "skipped"):
        tree.unsettled |= {
            node.id: None for node in tree.dependents(ended) if node.status in ("blocked", "skipped")
        }
    if ended.parent is not None and tree[ended.parent].is_open:
        tree.unsettled[ended.parent] = None


def _fire(tree: Tree, node: Node) -> None:
    if node.decision:
        engine_questions.fire_timer(tree, node)
    elif node.question:
        questions.expire(tree, node)
    elif node.due_at is not None and node.due_at <= tree.now:
        lifecycle.fail(tree, node, "It did not finish before its deadline.")
    else:
        wait_or_complete.wake(tree, node)
