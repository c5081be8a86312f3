"""What the engine's own records say of a run, for its final message and its exports."""

from dataclasses import dataclass

from cordbot.tree.model import Node, Source
from cordbot.tree.questions import spoken
from cordbot.tree.results import as_text
from cordbot.tree.tree import Tree


@dataclass(frozen=True)
class Record:
    decided: list[Node]
    assumed: list[Node]
    rejected: list[Node]
    skipped: list[Node]
    failed: list[Node]
    stopped: list[Node]
    notices: tuple[str, ...]
    sources: list[Source]
    seconds: float

    def sections(self) -> dict[str, list[str]]:
        """A line of plain text for each entry, under the headings that have any."""
        lines = {
            "Decided": [_entry(node, _answers(node)) for node in self.decided],
            "Assumed": [_entry(node, node.question.default) for node in self.assumed if node.question],
            "Rejected": [_entry(node, node.reason or as_text(node.result)) for node in self.rejected],
            "Skipped": [_entry(node, node.reason) for node in self.skipped],
            "Failed": [_entry(node, node.reason) for node in self.failed],
            "Stopped": [_entry(node, node.reason) for node in self.stopped],
            "Note": list(self.notices),
        }
        return {heading: entries for heading, entries in lines.items() if entries}


def record_of(tree: Tree) -> Record:
    nodes = tree.subtree(tree.root)
    work = nodes[1:]
    decisions = sorted((node for node in tree.nodes.values() if node.decision), key=lambda node: -node.id)

    def ended(status: str) -> list[Node]:
        return [node for node in work if node.status == status]

    return Record(
        decided=[
            node for node in (*work, *decisions) if node.status == "complete" and _answered_by_people(node)
        ],
        assumed=[node for node in work if node.question and node.question.assumed],
        rejected=ended("rejected") + [node for node in tree.each(tree.refused) if node.superseded],
        skipped=ended("skipped"),
        failed=ended("failed"),
        stopped=ended("stopped"),
        notices=tree.run.notices,
        sources=list({source.url: source for node in nodes for source in node.sources}.values()),
        seconds=(tree.root.ended_at or tree.now) - tree.run.created_at,
    )


def one_line(text: str, most: int) -> str:
    line = " ".join(text[: 4 * most].split())
    return line if len(line) <= most and len(text) <= 4 * most else line[: most - 1].rstrip() + "…"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def _answered_by_people(node: Node) -> bool:
    return bool(node.question and node.question.answers and not node.question.to_parent)


def _answers(node: Node) -> str:
    assert node.question
    return "; ".join(f"{answer.by.name}: {spoken(answer)}" for answer in node.question.answers)


def _entry(node: Node, outcome: str | None) -> str:
    subject = one_line(node.goal, 150) if node.decision else f"{node.ref} {one_line(node.goal, 150)}"
    return f"{subject} → {' '.join(outcome.split())}" if outcome else subject
