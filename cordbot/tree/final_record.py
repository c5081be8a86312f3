"""What the engine's own records say of a run, for its final message and its exports."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from cordbot.tree import recall
from cordbot.tree.file_coverage import gaps
from cordbot.tree.model import Answer, AnyQuestion, Node, Source
from cordbot.tree.questions import has_quorum, remarks, spoken
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import one_line
from cordbot.tree.tree import Tree

MAX_NAMES = 8
MAX_COMMENT = 300
MAX_FACTS = 3
MAX_FACT = 120
_HOUSEKEEPING = ("failure", "outage", "redo", "outreach")


@dataclass(frozen=True)
class Record:
    changed: list[Node]
    decided: list[AnyQuestion]
    unanswered: list[Node]
    assumed: list[AnyQuestion]
    rejected: list[Node]
    skipped: list[Node]
    failed: list[Node]
    stopped: list[Node]
    notices: tuple[str, ...]
    # A line about each memory that the results cite.
    recalled: list[str]
    sources: list[Source]
    seconds: float
    # Why the whole run ended early, which its entries need not repeat.
    ending: str

    def sections(self) -> dict[str, list[str]]:
        """A line of plain text for each entry, under the headings that have any."""
        lines = {
            "Changed": [_entry(node, each.text) for node in self.changed for each in node.revisions],
            "Decided": [_entry(node, _decision(node)) for node in self.decided],
            "Unanswered": [_entry(node, _silence(node)) for node in self.unanswered],
            "Assumed": [_entry(node, node.question.default) for node in self.assumed],
            "Rejected": [_entry(node, _objections(node)) for node in self.rejected],
            "Skipped": [_entry(node, why_ended(node)) for node in self.skipped],
            "Failed": [_entry(node, node.reason) for node in self.failed],
            "Stopped": [
                _entry(node, "" if self.ending.endswith(node.reason) else why_ended(node))
                for node in self.stopped
            ],
            "Relied on": self.recalled,
            "Note": list(self.notices),
        }
        return {heading: entries for heading, entries in lines.items() if entries}


def record_of(tree: Tree) -> Record:
    nodes = tree.subtree(tree.root)
    work = nodes[1:]
    decisions = sorted((node for node in tree.nodes.values() if node.decision), key=lambda node: -node.id)

    facts = _short_facts(work)

    def ended(status: str) -> list[Node]:
        return [node for node in work if node.state == status]

    return Record(
        changed=[node for node in nodes if node.revisions],
        decided=[
            node
            for node in (*work, *decisions)
            if node.question
            and node.status == "complete"
            and _answered_by_people(node)
            and not node.is_unanswered
            and (node.id in facts or _is_a_decision(tree, node))
        ],
        unanswered=[node for node in work if node.is_unanswered or _lacks_written_answers(tree, node)],
        assumed=[node for node in work if node.question and node.question.assumed],
        rejected=ended("rejected") + [node for node in tree.each(tree.refused) if node.superseded],
        skipped=ended("skipped"),
        failed=ended("failed"),
        stopped=ended("stopped"),
        recalled=[recall.described(tree, each) for each in recall.relied_on(tree)],
        notices=(*tree.run.notices, *gaps(tree.run)),
        sources=list({source.url: source for node in nodes for source in node.sources}.values()),
        seconds=(tree.root.ended_at or tree.now) - tree.run.created_at,
        ending=tree.root.reason,
    )


def why_ended(node: Node) -> str:
    """Its reason, for people. Which agent stopped it tells them nothing."""
    return "No longer needed." if node.reason_code == "not_needed" else node.reason


def why_redone(tree: Tree, node: Node) -> str:
    """What led to its present result, if that is not its first."""
    if not node.reopened:
        return node.previous.reason if node.previous else ""
    changed = [below for below in tree.subtree(node)[1:] if below.revisions]
    return " ".join(f"{below.ref}: {below.revisions[-1].text}" for below in changed)


def _answered_by_people(node: AnyQuestion) -> bool:
    return node.question.has_findings and not node.question.to_parent


def _is_a_decision(tree: Tree, node: AnyQuestion) -> bool:
    """What people wrote is material for the answer, and Retry or Redo decides nothing about its content."""
    if node.decision is None:
        return node.is_approval or bool(node.question.options or node.question.rows)
    if node.decision.call_id:
        caller = tree[node.decision.subject]
        # An action that was taken stays taken, even if its agent was redone.
        is_current = not caller.superseded and (caller.started_at or tree.now) <= (node.ended_at or 0)
        return is_current or any(each.verdict == "approve" for each in node.question.answers)
    return node.decision.purpose not in _HOUSEKEEPING


def _short_facts(work: list[Node]) -> set[int]:
    """One person's one-line answer settles something. Many written answers are a round of updates."""
    written = [
        (node, answer)
        for node in work
        if node.question and not (node.is_approval or node.question.options or node.question.to_parent)
        for answer in node.question.useful_answers
    ]
    return {
        node.id
        for node, answer in (written if len(written) <= MAX_FACTS else ())
        if node.question and len(node.question.assignees) == 1 and not node.question.anyone
        if len(answer.text) <= MAX_FACT and "\n" not in answer.text.strip()
    }


