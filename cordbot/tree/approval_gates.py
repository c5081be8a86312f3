"""Keeps an agent from getting around an approval. A "gate" is an approval that other work waits for."""

from collections.abc import Iterable, Sequence

from cordbot.errors import Refused
from cordbot.tree import holds, lifecycle
from cordbot.tree.model import (
    AgentNode,
    Decision,
    DecisionNode,
    Hold,
    Node,
    Person,
    QuestionNode,
)
from cordbot.tree.refs import listed
from cordbot.tree.text import one_line
from cordbot.tree.tree import Tree


def unapproved(tree: Tree, nodes: Iterable[Node]) -> list[Node]:
    """The approvals not yet given among these nodes or inside them."""
    inside = {below.id for node in nodes for below in tree.subtree(node)}
    gates = {node.id for node in tree.each(inside) if node.is_approval and node.status != "complete"}
    gates |= {
        gate.id for gate in tree.each(tree.refused) if any(a.id in inside for a in tree.ancestors(gate))
    }
    return tree.each(sorted(gates))


def rewire(tree: Tree, node: Node, blocked_by: tuple[int, ...]) -> None:
    before = unapproved(tree, tree.upstream(node))
    tree.change(node, blocked_by=blocked_by)
    reachable = tree.reach(tree.each(node.blockers), lambda blocker: tree.each(blocker.blockers))
    if any(blocker is node for blocker in reachable):
        raise Refused(f"That would make {node.ref} wait for itself. Remove one link of the cycle.")
    kept = {gate.id for gate in unapproved(tree, tree.upstream(node))}
    if dropped := [gate for gate in before if gate.id not in kept]:
        raise Refused(f"{node.ref} must stay behind approval {listed(dropped)}. Only people can open it.")


def hold_if_refused(
    tree: Tree, agent: AgentNode, target: Node, affected: Sequence[Node], redoing: bool = False
) -> str:
    """Hold the work that the agent's call on `target` would start. Returns what to tell the agent."""
    line = tree.ancestors(target)
    refused = {
        gate.id: gate for above in line if above.depth >= agent.depth for gate in tree.refusals_binding(above)
    }
    held: dict[int, Node] = {}
    for gate in refused.values():
        assert gate.refusal
        if redoing and _asked_to_revise(tree, gate, (target, *line)):
            continue
        # An ancestor that opens again needs no hold if the refusal binds its own calls.
        starting = (
            node for node in affected if not (node.id in gate.refusal.binds and _is_among(node, line))
        )
        work = [
            node
            for node in tree.downstream(starting)
            if node.is_open and node.kind != "ask" and not tree.is_behind(node, gate)
        ]
        for node in work:
            holds.place(tree, node, Hold("refusal", _pending_release(tree, gate).id))
            held[node.id] = node
    if not held:
        return ""
    tree.unsettled |= tree.open_decisions  # A Release may have been waiting for an agent that is now held.
    return (
        f" Held: {listed(held.values())}. An approval was not given, so its people are asked whether to "
        "release this work. You can wait_for it, or stop it and report."
    )


def hold_reworded(tree: Tree, node: Node) -> None:
    """A Release that lists the node's old words does not free its new ones, whichever agent wrote them."""
    for asked in tree.each(hold.source for hold in node.holds if hold.kind == "refusal"):
        if asked.decision and asked.decision.purpose == "release":
            [gate] = tree.questions([asked.decision.subject])
            holds.place(tree, node, Hold("refusal", _pending_release(tree, gate).id))


def hold_rerun(tree: Tree, node: Node, stopped_parts: Sequence[Node]) -> None:
    """A fresh attempt could do again what a person stopped in the last one, so they decide if it starts."""
    if awaits_rerun(tree, node):
        return
    stopper = stopped_parts[-1].ended_by
    assert stopper
    asked = lifecycle.add_decision(
        tree,
        tree.root,
        Decision("rerun", node.id),
        f"{node.ref} is to be done again, and could repeat work that {stopper.name} stopped: "
        f"{one_line(stopped_parts[-1].goal, 200)}\nIt will be told to leave that out. Release it?",
        (stopper,),
    )
    holds.place(tree, node, Hold("refusal", asked.id))


def awaits_rerun(tree: Tree, node: Node) -> bool:
    asked = (tree[hold.source] for hold in node.holds if hold.kind == "refusal")
    return any(each.is_open and each.decision == Decision("rerun", node.id) for each in asked)


def held_by(tree: Tree, decision: DecisionNode) -> list[Node]:
    """The tops of the subtrees that this decision would release."""
    hold = Hold("refusal", decision.id)
    carrying = tree.each(sorted(tree.under_hold(hold)))
    return [node for node in carrying if hold not in tree.ancestors(node)[0].holds]


def list_held(tree: Tree, decision: DecisionNode) -> None:
    """Put the held work in the question as it is sent, when no later call can change what it says."""
    entries = (
        f"{node.ref} {node.goal}" + (f": {node.prompt}" if node.prompt else "")
        for node in tree.each(sorted(tree.under_hold(Hold("refusal", decision.id))))
    )
    tree.change(decision, prompt="\n\n".join(entries))


def release(tree: Tree, decision: DecisionNode) -> None:
    holds.lift(tree, tree.root, lambda hold: hold == Hold("refusal", decision.id))
    gate = tree[decision.decision.subject]
    if decision.decision.purpose == "release" and gate.superseded and gate.refusal:
        # It can never be asked again, so this was its people's last word.
        tree.change(gate, refusal=None)


def keep_stopped(tree: Tree, decision: DecisionNode, by: Person) -> None:
    stopped: dict[int | None, list[Node]] = {}
    for node in held_by(tree, decision):
        if node.is_open:
            stopped.setdefault(node.parent, []).extend(
                lifecycle.stop(tree, node, f"{by.name} kept it stopped.", by)
            )
    for siblings in stopped.values():
        news = f"{by.name} kept {listed(siblings)} stopped. Do not start that work another way."
        lifecycle.tell_parent(tree, siblings[0], news)
    holds.lift(tree, tree.root, lambda hold: hold == Hold("refusal", decision.id))


def _is_among(node: Node, nodes: Iterable[Node]) -> bool:
    return any(each is node for each in nodes)


def _asked_to_revise(tree: Tree, gate: QuestionNode, line: Iterable[Node]) -> bool:
    """Whether the gate's people asked for changes to one of these, and will be shown it again."""
    assert gate.refusal
    if gate.refusal.verdict != "changes" or gate.superseded or gate.status == "stopped":
        return False
    return not {shown.id for shown in tree.upstream(gate)}.isdisjoint(node.id for node in line)


def _pending_release(tree: Tree, gate: QuestionNode) -> DecisionNode:
    """Everything held in one command shares the question, which is sent only when the command ends."""
    assert gate.refusal
    purpose, people, quorum = Decision("release", gate.id), gate.refusal.people, gate.refusal.quorum
    for asked in tree.deciding():
        if asked.status == "blocked" and asked.decision == purpose:
            return asked
    # An approval open to anyone may have needed more people than can be named now.
    quorum = quorum if quorum == "all" else min(quorum, len(people))
    return lifecycle.add_decision(
        tree,
        tree.ancestors(gate)[0],
        purpose,
        f"Approval {gate.ref} was not given, and the agent now wants to start other work. Release it?",
        people,
        quorum,
    )
