"""What becomes of the words that assignees type: answers, additions, late answers and remarks."""

from dataclasses import replace
from typing import Literal

from cordbot.errors import InvalidAnswer, Refused
from cordbot.tree import answering, forms, questions, redo
from cordbot.tree.model import Answer, AnswerPart, News, Node, Person, QuestionNode, Remark
from cordbot.tree.tool_fields import MAX_GOAL
from cordbot.tree.tree import Tree

# What a person's words would be to a question: their answer, more of it, an answer that comes after the
# close, or a comment on work that another reviewer has already sent back.
Standing = Literal["owed", "addition", "late", "review"]
# An answer takes additions for this long once its question has closed, or if it was given with a button.
ADDITION_SECONDS = 15 * 60
# A late answer opens a finished run again for this long.
LATE_SECONDS = 24 * 3_600
MAX_REMARKS, MAX_REMARK_LENGTH = 5, 4_000


def standing(tree: Tree, node: Node, person_id: str, message: str = "") -> Standing | None:
    """Returns None if the question has no use for their words. An edited `message` has no time limit."""
    if not isinstance(node, QuestionNode) or node.superseded:
        return None
    question = node.question
    if question.anonymous and not node.awaits_people:
        return None
    if all(each.id != person_id for each in question.assignees):
        stood_in_for = (each.person for each in question.absences if each.delegate)
        was_asked = any(each.id == person_id for each in (*question.passed_over, *stood_in_for))
        return "late" if was_asked and not (node.is_approval or question.anonymous or tree.finished) else None
    own = question.answer_of(person_id)
    if node.awaits_people and not own:
        return "owed"
    if tree.finished and not _can_reopen(tree):
        return None
    if node.is_approval:
        return "review" if is_being_revised(node) and not tree.finished else None
    if own:
        is_recent = tree.now < own.at + ADDITION_SECONDS or any(each.message == message for each in own.parts)
        can_grow = is_recent or (node.is_open and own.parts)
        if not (can_grow and answering.takes_changes(node)):
            return None
        return "late" if _is_under_approval(tree, node) else "addition"
    if node.is_open or node.started_at is None or node.status == "stopped":
        return None
    # Once enough people have answered, one more is not worth a new final answer.
    is_wanted = not questions.has_quorum(question) or (
        not tree.finished and tree.now < (node.ended_at or 0) + ADDITION_SECONDS
    )
    return "late" if is_wanted else None


def _is_under_approval(tree: Tree, node: QuestionNode) -> bool:
    """What approvers have been shown must not change beneath them, so more words are kept apart from it."""
    if node.is_open:
        return False
    gates = (each for each in redo.resting_on(tree, node) if each.is_approval)
    return any(each.status in ("waiting", "complete") for each in gates)


def candidates(tree: Tree, person_id: str, message: str = "") -> list[tuple[QuestionNode, Standing]]:
    """Returns the questions that this person's message could be about, with those that they owe first."""
    found = [
        (node, stands)
        for node in tree.nodes.values()
        if isinstance(node, QuestionNode) and (stands := standing(tree, node, person_id, message))
    ]
    return sorted(found, key=lambda each: (each[1] != "owed", each[0].id))


def is_being_revised(node: Node) -> bool:
    """Whether this approval was sent back for changes, and has not been asked again yet."""
    sent_back = node.refusal is not None and node.refusal.verdict == "changes"
    return sent_back and node.status in ("rejected", "blocked") and not node.superseded


