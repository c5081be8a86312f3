"""A playbook's first draft, from a run."""

from collections.abc import Mapping

from cordbot.interfaces.slack.views.text import line, unescape
from cordbot.tree.model import Node
from cordbot.tree.text import one_line
from cordbot.tree.tree import Tree

MAX_STEPS = 40


def draft(tree: Tree) -> tuple[str, str, str]:
    """A name, the goal, and an outline of the steps. No result or answer goes into it."""
    work = [node for node in tree.subtree(tree.root)[1:] if node.status != "stopped"]
    deepest = max((n for n in range(1, 6) if sum(node.depth <= n for node in work) <= MAX_STEPS), default=1)
    steps = [node for node in work if node.depth <= deepest]
    numbers = {node.id: number for number, node in enumerate(steps, start=1)}
    plan = "\n".join(_step(node, numbers) for node in steps)
    return one_line(tree.root.goal, 60), tree.root.goal, plan


def _step(node: Node, numbers: Mapping[int, int]) -> str:
    # Agents may fetch the links in a playbook, so none that a model wrote goes into one.
    text = unescape(line(node.goal, 200, "hidden"))
    if question := node.question:
        who = ", ".join(person.name for person in question.assignees[:5]) or "anyone"
        lead = {"approval": f"Get approval from {who}", "task": f"Task for {who}"}
        text = text if question.to_parent else f"{lead.get(question.kind, f'Ask {who}')}: {text}"
    after = ", ".join(str(numbers[each]) for each in node.blocked_by if each in numbers)
    step = f"{'  ' * (node.depth - 1)}{numbers[node.id]}. {text}"
    return f"{step} (after {after})" if after else step
