"""Holding a subtree: nothing in it starts and its deadlines stand still."""

from collections.abc import Callable

from cordbot.tree.model import Hold, Node
from cordbot.tree.tree import Tree


def place(tree: Tree, node: Node, hold: Hold) -> None:
    for each in tree.subtree(node):
        if hold not in each.holds:
            tree.change(each, holds=(*each.holds, hold), held_at=each.held_at if each.holds else tree.now)


def lift(tree: Tree, node: Node, lifted: Callable[[Hold], bool]) -> None:
    for each in tree.subtree(node):
        kept = tuple(hold for hold in each.holds if not lifted(hold))
        if kept == each.holds:
            continue
        tree.change(each, holds=kept)
        if not kept and each.held_at is not None:
            frozen_for = tree.now - each.held_at
            tree.change(
                each,
                held_at=None,
                due_at=each.due_at and each.due_at + frozen_for,
                wake_at=each.wake_at and each.wake_at + frozen_for,
            )