def take(tree: Tree, node_id: int, epoch: int, given: Answer, message: str = "") -> Standing:
    """Puts the words to the use that the question has for them now. It never approves anything."""
    node = tree.nodes.get(node_id)
    stands = node and standing(tree, node, given.by.id, message)
    if not (stands and isinstance(node, QuestionNode)) or (node.epoch != epoch and stands != "review"):
        answering.answerable(tree, node_id, epoch, given.by)  # This says why not.
        raise Refused("This question cannot be answered with a typed reply.")
    if stands == "review":
        _comment_on_revision(tree, node, given)
        return stands
    if stands == "owed" and not node.question.takes_typed_answers:
        raise Refused("Only this question's own buttons can answer it.")
    answering.check_fits(node, given)
    part = AnswerPart(message, given.verdict, given.choices, given.text, given.files, given.values)
    if stands == "owed":
        _drop_remark(tree, node, given.by, message)
        answering.answer(tree, node_id, epoch, replace(given, parts=(part,)))
    elif stands == "addition":
        _add(tree, node, given, part)
    else:
        _pass_on_late(tree, node, forms.written_out(node.question, replace(given, parts=(part,))), message)
    return stands


def remark(tree: Tree, node_id: int, epoch: int, said: Remark) -> None:
    """Keeps words that do not count. The agent gets them when the question closes."""
    node = tree[node_id]
    if node.epoch != epoch or standing(tree, node, said.by.id) != "owed" or not said.text.strip():
        return
    assert isinstance(node, QuestionNode)
    if not node.question.anonymous:
        _keep_remark(tree, node, replace(said, text=said.text[:MAX_REMARK_LENGTH]))


def undo(tree: Tree, node_id: int, epoch: int, by: Person, message: str) -> None:
    """Takes one typed message out of an answer. Without any, the question is owed again."""
    node = tree.nodes.get(node_id)
    own = node.question.answer_of(by.id) if node and node.question and node.epoch == epoch else None
    if not (own and isinstance(node, QuestionNode) and any(each.message == message for each in own.parts)):
        raise Refused("That message is no longer part of your answer.")
    if was_closed := not node.is_open:
        _reopen(tree, node, by)
    if kept := tuple(each for each in own.parts if each.message != message):
        questions.store_answer(tree, node, _joined(node, own, kept))
    else:
        others = tuple(each for each in node.question.answers if each is not own)
        tree.change(node, question=replace(node.question, answers=others))
        tree.record("asked", node, f"{by.name} took back their answer.", by)
    questions.close_if_decided(tree, node)
    if kept and was_closed and node.is_open:
        questions.close(tree, node)


def _reopen(tree: Tree, node: QuestionNode, by: Person) -> None:
    if node.status == "complete" and not answering.takes_changes(node):
        raise Refused(answering.VOTES_ARE_SHOWN)
    if node.status != "complete" or redo.needs_confirming(tree, node):
        raise Refused("Other decisions rest on that answer now, so use Change answer on the question.")
    redo.withdraw(tree, node, f"{by.name} took back what they said to {node.ref}.", by)
    deadline = redo.next_deadline(tree, node)
    tree.change(node, status="waiting", result=None, reason="", files=(), ended_at=None, ended_by=None)
    tree.change(node, due_at=deadline and deadline.due(tree.now))


def _joined(node: QuestionNode, answer: Answer, parts: tuple[AnswerPart, ...]) -> Answer:
    """Texts and files add up. The latest pick, and the latest verdict, replace earlier ones."""
    whole = replace(
        answer,
        verdict=parts[-1].verdict,
        choices=next((each.choices for each in reversed(parts) if each.choices), ()),
        text="\n".join(each.text for each in parts if each.text),
        files=tuple(name for each in parts for name in each.files),
        parts=parts,
    )
    return forms.written_out(node.question, whole)


def _add(tree: Tree, node: QuestionNode, given: Answer, part: AnswerPart) -> None:
    own = node.question.answer_of(given.by.id)
    assert own
    # A form's text only words its values.
    pressed = AnswerPart("", own.verdict, own.choices, "" if own.values else own.text, own.files, own.values)
    earlier = own.parts or (pressed,)
    if part.message and any(each.message == part.message for each in earlier):
        parts = tuple(
            replace(part, files=each.files) if each.message == part.message else each for each in earlier
        )
    else:
        parts = (*earlier, part)
    mentioned = tuple(dict.fromkeys((*own.mentioned, *given.mentioned)))
    whole = replace(_joined(node, own, parts), mentioned=mentioned)
    answering.check_fits(node, whole)
    questions.store_answer(tree, node, whole)
    if node.is_open:
        questions.close_if_decided(tree, node)
    elif (said := questions.spoken(whole)) != questions.spoken(own):
        tree.change(node, result=questions.result_of(node.question))
        tree.change(node, files=tuple(dict.fromkeys((*node.files, *whole.files))))
        _tell_readers(tree, node, given.by, f"My answer to {node.ref} now reads: {said}")


