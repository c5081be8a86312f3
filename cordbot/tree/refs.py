"""Turns the ids and labels that an agent writes into nodes, within that agent's authority."""

import re
from collections.abc import Iterable

from cordbot.errors import Refused
from cordbot.tree.model import AgentNode, Node
from cordbot.tree.tree import Tree

ID = re.compile(r"#?([0-9]{1,9})")


def listed(nodes: Iterable[Node], limit: int = 20) -> str:
    refs = [node.ref for node in nodes]
    return ", ".join(refs[:limit]) + (f" and {len(refs) - limit} more" if len(refs) > limit else "")


def find(tree: Tree, scope: Node, ref: str) -> Node:
    """Any node by id, or one of `scope`'s children by label."""
    ref = ref.strip()
    if by_id := ID.fullmatch(ref):
        if node := tree.nodes.get(int(by_id[1])):
            return node
        raise Refused(f"There is no node {ref}. Call read_tree for the ids.")
    if node := tree.labelled(scope, ref):
        return node
    labels = [child.label for child in tree.children(scope) if child.label]
    known = f"Labels in use: {', '.join(labels[:30])}." if labels else "No labels are in use."
    raise Refused(f"No child of {scope.ref} has the label {ref!r}. {known} Create it first, or use its id.")


def child(tree: Tree, parent: AgentNode, ref: str) -> Node:
    node = _current(find(tree, parent, ref))
    if node.parent != parent.id:
        raise Refused(
            f"{node.ref} is not a child of {parent.ref}; only those can be named here. "
            "To use another node's result, read_node it and put what matters in the prompt."
        )
    return node


def children(tree: Tree, parent: AgentNode, refs: Iterable[str]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(child(tree, parent, ref).id for ref in refs))


def descendant(tree: Tree, agent: AgentNode, ref: str) -> Node:
    node = find(tree, agent, ref)
    if not any(ancestor is agent for ancestor in tree.ancestors(node)):
        raise Refused(
            f"You can change only your own descendants, and {node.ref} is not one. "
            'Ask your parent to do it: ask with to="parent".'
        )
    return _current(node)


def _current(node: Node) -> Node:
    if node.superseded:
        raise Refused(f"{node.ref} belongs to an attempt that has been redone. Create a new node instead.")
    return node
