"""Polls that keep who voted apart from how they voted.

A vote adds to a running total and to a sorted set of ids. It leaves no answer, event, order or time behind,
and no message changes, so there is nothing by which to match the two.
"""

from dataclasses import replace

from cordbot.errors import InvalidAnswer
from cordbot.tree import lifecycle
from cordbot.tree.model import Answer, AnyQuestion, Node, Person, Question
from cordbot.tree.tree import Tree

MIN_VOTES = 3
COUNTED = "Your vote is counted. It is anonymous, so it cannot be changed."


def yet_to_vote(question: Question) -> tuple[Person, ...]:
    """This is for asking them, and never for showing to anyone."""
    return tuple(person for person in question.assignees if person.id not in question.voters)


def without_running_totals(node: Node) -> Node:
    """Whoever saw them before and after a vote would know how it went."""
    if node.question and node.question.tally and node.is_open:
        return replace(node, question=replace(node.question, tally=()))
    return node


def vote(tree: Tree, node: AnyQuestion, given: Answer) -> None:
    question = node.question
    if given.verdict != "answer" or not given.choices or given.text or given.files:
        raise InvalidAnswer("An anonymous poll takes only its options, since words could give you away.")
    before = question.tally or (0,) * len(question.options)
    tally = (
        count + (option in given.choices) for option, count in zip(question.options, before, strict=True)
    )
    question = replace(question, tally=tuple(tally), voters=tuple(sorted({*question.voters, given.by.id})))
    tree.change(node, question=question)
    if not (question.anyone or yet_to_vote(question)):
        close(tree, node)


def close(tree: Tree, node: AnyQuestion, by: Person | None = None) -> None:
    question, count = node.question, len(node.question.voters)
    if count < MIN_VOTES:
        result = f"Fewer than {MIN_VOTES} people voted, so the votes were discarded to keep them anonymous."
        tree.change(node, question=replace(question, tally=()))
    else:
        ranked = sorted(zip(question.options, question.tally, strict=True), key=lambda each: -each[1])
        result = "\n".join(
            [f"{count} people voted anonymously.", *(f"{each}: {votes}" for each, votes in ranked)]
        )
    lifecycle.end(tree, node, "complete", result, by=by)
