"""Opening an ended node again, along with everything that rested on its result."""

from dataclasses import replace

from cordbot.errors import Refused
from cordbot.tree import approval_gates, forms, holds, lifecycle, questions
from cordbot.tree.model import (
    ROOT,
    AgentNode,
    Answer,
    Deadline,
    DecisionNode,
    Hold,
    News,
    Node,
    Person,
    Previous,
    QuestionNode,
    Revision,
)
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import one_line
from cordbot.tree.tree import Tree

MAX_QUOTED = 200
MAX_WITHDRAWN = 3_000
_MADE_ANYWAY = "The work is being redone anyway, so this change was made too."


def resting_on(tree: Tree, node: Node) -> list[Node]:
    """The nodes that start afresh if this one's result changes, at its own level and at each level above."""
    return [user for level in _with_ended_ancestors(tree, node) for user in _users(tree, level)]


def discarded_with(tree: Tree, node: Node) -> list[Node]:
    """The steps and questions inside all that a person's change opens again, which is not kept."""
    return [below for top in _opened_by_a_person(tree, node) for below in tree.subtree(top)[1:]]


def abandoned_behind(tree: Tree, node: Node) -> list[Node]:
    """The steps that agents gave up after a refusal which changing this node would take back."""
    changing = (*_with_ended_ancestors(tree, node), *resting_on(tree, node))
    abandoned = {
        later.id
        for refused in changing
        if refused.status == "rejected"
        for later in tree.downstream([refused])
        if later.status in ("stopped", "skipped")
        and later.ended_by is None
        and (later.ended_at or 0) >= (refused.ended_at or 0)
    }
    return tree.each(sorted(abandoned))


def needs_confirming(tree: Tree, node: Node) -> list[Node]:
    """The approvals given and the outside actions taken that rest on this node's result."""
    redone = [below for top in _opened_by_a_person(tree, node) for below in tree.subtree(top)]
    return [
        each
        for each in (*redone, *_with_ended_ancestors(tree, node)[1:])
        if (each.is_agent and each.acted_outside)
        or (each is not node and each.is_approval and each.status == "complete")
    ]


def _opened_by_a_person(tree: Tree, node: Node) -> list[Node]:
    return [node, *resting_on(tree, node), *abandoned_behind(tree, node)]


def why_impossible(tree: Tree, node: Node) -> str | None:
    if node.superseded:
        return f"{node.ref} belongs to an attempt that has already been redone."
    if tree.run.wrapping_up:
        return "This run is being wrapped up. Try again once it has given its answer."
    for ancestor in _with_ended_ancestors(tree, node)[1:]:
        if ancestor.status in ("failed", "stopped", "skipped"):
            return f"{node.ref} is part of {ancestor.ref}, which is {ancestor.status}. Redo that instead."
    return None


def is_inside_stopped_work(tree: Tree, node: Node) -> bool:
    """Then it cannot be changed or redone by itself, so neither is offered."""
    return any(ancestor.status == "stopped" for ancestor in tree.ancestors(node))


def check_possible(tree: Tree, node: Node) -> None:
    if why := why_impossible(tree, node):
        raise Refused(why)


def drop_unconfirmed(tree: Tree, node: Node, by: Person) -> None:
    """Close this person's earlier request about the node, or confirming it would overrule their later one."""
    for earlier in _unconfirmed(tree, node):
        if earlier.decision.by and earlier.decision.by.id == by.id:
            lifecycle.end(tree, earlier, "stopped", reason="A newer request replaces this one.")


def _unconfirmed(tree: Tree, node: Node) -> list[DecisionNode]:
    return [
        asked
        for asked in tree.deciding()
        if (asked.decision.purpose, asked.decision.subject) == ("redo", node.id)
    ]


def redo(tree: Tree, node: Node, reason: str, by: Person | Node) -> list[Node]:
    """Returns the nodes that open again, this one first."""
    ancestors = _with_ended_ancestors(tree, node)[1:]
    users = withdraw(tree, node, f"{node.ref} is being redone: {reason}", by)
    _reopen(tree, node, reason, by, set())
    if isinstance(by, Person):
        tree.change(node, revisions=(*node.revisions, Revision(by, one_line(reason, MAX_QUOTED))))
        _apply_unblocked_changes(tree)
    return [node, *users, *ancestors]