def _pass_on_late(tree: Tree, node: QuestionNode, given: Answer, message: str) -> None:
    said = questions.spoken(given)
    late = Remark(given.by, said, late=True, message=message)
    if late in node.question.remarks:
        return
    _keep_remark(tree, node, late)
    if node.question.hidden and node.is_open:
        return  # It is shown, and given to the agents, with the other answers.
    is_under_approval = _is_under_approval(tree, node)
    if node.status == "complete" and not is_under_approval:
        tree.change(node, result=questions.result_of(node.question))
    tree.record("answered", node, said, given.by)
    caveat = " and which no approval covers" if is_under_approval else ""
    _tell_readers(tree, node, given.by, f"My answer to {node.ref}, which comes late{caveat}: {said}")


def _comment_on_revision(tree: Tree, gate: QuestionNode, given: Answer) -> None:
    said = questions.spoken(given)
    if not said or len(said) > MAX_GOAL:
        raise InvalidAnswer(f"A comment needs some text, and can have {MAX_GOAL:,} characters.")
    if gate.status == "rejected":
        # Its parent has yet to start the revision, which is then given all that the result holds.
        tree.change(gate, result=f"{gate.result}\n{given.by.name}: {said}")
    revising = [each for each in tree.upstream(gate) if each.is_agent and each.is_open]
    text = f"As a reviewer of {gate.ref}, I have a comment for the revision too: {said}"
    for agent in tree.agents(each.id for each in revising) or tree.ancestors(gate)[:1]:
        _tell(tree, agent.id, given.by, text)
    tree.record("noted", tree.root, text, given.by)


def _tell_readers(tree: Tree, node: QuestionNode, by: Person, text: str) -> None:
    """Tells the root, and every agent that is still working from the question's earlier result."""
    if tree.finished:
        redo.go_on(tree, tree.root, f"{by.name} said more about {node.ref} after the run had ended.", by)
    readers = (*tree.users(node), *(tree.ancestors(node)[:1] if node.reported else ()))
    working = (each.id for each in readers if each.is_agent and each.is_open)
    for agent_id in dict.fromkeys((*working, tree.root.id)):
        _tell(tree, agent_id, by, text)


def _tell(tree: Tree, agent_id: int, by: Person, text: str) -> None:
    """An answer is information, whoever gives it, so it has a colleague's role."""
    agent = tree.agent(agent_id)
    tree.change(agent, news=(*agent.news, News(text, author=by, role="colleague")))


def _can_reopen(tree: Tree) -> bool:
    return tree.root.status == "complete" and tree.now < (tree.root.ended_at or 0) + LATE_SECONDS


def _keep_remark(tree: Tree, node: QuestionNode, said: Remark) -> None:
    _drop_remark(tree, node, said.by, said.message)
    remarks = (*node.question.remarks, said)
    too_old = [each for each in remarks if each.by.id == said.by.id][:-MAX_REMARKS]
    kept = tuple(each for each in remarks if each not in too_old)
    tree.change(node, question=replace(node.question, remarks=kept))


def _drop_remark(tree: Tree, node: QuestionNode, by: Person, message: str) -> None:
    remarks = node.question.remarks
    kept = tuple(each for each in remarks if not message or (each.by.id, each.message) != (by.id, message))
    if kept != remarks:
        tree.change(node, question=replace(node.question, remarks=kept))
