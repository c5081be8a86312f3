"""How a node starts and ends, and who hears of it."""

from dataclasses import replace
from typing import Any

from cordbot.tree.model import ROOT, Decision, News, Node, Person, Question, Refusal, Status
from cordbot.tree.tree import Tree

RETRY, STOP = "Retry", "Stop"


def is_ready(tree: Tree, node: Node) -> bool:
    # Newest first: in a wide join the last blocker is the likeliest to be open.
    if any(tree[blocker].status not in ("complete", "skipped") for blocker in reversed(node.blockers)):
        return False
    return all(blocker.status in ("complete", "skipped") for blocker in blocking(tree, node))


def blocking(tree: Tree, node: Node) -> list[Node]:
    """The node's blockers and, since skipping frees nothing early, the blockers of skipped ones."""
    return tree.reach(
        tree.each(node.blockers),
        lambda blocker: tree.each(blocker.blockers) if blocker.status == "skipped" else (),
    )


def start(tree: Tree, node: Node) -> None:
    given = set(node.blocked_by)
    if node.kind == "fork" and node.parent is not None:
        given |= {sibling.id for sibling in tree.children(tree[node.parent]) if sibling.status == "complete"}
    if node.redone_inputs:
        tree.change(node, redone_inputs=())
    tree.change(
        node,
        status="running" if node.is_agent else "waiting",
        started_at=tree.now,
        due_at=node.deadline and node.deadline.due(tree.now),
        inputs=tuple((source, tree[source].epoch) for source in sorted(given)),
    )
    if node.question is None:
        return
    if node.question.to_parent:
        asker, addressee = tree.ancestors(node)[:2]
        options = f" Options: {' | '.join(node.question.options)}." if node.question.options else ""
        tell(
            tree,
            addressee,
            f'{asker.ref} asks you: {node.goal}{options} Reply with answer(node="{node.ref}").',
        )
    else:
        tree.record("asked", node)


def tell(tree: Tree, agent: Node, text: str, wakes: bool = True) -> None:
    tree.change(agent, news=(*agent.news, News(text, wakes)))


def tell_parent(tree: Tree, node: Node, text: str) -> None:
    if node.parent is not None and node.decision is None:
        tell(tree, tree[node.parent], text)


def charge(tree: Tree, node: Node, cost: float | None = None) -> None:
    """Settle the node's reservation. A call whose cost is unknown is charged all of it."""
    cost = node.reserved if cost is None else cost
    if cost or node.reserved:
        reserved = max(0.0, round(tree.run.reserved - node.reserved, 9))
        tree.change_run(spent=tree.run.spent + cost, reserved=reserved)
        tree.change(node, cost=node.cost + cost, reserved=0)


def halt(tree: Tree, node: Node) -> None:
    """Drop whatever the node has in flight or is waiting for."""
    charge(tree, node)
    tree.cancel_job(node)
    if node.lacks or node.due_at or node.wake_at:
        tree.change(node, lacks=None, due_at=None, wake_at=None)
    for decision in tree.each(tree.open_decisions):
        if decision.parent == node.id and decision.decision and decision.decision.call_id:
            end(tree, decision, "stopped", reason="The agent that asked has moved on.")


def end(
    tree: Tree, node: Node, status: Status, result: Any = None, reason: str = "", by: Person | None = None
) -> None:
    halt(tree, node)
    tree.change(
        node, status=status, result=result, reason=reason, ended_by=by, ended_at=tree.now, reported=False
    )
    for gate in refusals_binding(tree, node):
        assert gate.refusal
        if node.parent is not None and node.parent not in gate.refusal.binds:
            tree.change(gate, refusal=replace(gate.refusal, binds=(*gate.refusal.binds, node.parent)))
    tree.record("ended", node, status, by)


def refusals_binding(tree: Tree, agent: Node) -> list[Node]:
    return [gate for gate in tree.each(tree.refused) if gate.refusal and agent.id in gate.refusal.binds]


def complete(tree: Tree, agent: Node, result: Any) -> None:
    if gates := refusals_binding(tree, agent):
        end(tree, agent, "rejected", result, f"Approval {gates[0].ref} was not given.")
        tell_parent(
            tree, agent, f"{agent.ref} ended rejected: approval {gates[0].ref} inside it was not given."
        )
    else:
        end(tree, agent, "complete", result)


def fail(tree: Tree, node: Node, reason: str, resumable: bool = False) -> None:
    if node.id == ROOT:
        # Its children go on, so that a retry finds their work done.
        end(tree, node, "failed", reason=reason)
        tree.change(node, resumable=resumable)
        ask_requester(tree, Decision("failure"), f"This run cannot go on: {reason}", RETRY, STOP)
        return
    stop_descendants(tree, node, f"{node.ref} failed.")
    end(tree, node, "failed", reason=reason)
    tell_parent(
        tree, node, f"{node.ref} failed: {reason} You can retry it, skip it, stop it, or ask a person."
    )


def stop(tree: Tree, node: Node, reason: str, by: Person | None = None) -> list[Node]:
    """End the node, its subtree and its blocked dependents. Returns the node and those dependents."""
    stopped = tree.reach(
        [node],
        lambda each: (later for later in tree.dependents(each) if later.status in ("blocked", "skipped")),
    )
    stopped = [each for each in stopped if each.is_open or each.status == "failed"]
    for each in stopped:
        why = reason if each is node else f"{node.ref}, which it waited for, was stopped."
        stop_descendants(tree, each, why, by)
        stop_one(tree, each, why, by)
    return stopped


def stop_descendants(tree: Tree, node: Node, reason: str, by: Person | None = None) -> None:
    # Deepest first, so that a refusal inside climbs all the way up.
    for below in reversed(tree.subtree(node)[1:]):
        if below.is_open:
            stop_one(tree, below, reason, by)


def stop_one(tree: Tree, node: Node, reason: str, by: Person | None) -> None:
    if node.is_approval and node.question and node.refusal is None and node.parent is not None:
        people = node.question.assignees or (tree.run.requester,)
        tree.change(node, refusal=Refusal("stopped", people, node.question.quorum, (node.parent,)))
    end(tree, node, "stopped", reason=reason, by=by)


def add_decision(tree: Tree, about: Node, decision: Decision, text: str, question: Question) -> Node:
    return tree.add(Node(tree.next_decision_id, "ask", text, about.id, question=question, decision=decision))


def ask_requester(tree: Tree, decision: Decision, text: str, *options: str) -> Node:
    return add_decision(
        tree, tree.root, decision, text, Question("choice", (tree.run.requester,), options=options)
    )


def open_decision(tree: Tree, *purposes: str) -> Node | None:
    decisions = tree.each(tree.open_decisions)
    return next((node for node in decisions if node.decision and node.decision.purpose in purposes), None)
