"""What becomes of a question while somebody who owes an answer to it is away."""

from collections.abc import Iterable
from dataclasses import replace

from cordbot.tree import forms, lifecycle
from cordbot.tree.model import Absence, AnyQuestion, Person, Question
from cordbot.tree.tree import Tree

# The engine's other decisions are the requester's own, or belong to the very people whom a program named.
_APPROVING = ("release", "action", "repeat")


def note_absences(tree: Tree, node_id: int, epoch: int, absences: Iterable[Absence]) -> list[Absence]:
    """Asks each delegate in the absent person's place, where the rules allow. Returns what was news."""
    node = tree.asked(node_id)
    if not (node.awaits_people and node.epoch == epoch):
        return []
    noted = []
    for wished in absences:
        if absence := as_allowed(tree, node, wished):
            _note(tree, node, absence)
            noted.append(absence)
    if noted and node.parent is not None and not node.decision:
        # The asker is woken only if nothing else would move the question on before they are back.
        is_stuck = node.due_at is None and _needs_the_absent(node.question, tree.now)
        news = " ".join([f"About {node.ref}:", *map(described, noted)])
        lifecycle.tell(tree, tree.agent(node.parent), news, wakes=is_stuck)
    return noted


def as_allowed(tree: Tree, node: AnyQuestion, absence: Absence) -> Absence | None:
    """Returns it without a delegate who may not stand in here, or None if it would change nothing."""
    if all(person.id != absence.person.id for person in node.question.missing):
        return None
    if absence.delegate and not _may_stand_in(tree, node, absence, absence.delegate):
        absence = replace(absence, delegate=None)
    return None if absence in node.question.absences else absence


def described(absence: Absence) -> str:
    then = f", so {absence.delegate.name} is asked instead" if absence.delegate else ", and nobody stands in"
    return f"{absence.person.name} is away through {absence.last_day}{then}."


def _may_stand_in(tree: Tree, node: AnyQuestion, absence: Absence, delegate: Person) -> bool:
    question = node.question
    if question.rows:
        return True  # Each row is confirmed by itself, so somebody who has rows can take more.
    # One person's press must never fill two places in a quorum.
    if question.answer_of(delegate.id) or any(each.id == delegate.id for each in question.assignees):
        return False
    if not (node.is_approval or node.decision):
        return True
    if node.decision and node.decision.purpose not in _APPROVING:
        return False
    # An approval that was lent to somebody is not theirs to lend on.
    if not absence.approvals or delegate.id == tree.run.requester.id or question.stood_for(absence.person.id):
        return False
    if node.decision and node.decision.call_id:
        calls = tree.agent(node.decision.subject).calls
        approvers = next(call.approvers for call in calls if call.id == node.decision.call_id)
        return any(each.id == delegate.id for each in approvers)
    return True


def _note(tree: Tree, node: AnyQuestion, absence: Absence) -> None:
    question, absent = node.question, absence.person
    assignees = (absence.delegate or each if each.id == absent.id else each for each in question.assignees)
    others = (each for each in question.absences if each.person.id != absent.id)
    changed = replace(question, assignees=tuple(assignees))
    if question.rows and absence.delegate:
        changed = forms.handed_over(question, [absent], absence.delegate)
    tree.change(node, question=replace(changed, absences=(*others, absence)))
    tree.record("away", node, described(absence))


def _needs_the_absent(question: Question, now: float) -> bool:
    away = {each.person.id for each in question.absences if each.until > now}
    present = [person for person in question.assignees if person.id not in away]
    needed = len(question.assignees) if question.quorum == "all" else question.quorum
    return not question.anyone and len(present) < needed
