"""Words a question's small print: what it is called, what it still needs, and how it ended."""

from datetime import date

from cordbot.interfaces.slack.views import words
from cordbot.interfaces.slack.views.text import line
from cordbot.tree import forms, redo
from cordbot.tree.final_record import why_ended
from cordbot.tree.model import Absence, Node, Question
from cordbot.tree.tree import Tree


def called(node: Node) -> str:
    if node.decision:
        return "a decision"
    if node.is_approval:
        return f"approval {node.ref}"
    return f"question {node.ref}" if node.kind == "ask" else f"task {node.ref}"


def label(node: Node) -> str:
    return f"*{'Decision' if node.decision else called(node).capitalize()}*"


def standing(node: Node, question: Question) -> list[str]:
    terms = [label(node)]
    if not node.is_open:
        return terms
    useful = len(question.useful_answers)
    noun = "approval" if question.kind == "approval" else "answer"
    count = len(question.answers)
    if question.anonymous:
        terms.append("anonymous poll")  # A count that rose would show when each vote came in.
    elif question.rows:
        terms.append(forms.progress(question.rows))
    elif question.quorum == 1:
        if len(question.assignees) > 1:
            terms.append("one of you is enough")
    elif question.hidden or question.is_open_poll:
        # Progress towards a quorum would give away who did not know.
        terms.append(f"{words.counted(count, noun)} so far")
    elif question.quorum != "all":
        terms.append(f"{useful} of {question.quorum} {noun}s so far")
    elif len(question.assignees) > 1:
        terms.append(f"{count} of {len(question.assignees)} {noun}s so far")
    if away := [
        _away(each) for each in question.absences if each.delegate or each.person in question.missing
    ]:
        terms.append(words.series(away, 3))
    if question.hidden and not question.anonymous:
        terms.append("answers stay hidden until it closes")
    if node.due_at:
        terms.append("its deadline is paused" if node.holds else _deadline(node.due_at, question))
    return terms


def _away(absence: Absence) -> str:
    if absence.delegate:
        return f"{words.name(absence.delegate)} stands in for {words.name(absence.person)}"
    last_day = date.fromisoformat(absence.last_day)
    return f"{words.name(absence.person)} is away through {last_day.day} {last_day:%B}"


def _deadline(due_at: float, question: Question) -> str:
    due = f"due {words.moment(due_at)}"
    if question.backup:
        return f"{due}, then it goes to {words.names(question.backup, 3)}"
    return f"{due}, then Cord assumes “{line(question.default, 150)}”" if question.default else due


def redone_with(tree: Tree, node: Node) -> str:
    """Names all that changing the node's result would cost."""
    users, discarded = redo.resting_on(tree, node), redo.discarded_with(tree, node)
    answers = (answer for each in (*users, *discarded) if each.question for answer in each.question.answers)
    authors = list({answer.by.id: answer.by for answer in answers}.values())
    lists = {
        "This will be redone too": words.steps(users, 8),
        "These steps will be discarded": words.steps(discarded, 8),
        "Answers will be lost from": words.names(authors, 5),
        "Once approved, this starts after all": words.steps(redo.abandoned_behind(tree, node), 5),
    }
    if lines := [f"*{heading}:* {listed}" for heading, listed in lists.items() if listed]:
        return "\n".join(lines)
    if node.parent is None:
        return "The whole run starts again."
    parent = tree[node.parent]
    if node.reported or not parent.is_open:
        return f"{words.titled(parent, 80)} has used it, and will be given the new result."
    return "No other step has used it yet."


def ending(node: Node, question: Question) -> str:
    if question.assumed:
        return f"Nobody answered in time, so Cord assumed “{line(question.default or '', 500)}”"
    if node.refusal and node.refusal.verdict == "expired":
        return "Not approved before the deadline"
    if node.status not in ("complete", "rejected"):
        return line(why_ended(node) or "No longer needed.", 300)
    if node.decision:
        return "" if question.answers else line(str(node.result), 300)
    awaited = question.silent if question.quorum != 1 or not question.answers else ()
    if not (awaited or node.ended_by):
        return ""
    closer = f"Closed by {words.name(node.ended_by)}" if node.ended_by else "Closed"
    return closer + (f"; no answer from {words.names(awaited)}" if awaited else "")
