"""How a question gathers its answers and closes: quorums, refusals and deadlines."""

import re
from dataclasses import replace
from typing import Literal

from cordbot.tree import anonymous_polls, forms, lifecycle
from cordbot.tree.model import (
    Answer,
    AnyQuestion,
    Node,
    Person,
    Question,
    QuestionNode,
    Refusal,
)
from cordbot.tree.result_validation import as_text
from cordbot.tree.tree import Tree, given_to

_VERDICTS = {
    "approve": "Approved",
    "changes": "Requested changes",
    "reject": "Rejected",
    "unknown": "Does not know",
    "decline": "Declined",
}
_WHAT_NEXT = {
    "changes": "Call retry on the work that was shown, or modify the approval if it shows your own draft; "
    "the same people are then asked again.",
    "reject": "Nothing behind it may run. Stop that work and report.",
    "expired": "Nothing behind it may run. Retry it to ask again, or stop that work and report.",
}


def spoken(answer: Answer) -> str:
    """An answer in words, without its author."""
    said = "; ".join(filter(None, (*answer.choices, answer.text)))
    words = ": ".join(filter(None, (_VERDICTS.get(answer.verdict), said)))
    return f"{words} (files: {', '.join(answer.files)})".strip() if answer.files else words


def visible_answers(node: Node) -> tuple[Answer, ...]:
    return () if node.question is None or (node.question.hidden and node.is_open) else node.question.answers


def store_answer(tree: Tree, node: AnyQuestion, answer: Answer) -> None:
    others = (each for each in node.question.answers if each.by.id != answer.by.id)
    tree.change(node, question=replace(node.question, answers=(*others, replace(answer, at=tree.now))))
    tree.record("answered", node, "" if node.question.hidden else spoken(answer), answer.by)


def confirm_rows(tree: Tree, node: QuestionNode, given: Answer) -> None:
    """An owner has answered once they have confirmed all their rows, or left the rest."""
    if given.verdict == "answer":
        tree.change(node, question=forms.confirmed(tree, node, given))
    own = forms.rows_of(node.question, given.by.id)
    done = [row for row in own if row.confirmed_by]
    if given.verdict == "answer" and len(done) < len(own):
        tree.record("answered", node, forms.progress(own), given.by)
        return
    store_answer(
        tree, node, Answer(given.by, text=forms.progress(own)) if done else Answer(given.by, "unknown")
    )
    close_if_decided(tree, node)


def has_quorum(question: Question) -> bool:
    if question.quorum == "all":
        return not (question.anyone or question.missing)
    return len(question.useful_answers) >= question.quorum


def close_if_decided(tree: Tree, node: QuestionNode) -> None:
    question = node.question
    refusing = [answer for answer in question.answers if answer.verdict in ("changes", "reject")]
    nobody_left = not (question.anyone or question.missing)
    if refusing:
        rejected = any(answer.verdict == "reject" for answer in refusing)
        _refuse(tree, node, "reject" if rejected else "changes", tuple(each.by for each in refusing), "all")
    elif nobody_left and question.backup and not question.useful_answers:
        _move_to_backup(tree, node)
    elif nobody_left and question.kind == "task" and not question.useful_answers:
        lifecycle.fail(tree, node, _summary(question))
    elif has_quorum(question) or (nobody_left and question.kind != "approval"):
        close(tree, node)


def close(tree: Tree, node: AnyQuestion, by: Person | None = None) -> None:
    """Complete the question with the answers it has."""
    question = node.question
    if question.anonymous:
        anonymous_polls.close(tree, node, by)
        return
    if node.refusal:
        tree.change(node, refusal=None)
    tree.change(node, files=tuple(name for answer in question.answers for name in answer.files))
    lifecycle.end(tree, node, "complete", result_of(question), by=by)