def change_answer(tree: Tree, node: QuestionNode, given: Answer) -> None:
    """Others' changes that await confirmation are made too, so the work is not redone on a stale answer."""
    drop_unconfirmed(tree, node, given.by)
    changes = [given]
    for asked in _unconfirmed(tree, node):
        if asked.decision.answer:
            changes.append(asked.decision.answer)
            lifecycle.end(tree, asked, "complete", _MADE_ANYWAY)
    names = " and ".join(each.by.name for each in changes)
    answers = "answers" if changes[1:] else "answer"
    withdraw(tree, node, f"{names} changed their {answers} to {node.ref}.", given.by)
    tree.change(node, status="waiting", result=None, ended_at=None)
    for each in changes:
        _replace_answer(tree, node, each)
    questions.close_if_decided(tree, node)
    if node.is_open and not node.is_approval:
        questions.close(tree, node)
    _apply_unblocked_changes(tree)


def _replace_answer(tree: Tree, node: QuestionNode, given: Answer) -> None:
    earlier = node.question.answer_of(given.by.id)
    was, now = (one_line(questions.spoken(each), MAX_QUOTED) if each else "" for each in (earlier, given))
    revision = Revision(given.by, f"{given.by.name} changed their answer from “{was}” to “{now}”.")
    tree.change(node, revisions=(*node.revisions, revision))
    questions.store_answer(tree, node, given)


def _apply_unblocked_changes(tree: Tree) -> None:
    """A changed answer need wait no longer once the approvals that rested on it are void."""
    for asked in tree.deciding():
        if not (asked.is_open and asked.decision.answer):
            continue
        [subject] = tree.questions([asked.decision.subject])
        if not (subject.is_open or why_impossible(tree, subject) or needs_confirming(tree, subject)):
            lifecycle.end(tree, asked, "complete", _MADE_ANYWAY)
            change_answer(tree, subject, asked.decision.answer)


def withdraw(tree: Tree, node: Node, news: str, by: Person | Node) -> list[Node]:
    """Take back the node's result: its users start afresh and its ancestors are told."""
    check_possible(tree, node)
    for asked in _unconfirmed(tree, node):
        lifecycle.end(tree, asked, "stopped", reason=f"{node.ref} has changed since this was asked.")
    line, users = _with_ended_ancestors(tree, node), resting_on(tree, node)
    if isinstance(by, Person):
        users += abandoned_behind(tree, node)
    changing = {each.id for each in (*line, *users)}
    for user in users:
        _reopen(tree, user, f"Its input changed, because {news}", by, changing, asked_for=False)
    for ancestor in tree.ancestors(node):
        if ancestor is by:
            break
        if ancestor.id in changing:
            go_on(tree, ancestor, news, by if isinstance(by, Person) else None)
        # It has nothing to do until the redone work ends, so this alone does not cost it a call.
        lifecycle.tell(tree, ancestor, news, wakes=False)
    return users


def go_on(tree: Tree, agent: AgentNode, why: str, by: Person | None) -> None:
    """Take back an ended agent's result, and let it go on in the same conversation."""
    _record_withdrawal(tree, agent)
    tree.record("redone", agent, why, by)
    tree.change(agent, status="waiting", result=None, reason="", ended_at=None, wait=None, turns=0)
    tree.change(agent, reopened=True)


def _with_ended_ancestors(tree: Tree, node: Node) -> list[Node]:
    """The node and its ended ancestors. A failed root is not one: its children go on."""
    ended = (
        each for each in tree.ancestors(node) if (tree.finished if each.id == ROOT else not each.is_open)
    )
    return [node, *ended]


def _users(tree: Tree, node: Node) -> list[Node]:
    def direct(source: Node) -> list[Node]:
        # A skipped node is given nothing, but passes on the blocking of what it waited for.
        skipped = [each for each in tree.dependents(source) if each.status == "skipped"]
        return [each for each in tree.users(source) if each.status != "skipped"] + skipped

    return [user for user in tree.reach([node], direct)[1:] if user.status not in ("skipped", "stopped")]


