"""What people do with questions: answer, change an answer, reassign, close."""

from dataclasses import replace

from cordbot.errors import InvalidAnswer, Refused
from cordbot.tree import (
    accounts,
    anonymous_polls,
    controls,
    engine_questions,
    forms,
    lifecycle,
    questions,
    redo,
)
from cordbot.tree.model import (
    Answer,
    AnyQuestion,
    Decision,
    Handover,
    Node,
    Person,
    Question,
)
from cordbot.tree.question_kinds import kind_of
from cordbot.tree.tool_fields import MAX_GOAL
from cordbot.tree.tree import Tree

VOTES_ARE_SHOWN = "This poll's hidden answers have been shown, so they can no longer be changed."


def answerable(tree: Tree, node_id: int, epoch: int, by: Person, changing: bool = False) -> AnyQuestion:
    """The question, if this person may answer it now, as it stood when they saw it."""
    node, question = _seen(tree, node_id, epoch)
    stands_in = (
        by.admin and node.decision is not None and node.decision.purpose in engine_questions.ADMINS_MAY_DECIDE
    )
    if not (question.may_answer(by.id) or stands_in):
        names = ", ".join(person.name for person in question.assignees)
        raise Refused(f"This question is for {names}. Only they can answer it.")
    if by.id in question.voters:
        raise Refused("You have already voted. The poll is anonymous, so your vote cannot be changed.")
    # Rows can be edited again for as long as their question is open.
    has_answered = question.answer_of(by.id) is not None and not question.rows
    if changing and has_answered and takes_changes(node):
        redo.check_possible(tree, node)
        return node
    if changing and has_answered and _votes_are_shown(node):
        raise Refused(VOTES_ARE_SHOWN)
    if has_answered:
        raise Refused("You have already answered this question.")
    _check_open(node)
    return node


def takes_changes(node: Node) -> bool:
    """Whether those who have answered it may change their answers."""
    stands = node.status in ("waiting", "complete", "rejected")
    has_rows = bool(node.question and node.question.rows)
    return node.decision is None and stands and not (has_rows or _votes_are_shown(node))


def _votes_are_shown(node: Node) -> bool:
    """An approval does not count, since it can always be taken back."""
    return bool(node.question and node.question.hidden) and not (node.is_open or node.is_approval)


def can_be_reassigned(question: Question) -> bool:
    """A poll that is open to anyone waits for nobody, unless it also names people."""
    return not question.anonymous and (not question.is_open_poll or bool(question.missing))


def answer(tree: Tree, node_id: int, epoch: int, given: Answer, changing: bool = False) -> str:
    """Record an answer. Returns what, if anything, its author must be told."""
    node = answerable(tree, node_id, epoch, given.by, changing)
    given = forms.written_out(node.question, given)
    check_fits(node, given)
    if node.question.anonymous:
        anonymous_polls.vote(tree, node, given)
        return anonymous_polls.COUNTED
    if node.question.rows and not node.decision:
        questions.confirm_rows(tree, node, given)
        return ""
    if node.is_open:
        questions.store_answer(tree, node, given)
        if node.decision:
            engine_questions.decide(tree, node, given)
        else:
            questions.close_if_decided(tree, node)
        return ""
    assert not node.decision  # A decision takes no changed answers.
    earlier = node.question.answer_of(given.by.id)
    if earlier and replace(earlier, at=0, by=given.by, parts=()) == given:
        _take_back_unconfirmed(tree, node, given.by)
        return "That is the answer you already gave, so nothing changed."
    # Taking back an approval cannot wait for anyone.
    withdrawn = given.verdict in ("changes", "reject")
    wish = Decision("redo", node.id, by=given.by, answer=given)
    if not withdrawn and (held_up := controls.confirm_first(tree, node, wish)):
        return held_up
    redo.change_answer(tree, node, given)
    return ""