def result_of(question: Question) -> str:
    """What agents are given of a completed question."""
    if question.rows:
        return "\n".join([forms.summary(question), *remarks(question)])
    if question.assumed:
        assumed = f"Assumed, because nobody answered in time: {question.default}"
        return "\n".join([assumed, *remarks(question)])
    lines = [_summary(question) or "Nobody answered."]
    for handover in question.handovers:
        lines.append(f"{handover.by.name} handed this on to {handover.to.name}.")
        reasons = (each for each in question.remarks if each.aside and each.by.id == handover.by.id)
        lines += (f"{each.by.name} (when handing it on): {each.text}" for each in reasons)
    if question.silent and not has_quorum(question):
        lines.append(f"No answer from: {', '.join(person.name for person in question.silent)}")
    return "\n".join(lines)


def remarks(question: Question) -> list[str]:
    """A line for each typed reply that is not part of an answer, marked as what it is."""
    settled = {answer.by.id for answer in question.answers} | {each.by.id for each in question.handovers}
    return [
        f"{each.by.name} ({'late' if each.late else 'unconfirmed'}): {each.text}"
        for each in question.remarks
        if not (each.aside and each.by.id in settled)
    ]


def under_review(tree: Tree, node: Node) -> list[str]:
    """The sentences that an approval shows its reviewers."""
    shown = "\n".join([*(as_text(each.result) for each in given_to(tree, node)), node.prompt, node.goal])
    return [each.strip() for each in re.split(r"(?<=[.!?])\s+|(?<=。)|\n", shown) if each.strip()]


def expire(tree: Tree, node: QuestionNode) -> None:
    question = node.question
    if question.kind != "approval" and (question.has_findings or question.anonymous):
        close(tree, node)
    elif question.backup:
        _move_to_backup(tree, node)
    elif question.kind == "approval":
        _refuse(tree, node, "expired", question.assignees or (tree.run.requester,), question.quorum)
    elif question.default is not None:
        tree.change(node, question=replace(question, assumed=True))
        lifecycle.end(tree, node, "complete", result_of(node.question))
    else:
        lifecycle.fail(tree, node, "\n".join(["Nobody answered before the deadline.", *remarks(question)]))


def _summary(question: Question) -> str:
    answers = (f"{answer.by.name}: {spoken(answer)}" for answer in question.answers)
    return "\n".join([*answers, *remarks(question)])


def _refuse(
    tree: Tree,
    node: QuestionNode,
    verdict: Literal["changes", "reject", "expired"],
    people: tuple[Person, ...],
    quorum: int | Literal["all"],
) -> None:
    assert node.parent is not None
    result = _summary(node.question)
    if verdict == "expired":
        result = f"{result}\nNot approved before the deadline.".strip()
    binds = node.refusal.binds if node.refusal else (node.parent,)
    reviewed = "\n".join(under_review(tree, node)) if verdict == "changes" else ""
    tree.change(node, refusal=Refusal(verdict, people, quorum, binds, reviewed))
    lifecycle.end(tree, node, "rejected", result)
    lifecycle.tell_parent(tree, node, f"Approval {node.ref} was not given. {result}\n{_WHAT_NEXT[verdict]}")


def _move_to_backup(tree: Tree, node: QuestionNode) -> None:
    question = node.question
    assert node.started_at is not None
    absent = question.missing
    staying = [person for person in question.assignees if person not in absent]
    needed = question.quorum
    if needed == "all":
        # Somebody must take the absent people's place, or their silence would approve.
        needed = len(staying) + node.is_approval
    if len({each.id for each in (*staying, *question.backup)}) < needed:
        staying = list(question.assignees)  # A backup never lowers the quorum.
    assignees = tuple({person.id: person for person in (*staying, *question.backup)}.values())
    time_allowed = node.deadline.due(node.started_at) - node.started_at if node.deadline else 0
    tree.change(
        node,
        question=replace(question, assignees=assignees, backup=(), passed_over=absent),
        due_at=tree.now + time_allowed if time_allowed > 0 else None,
        held_at=node.held_at and tree.now,
    )
    tree.record(
        "reassigned", node, f"Moved to the backup, {', '.join(each.name for each in question.backup)}."
    )
    close_if_decided(tree, node)
