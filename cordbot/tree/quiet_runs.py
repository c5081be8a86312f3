"""A quiet run posts nothing until it asks somebody, says something, or ends with something to report."""

from collections.abc import Iterable

from cordbot.tree.model import Event
from cordbot.tree.result_validation import as_text
from cordbot.tree.tree import Tree

# The root is told to give exactly this as its result.
NOTHING_TO_REPORT = "[nothing to report]"


def has_something_to_report(tree: Tree) -> bool:
    return as_text(tree.root.result).strip("`*. \n").casefold() not in ("", NOTHING_TO_REPORT)


def stays_silent(tree: Tree, events: Iterable[Event]) -> bool:
    """Once its card has begun a thread, it is like any other run."""
    if not tree.run.quiet or tree.run.place is None or tree.run.place.thread:
        return False
    if any(event.kind == "said" for event in events):
        return False
    if any(node.awaits_people for node in tree.each(tree.alive)):
        return False
    return tree.root.is_open or (tree.root.status == "complete" and not has_something_to_report(tree))