def _lacks_written_answers(tree: Tree, node: Node) -> bool:
    if not node.question or node.status != "complete" or node.question.assumed or _is_a_decision(tree, node):
        return False
    return not has_quorum(node.question) and bool(_missing(node))


def _answers(node: Node) -> tuple[Answer, ...]:
    return node.question.answers if node.question else ()


def _said(answers: Iterable[Answer]) -> str:
    brief = (replace(answer, text=one_line(answer.text, MAX_COMMENT)) for answer in answers)
    return "; ".join(f"{answer.by.name}: {spoken(answer)}" for answer in brief)


def _decision(node: AnyQuestion) -> str:
    if node.question.anonymous:
        return as_text(node.result).replace("\n", " ", 1).replace("\n", "; ")
    if node.question.rows:
        return as_text(node.result).partition("\n")[0]
    cut_short = not (node.decision or has_quorum(node.question))
    return "; ".join(filter(None, (_said(_answers(node)), _missing(node) if cut_short else "")))


def _silence(node: Node) -> str:
    if node.question and node.question.anonymous:
        return as_text(node.result)
    said = _answers(node) if node.is_unanswered else ()
    closer = f"Closed by {node.ended_by.name}" if node.ended_by else ""
    return "; ".join(filter(None, (closer, _said(said), _missing(node)))) or "Nobody answered"


def _missing(node: Node) -> str:
    if node.question is None:
        return ""
    names = [person.name for person in node.question.silent]
    more = f" and {len(names) - MAX_NAMES} more" if names[MAX_NAMES:] else ""
    silence = [f"no answer from {', '.join(names[:MAX_NAMES])}{more}"] if names else []
    return "; ".join([*(one_line(each, 200) for each in remarks(node.question)), *silence])


def _objections(node: Node) -> str:
    """Under the heading "Rejected", a rejection needs only its author and reason."""
    if node.refusal and node.refusal.verdict == "expired":
        return "Not approved before the deadline" + (f" ({said})" if (said := _said(_answers(node))) else "")
    if not any(answer.verdict == "reject" for answer in _answers(node)):
        return node.reason or as_text(node.result)
    return _said(
        replace(answer, verdict="answer", text=answer.text or "No") if answer.verdict == "reject" else answer
        for answer in sorted(_answers(node), key=lambda answer: answer.verdict != "reject")
    )


def _entry(node: Node, outcome: str | None) -> str:
    subject = one_line(node.title, 150) if node.decision else f"{node.ref} {one_line(node.title, 150)}"
    return f"{subject} → {' '.join(outcome.split())}" if outcome else subject
