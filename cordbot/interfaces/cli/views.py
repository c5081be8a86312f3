"""Trees and questions as Rich text. Nothing that a model or a person wrote is read as markup."""

from collections.abc import Iterable

from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.text import Text

from cordbot.errors import Refused
from cordbot.services import typed_answers
from cordbot.tree.final_record import record_of
from cordbot.tree.forms import drafts_in
from cordbot.tree.model import AnyQuestion, Event, Node
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import dollars, duration, one_line, printable
from cordbot.tree.tree import Tree, given_to

_LOOKS = {
    "blocked": ("○", "dim"),
    "running": ("●", "cyan"),
    "waiting": ("◐", "yellow"),
    "paused": ("‖", "yellow"),
    "complete": ("✓", "green"),
    "skipped": ("↷", "dim"),
    "rejected": ("✗", "red"),
    "failed": ("!", "red"),
    "stopped": ("■", "dim"),
}


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def node_line(node: Node, indent: int = 0) -> Text:
    symbol, style = ("-", "dim") if node.is_unanswered else _LOOKS[node.state]
    blockers = ", ".join(f"#{each}" for each in node.blocked_by[:8])
    after = f" after {blockers}" if blockers and node.state == "blocked" else ""
    why = f": {one_line(node.reason, 300)}" if node.reason else ""
    return Text.assemble(
        "  " * indent,
        (f"{symbol} {node.ref} ", style),
        printable(one_line(node.goal, 80)),
        (printable(f"  {node.kind}, {node.state}{after}{why}"), "dim"),
    )


def summary(tree: Tree) -> Text:
    run, elapsed = tree.run, duration((tree.root.ended_at or tree.now) - tree.run.created_at)
    spent = dollars(run.spent, run.cost_is_estimate)
    return Text(f"Run {run.id}: {tree.root.state} · {elapsed} · {spent} of ${run.budget:.2f}", "bold")


def tree_view(tree: Tree, height: int | None = None) -> RenderableType:
    nodes = tree.subtree(tree.root)
    if height and len(nodes) > height:
        nodes = [node for node in nodes if node.is_open][:height]
    lines = [*(node_line(node, node.depth) for node in nodes), summary(tree)]
    return Text("\n", no_wrap=height is not None, overflow="ellipsis").join(lines)


def record_lines(tree: Tree) -> list[Text]:
    record = record_of(tree)
    lines = [f"{heading}: {line}" for heading, entries in record.sections().items() for line in entries]
    lines += [f"Source: {source.title} {source.url}" for source in record.sources]
    return [Text(printable(line), "dim") for line in lines]


def question_view(tree: Tree, node: AnyQuestion, assignee: str) -> RenderableType:
    # Drafts are shown in the rows that they fill.
    shown = (_result_panel(each) for each in given_to(tree, node) if not drafts_in(each, node.question))
    options = (f"  {number}. {option}" for number, option in enumerate(typed_answers.choices(node), start=1))
    text = "\n".join(filter(None, (node.goal, node.prompt, *options)))
    title = f"{node.ref} for {assignee}" if node.decision is None else f"For {assignee}"
    body = Group(Text(printable(text), "bold"), Text(typed_answers.hint(node), "dim"))
    return Group(*shown, Panel(body, title=Text(printable(title)), title_align="left", border_style="yellow"))


def remarks(events: Iterable[Event]) -> list[Text]:
    """Returns what the root has told people with `say`."""
    return [Text.assemble(("Cord: ", "bold"), printable(each.text)) for each in events if each.kind == "said"]


def run_view(tree: Tree, events: Iterable[Event]) -> RenderableType:
    waiting = (
        Text(
            printable(
                f"Waiting on {', '.join(p.name for p in node.question.missing) or 'anyone'}: {node.goal}"
            )
        )
        for node in tree.each(tree.alive)
        if node.question and node.awaits_people
    )
    result = [_result_panel(tree.root)] if tree.root.result is not None else []
    return Group(tree_view(tree), *remarks(events), *waiting, *result, *record_lines(tree))


def node_view(tree: Tree, ref: str) -> RenderableType:
    node = next((each for each in tree.nodes.values() if ref in (each.ref, str(each.id), each.label)), None)
    if node is None:
        raise Refused(f"Run {tree.run.id} has no node {ref!r}. Its nodes are #0 to #{tree.next_id - 1}.")
    inputs = ", ".join(f"#{source}" for source, _ in node.inputs)
    cost = dollars(node.cost, node.cost_is_estimate, places=4)
    facts = {"Goal": node.goal, "Prompt": node.prompt, "Inputs": inputs, "Cost": cost}
    lines = (Text(printable(f"{name}: {text}")) for name, text in facts.items() if text)
    return Group(node_line(node), *lines, _result_panel(node))


def _result_panel(node: Node) -> Panel:
    title = Text(printable(f"{node.ref} {one_line(node.goal, 60)}"))
    text = as_text(node.result) or f"No result: it is {node.state}."
    return Panel(Text(printable(text)), title=title, title_align="left", border_style="dim")