def reassign(tree: Tree, node_id: int, epoch: int, by: Person, to: Person) -> None:
    """An assignee hands over their own part; the requester or an admin, that of all who have not answered."""
    node, question = _seen(tree, node_id, epoch)
    _check_open(node)
    if question.anonymous:
        raise Refused("An anonymous poll cannot be reassigned.")
    if node.decision and node.decision.purpose in accounts.PURPOSES:
        raise Refused("A question about an account cannot be reassigned.")
    if node.decision and node.decision.purpose == "sign_off":
        raise Refused("A program asked for these very approvers, so this cannot be reassigned.")
    if not can_be_reassigned(question):
        raise Refused("This poll is open to anyone here. To bring it to someone, mention them.")
    owes_answer = any(person.id == by.id for person in question.missing)
    is_gate = question.kind == "approval" or node.decision is not None
    if not (owes_answer or by.admin or (by.id == tree.run.requester.id and not is_gate)):
        who = "its assignee or an admin" if is_gate else "the requester, its assignee or an admin"
        raise Refused(f"Only {who} can reassign this.")
    lender = question.stood_for(by.id) if is_gate and not by.admin else None
    if lender and lender.id != to.id:
        raise Refused(f"You stand in for {lender.name}, so you can only hand this approval back to them.")
    leaving = [person for person in question.missing if person.id == by.id or not owes_answer]
    if question.rows and (others := [person for person in leaving if person.id != to.id]):
        # Rows may also go to somebody who has rows of their own.
        tree.change(node, question=forms.handed_over(question, others, to))
        tree.record("reassigned", node, f"{by.name} reassigned unconfirmed rows to {to.name}.", by)
        return
    if any(person.id == to.id for person in question.assignees):
        raise Refused(f"{to.name} is already asked.")
    if question.answer_of(to.id):
        raise Refused(f"{to.name} has already answered.")
    staying = [person for person in question.assignees if person not in leaving]
    needed = len(question.assignees) if question.quorum == "all" else question.quorum
    if len(staying) + 1 < needed:
        if question.quorum == "all":
            raise Refused("Everyone asked must answer this, so each of them hands over their own part.")
        staying = list(question.assignees)  # Reassigning never lowers the quorum.
    handovers = (*question.handovers, *([Handover(by, to)] if owes_answer and not is_gate else []))
    # What they typed stays with a handover as its reason.
    is_handover = handovers != question.handovers
    remarks = tuple(
        each for each in question.remarks if is_handover or not (each.aside and each.by.id == by.id)
    )
    question = replace(question, assignees=(*staying, to), handovers=handovers, remarks=remarks)
    tree.change(node, question=question)
    tree.record("reassigned", node, f"{by.name} reassigned it to {to.name}.", by)


def close_now(tree: Tree, node_id: int, epoch: int, by: Person) -> None:
    node, question = _seen(tree, node_id, epoch)
    controls.check_in_charge(tree, by, "close a question")
    _check_open(node)
    if node.decision or not kind_of(question).closes_early:
        raise Refused("This one needs its assignee's own decision, so it cannot be closed early.")
    questions.close(tree, node, by)


def undeliverable(tree: Tree, node_id: int, epoch: int, reason: str) -> None:
    """Nobody who is asked can ever answer: go on as if the deadline had come."""
    node, question = _seen(tree, node_id, epoch)
    _check_open(node)
    if node.decision:
        raise Refused("An admin can reassign this decision.")
    if question.backup or question.kind == "approval":
        lifecycle.tell_parent(tree, node, f"{node.ref} could not be asked: {reason}")
        questions.expire(tree, node)
    else:
        lifecycle.fail(tree, node, reason)


def _seen(tree: Tree, node_id: int, epoch: int) -> tuple[AnyQuestion, Question]:
    node = tree.nodes.get(node_id)
    if node is None or node.question is None or node.question.to_parent or node.epoch < epoch:
        raise Refused("There is no such question.")
    if node.epoch != epoch or node.superseded:
        raise Refused("The work behind this question has been redone, so it no longer applies.")
    return node, node.question


def _check_open(node: Node) -> None:
    if node.status == "blocked":
        raise Refused("This question has not been asked yet.")
    if node.status in ("stopped", "skipped"):
        raise Refused(f"This question was {node.status}, so it takes no more answers.")
    if not node.is_open:
        raise Refused("This question has already closed.")


def check_fits(node: AnyQuestion, given: Answer) -> None:
    question = node.question
    kind = kind_of(question)
    if given.verdict not in kind.verdicts:
        raise InvalidAnswer("That is not one of the ways to answer this question.")
    if not set(given.choices) <= set(question.options):
        raise InvalidAnswer("That is not one of the options.")
    if len(given.choices) > 1 and not question.multiple:
        raise InvalidAnswer("Pick one option.")
    if node.decision and question.options and not (given.choices and given.verdict == "answer"):
        raise InvalidAnswer(f"Pick one of: {', '.join(question.options)}.")
    if len(given.text) > MAX_GOAL:
        raise InvalidAnswer(f"An answer can have {MAX_GOAL:,} characters; this one has {len(given.text):,}.")
    if given.verdict == "answer" and not question.fields:
        kind.check(given)


def _take_back_unconfirmed(tree: Tree, node: Node, by: Person) -> None:
    for asked in tree.deciding():
        change = asked.decision.answer if asked.decision.subject == node.id else None
        if change and change.by.id == by.id:
            lifecycle.end(tree, asked, "stopped", reason=f"{by.name} keeps their answer.")
