"""No means no: what keeps an agent from getting around an approval."""

from collections.abc import Iterable, Sequence

from cordbot.tree import holds, lifecycle
from cordbot.tree.model import Decision, Hold, Node, Person, Question, Refused
from cordbot.tree.refs import listed
from cordbot.tree.tree import Tree

RELEASE, KEEP_STOPPED = "Release", "Keep stopped"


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
    tree: Tree, agent: Node, target: Node, affected: Sequence[Node], redoing: bool = False
) -> str:
    """Hold the work that the agent's call on `target` would start. Returns what to tell the agent."""
    if not tree.refused:
        return ""
    line = tree.ancestors(target)
    bound = {ancestor.id for ancestor in line if ancestor.depth >= agent.depth}
    held: dict[int, Node] = {}
    for gate in tree.each(tree.refused):
        assert gate.refusal
        if bound.isdisjoint(gate.refusal.binds):
            continue
        shown = {node.id for node in tree.upstream(gate)}
        revising = redoing and gate.refusal.verdict == "changes" and not gate.superseded
        if revising and not shown.isdisjoint(node.id for node in (target, *line)):
            continue
        for node in tree.downstream(affected):
            behind_gate = any(blocker is gate for blocker in tree.upstream(node))
            if node.is_open and node.kind != "ask" and not behind_gate:
                _hold(tree, gate, node)
                held[node.id] = node
    if not held:
        return ""
    return (
        f" Held: {listed(held.values())}. An approval was not given, so its people are asked whether to "
        "release this work. You can wait_for it, or stop it and report."
    )


def held_by(tree: Tree, decision: Node) -> list[Node]:
    """The tops of the subtrees that this decision would release."""
    hold = Hold("refusal", decision.id)
    carrying = [node for node in tree.subtree(tree.root) if hold in node.holds]
    return [node for node in carrying if hold not in tree.ancestors(node)[0].holds]


def release(tree: Tree, decision: Node) -> None:
    assert decision.decision
    holds.lift(tree, tree.root, lambda hold: hold == Hold("refusal", decision.id))
    gate = tree[decision.decision.subject]
    if gate.superseded and gate.refusal:
        # It can never be asked again, so this was its people's last word.
        tree.change(gate, refusal=None)


def keep_stopped(tree: Tree, decision: Node, by: Person) -> None:
    for node in held_by(tree, decision):
        if node.is_open:
            lifecycle.stop(tree, node, f"{by.name} kept it stopped.", by)
            lifecycle.tell_parent(
                tree, node, f"{by.name} kept {node.ref} stopped. Do not start it another way."
            )
    holds.lift(tree, tree.root, lambda hold: hold == Hold("refusal", decision.id))


def _hold(tree: Tree, gate: Node, node: Node) -> None:
    assert gate.refusal
    purpose = Decision("release", gate.id)
    # Everything held in one command shares the question, which is sent only when the command ends.
    unsent = (each for each in tree.each(tree.open_decisions) if each.status == "blocked")
    decision = next((each for each in unsent if each.decision == purpose), None) or lifecycle.add_decision(
        tree,
        tree.ancestors(gate)[0],
        purpose,
        f"Approval {gate.ref} was not given, and the agent now wants to start other work. Release it?",
        Question("choice", gate.refusal.people, options=(RELEASE, KEEP_STOPPED), quorum=gate.refusal.quorum),
    )
    hold = Hold("refusal", decision.id)
    if hold not in node.holds:
        holds.place(tree, node, hold)
        entry = f"{node.ref} {node.goal}" + (f": {node.prompt}" if node.prompt else "")
        tree.change(decision, prompt=f"{decision.prompt}\n\n{entry}".strip())
