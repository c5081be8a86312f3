"""The results that a node is shown."""

from cordbot.tree.model import Node
from cordbot.tree.tree import Tree


def given_to(tree: Tree, node: Node) -> list[Node]:
    """Its inputs, in order. A question brings the results it was shown with."""

    def inputs(of: Node) -> list[Node]:
        return tree.each(source for source, _ in of.inputs)

    given = tree.reach(inputs(node), lambda source: inputs(source) if source.kind == "ask" else ())
    return sorted(given, key=lambda source: source.id)