def _reopen(
    tree: Tree, node: Node, reason: str, by: Person | Node, changing: set[int], asked_for: bool = True
) -> None:
    person = by if isinstance(by, Person) else None
    inside = tree.subtree(node)[1:]
    # Only a person's Redo of this very node undoes what people stopped inside it.
    stopped_parts = [] if person and asked_for else _stopped_by_people(tree, node)
    for below in reversed(inside):
        if not person and Hold("person", below.id) in below.holds and below.status != "complete":
            # The new attempt would do the paused work again.
            holds.place(tree, node, Hold("person", node.id))
            tree.record("paused", node, f"A person had paused {below.ref}, a part of it.")
        if below.is_open and person:
            lifecycle.end(tree, below, "stopped", reason=f"{node.ref} is being redone.")
        elif below.is_open:
            lifecycle.stop_one(tree, below, f"{node.ref} is being redone.", None)
        tree.change(below, superseded=True)
        _record_withdrawal(tree, below)
    lifecycle.halt(tree, node)
    _record_withdrawal(tree, node)
    tree.record("redone", node, reason, person)
    still_awaited = (each for each in node.redone_inputs if tree[each].is_open)
    redone = (each for each, _ in node.inputs if each in changing)
    tree.change(
        node,
        status="blocked",
        epoch=node.epoch + 1,
        previous=Previous(node.result, reason),
        redone_inputs=tuple(sorted({*still_awaited, *redone}.difference(node.blocked_by))),
        deadline=next_deadline(tree, node),
    )
    _clear_attempt(tree, node)
    if node.is_agent:
        # People's notes outlive an attempt. Other news is about children and a task that it no longer has.
        news = (*node.notes, *map(_do_not_repeat, stopped_parts))
        tree.change(node, news=news, stopped_parts=tuple(part.id for part in stopped_parts))
    if stopped_parts:
        approval_gates.hold_rerun(tree, node, stopped_parts)


def _record_withdrawal(tree: Tree, node: Node) -> None:
    """Keep what people were shown, since the node itself is about to lose or change it."""
    if node.question and node.started_at is not None:
        tree.record("withdrawn", node, node.goal[:MAX_WITHDRAWN])
    elif node.id == ROOT and tree.finished:
        tree.record("withdrawn", node, (as_text(node.result) or node.reason)[:MAX_WITHDRAWN])
    elif node.is_agent and node.status in ("complete", "rejected"):
        tree.record("withdrawn", node)


def _stopped_by_people(tree: Tree, node: Node) -> list[Node]:
    """The parts of this attempt and of earlier ones."""
    subtree = tree.subtree(node)
    parts = {below.id for below in subtree[1:] if below.status == "stopped" and below.ended_by}
    return tree.each(sorted(parts.union(*(each.stopped_parts for each in subtree if each.is_agent))))


def _do_not_repeat(stopped: Node) -> News:
    work = one_line(stopped.goal, 200)
    return News(f"A person stopped this part of your last attempt: {work} Do not start it another way.")


def restart_failed_root(tree: Tree, by: Person) -> None:
    """A fresh conversation that keeps its children, whose work is paid for."""
    root = tree.root
    lifecycle.halt(tree, root)
    tree.record("redone", root, root.reason, by)
    previous = Previous(None, root.reason)
    tree.change(root, status="blocked", epoch=root.epoch + 1, previous=previous, news=root.notes)
    _clear_attempt(tree, root)
    if children := tree.children(root):
        lifecycle.tell(
            tree, root, "The children of your earlier attempt stand. Build on them; do not create them again."
        )
    for child in children:
        tree.change(child, reported=False)


def next_deadline(tree: Tree, node: Node) -> Deadline | None:
    """A fixed time that has passed would end the new attempt at once, so it gets as long as the last had."""
    if node.deadline is None or node.deadline.due(tree.now) > tree.now:
        return node.deadline
    began = node.started_at or tree.now
    allowed = node.deadline.due(began) - began
    return Deadline(after=allowed) if allowed > 0 else None


def _clear_attempt(tree: Tree, node: Node) -> None:
    tree.change(node, inputs=(), started_at=None, ended_at=None, ended_by=None, reported=False)
    tree.change(node, result=None, reason="", reason_code=None, files=())
    if node.is_agent:
        tree.change(node, conversation=None, briefing=None, calls=(), wait=None, sources=())
        tree.change(node, turns=0, strikes=0, resumable=False, reopened=False)
    else:
        question = replace(node.question, rows=forms.unconfirmed(node.question.rows), tally=(), voters=())
        tree.change(node, question=replace(question, answers=(), assumed=False, remarks=(), passed_over=()))
