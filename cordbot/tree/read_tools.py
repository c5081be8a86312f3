"""`read_tree` and `read_node`."""

from textwrap import shorten

from cordbot.tree import refs
from cordbot.tree.model import AgentNode, Node
from cordbot.tree.questions import spoken, visible_answers
from cordbot.tree.results import as_text
from cordbot.tree.text import dollars, page
from cordbot.tree.tool_fields import ReadNode, ReadTree
from cordbot.tree.tree import Tree


def read_node(tree: Tree, agent: AgentNode, call: ReadNode) -> str:
    return page(_in_full(tree, refs.find(tree, agent, call.node)), call.offset)


def read_tree(tree: Tree, agent: AgentNode, call: ReadTree) -> str:
    lines = (
        "  " * node.depth + _in_brief(node) + (" <- you" if node is agent else "")
        for node in tree.subtree(tree.root)
    )
    run = tree.run
    spent = f"Spent {dollars(run.spent, run.cost_is_estimate)} of ${run.budget:.2f}."
    return page("\n".join([spent, *lines]), call.offset)


def _in_brief(node: Node) -> str:
    label = f" ({node.label})" if node.label else ""
    after = f", after {', '.join(f'#{each}' for each in node.blocked_by)}" if node.blocked_by else ""
    kind = node.question.kind if node.question else node.kind
    return f"{node.ref}{label} [{kind}, {node.state}{after}] {shorten(node.goal[:400], 160, placeholder='…')}"


def _in_full(tree: Tree, node: Node) -> str:
    question = node.question
    parts = {
        "Superseded": "its parent was redone" if node.superseded else "",
        "Reason": node.reason,
        "Result": as_text(node.result),
        "Files": ", ".join(node.files),
        "Sources": ", ".join(source.url for source in node.sources),
        "Goal": node.goal,
        "Prompt": node.prompt,
        "Options": " | ".join(question.options) if question else "",
        "Asked of": ", ".join(person.name for person in question.assignees) if question else "",
        "Answers so far": "; ".join(
            f"{a.by.name}: {spoken(a)}" for a in visible_answers(node) if node.is_open
        ),
        "Children": refs.listed(tree.children(node), most=200),
    }
    return "\n".join([_in_brief(node), *(f"{name}: {text}" for name, text in parts.items() if text)])
