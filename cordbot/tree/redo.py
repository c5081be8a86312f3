"""Opening an ended node again, along with everything that rested on its result."""

from dataclasses import replace

from cordbot.tree import lifecycle
from cordbot.tree.model import Node, Person, Previous, Refused
from cordbot.tree.tree import Tree


def resting_on(tree: Tree, node: Node) -> list[Node]:
    """The nodes that start afresh if this one's result changes, at its own level and at each level above."""
    return [user for level in _changing_line(tree, node) for user in _users(tree, level)]


def needs_confirming(tree: Tree, node: Node) -> list[Node]:
    """The approvals given and the outside actions taken that rest on this node's result."""
    redone = [below for top in (node, *resting_on(tree, node)) for below in tree.subtree(top)]
    return [
        each
        for each in (*redone, *_changing_line(tree, node)[1:])
        if each.acted_outside or (each is not node and each.is_approval and each.status == "complete")
    ]


def check_possible(tree: Tree, node: Node) -> None:
    if node.superseded:
        raise Refused(f"{node.ref} belongs to an attempt that has already been redone.")
    for ancestor in tree.ancestors(node):
        if ancestor.status in ("failed", "stopped", "skipped"):
            raise Refused(
                f"{node.ref} is part of {ancestor.ref}, which is {ancestor.status}. Redo that instead."
            )


def redo(tree: Tree, node: Node, reason: str, by: Person | Node) -> list[Node]:
    """Returns the nodes that start afresh, this one first."""
    users = withdraw(tree, node, f"{node.ref} is being redone: {reason}", by)
    _reopen(tree, node, reason, by, set())
    return [node, *users]


def withdraw(tree: Tree, node: Node, news: str, by: Person | Node) -> list[Node]:
    """Take back the node's result: its users start afresh and its ancestors are told."""
    check_possible(tree, node)
    line, users = _changing_line(tree, node), resting_on(tree, node)
    changing = {each.id for each in (*line, *users)}
    for user in users:
        _reopen(tree, user, f"Its input changed, because {news}", by, changing)
    for ancestor in tree.ancestors(node):
        if ancestor is by:
            break
        if not ancestor.is_open:
            tree.record("redone", ancestor, news, by if isinstance(by, Person) else None)
            tree.change(ancestor, status="waiting", result=None, reason="", ended_at=None, wait=None, turns=0)
        # It has nothing to do until the redone work ends, so this alone does not cost it a call.
        lifecycle.tell(tree, ancestor, news, wakes=False)
    return users


def _changing_line(tree: Tree, node: Node) -> list[Node]:
    return [node, *(ancestor for ancestor in tree.ancestors(node) if not ancestor.is_open)]


def _users(tree: Tree, node: Node) -> list[Node]:
    if node.parent is None:
        return []
    used_by: dict[int, list[Node]] = {}
    for sibling in tree.children(tree[node.parent]):
        # A skipped node is given nothing, but passes on the blocking of what it waited for.
        sources = sibling.blockers if sibling.status == "skipped" else [each for each, _ in sibling.inputs]
        for source in sources:
            used_by.setdefault(source, []).append(sibling)
    reached = tree.reach([node], lambda source: used_by.get(source.id, ()))
    return [user for user in reached[1:] if user.status not in ("skipped", "stopped")]


def _reopen(tree: Tree, node: Node, reason: str, by: Person | Node, changing: set[int]) -> None:
    person = by if isinstance(by, Person) else None
    for below in reversed(tree.subtree(node)[1:]):
        if below.is_open and person:
            lifecycle.end(tree, below, "stopped", reason=f"{node.ref} is being redone.")
        elif below.is_open:
            lifecycle.stop_one(tree, below, f"{node.ref} is being redone.", None)
        tree.change(below, superseded=True)
        if below.question and below.started_at is not None:
            tree.record("withdrawn", below)
    lifecycle.halt(tree, node)
    if node.question and node.started_at is not None:
        tree.record("withdrawn", node)
    tree.record("redone", node, reason, person)
    tree.change(
        node,
        status="blocked",
        epoch=node.epoch + 1,
        previous=Previous(node.result, reason),
        redone_inputs=tuple(
            each for each, _ in node.inputs if each in changing and each not in node.blocked_by
        ),
        question=node.question and replace(node.question, answers=(), assumed=False),
        **_FRESH,
    )


_FRESH = {
    name: getattr(Node, name)
    for name in (
        *("inputs", "result", "reason", "ended_by", "reported", "sources", "files", "started_at", "ended_at"),
        *("conversation", "briefing", "turns", "calls", "wait", "strikes", "resumable"),
    )
}
