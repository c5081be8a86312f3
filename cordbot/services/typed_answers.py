"""Who owes an answer, and what a typed line means, by the traits of the question's kind."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cordbot.errors import InvalidAnswer
from cordbot.tree import anonymous_polls, forms
from cordbot.tree.model import Answer, AnyQuestion, FormField, Person, Verdict
from cordbot.tree.question_kinds import kind_of
from cordbot.tree.tree import Tree

_RULINGS: dict[str, Verdict] = {"Approve": "approve", "Request changes": "changes", "Reject": "reject"}
_SHORT_RULINGS = {
    "yes": "Approve",
    "y": "Approve",
    "no": "Reject",
    "n": "Reject",
    "changes": "Request changes",
}
_UNKNOWN = ("?", "don't know", "dont know")


def owed(tree: Tree) -> list[tuple[AnyQuestion, Person]]:
    """Each open question with each person who has yet to answer it, oldest first."""
    asked = (node for node in tree.each(tree.alive) if node.question and node.awaits_people)
    oldest_first = sorted(asked, key=lambda node: (node.started_at or 0, abs(node.id)))
    return [(node, person) for node in oldest_first for person in _owing(tree, node)]


@dataclass(frozen=True)
class OpenRow:
    """A spreadsheet's row that waits to be confirmed. `values` has what it is prefilled with, by label."""

    name: str
    text: str
    values: dict[str, str]


def open_rows(tree: Tree, node: AnyQuestion, by: Person, limit: int | None = None) -> tuple[OpenRow, ...]:
    rows = forms.open_rows(node.question, by.id)[:limit]
    labels, values = [field.label for field in node.question.fields], forms.prefilled(tree, node, rows)
    return tuple(
        OpenRow(row.name, row.text, dict(zip(labels, values[row.number], strict=True))) for row in rows
    )


def filled(node: AnyQuestion, values: Mapping[str, object], by: Person) -> Answer:
    """Answers a form by its fields' labels. A field that is left out keeps what it was prefilled with."""
    fields = node.question.fields
    if node.question.rows or not fields:
        raise InvalidAnswer("This question is not a single form.")
    return Answer(by, values=_merged(fields, [field.value for field in fields], values))


def confirming(tree: Tree, node: AnyQuestion, rows: Mapping[str, Mapping[str, object]], by: Person) -> Answer:
    """Confirms rows by their names, each with the changes to what it was prefilled with."""
    own = {row.name: row for row in forms.rows_of(node.question, by.id)}
    if unknown := [repr(name) for name in rows if name not in own] or ([] if own else ["at all"]):
        raise InvalidAnswer(f"{by.name} has no row {forms.listed(unknown)} in this question.")
    fields, before = node.question.fields, forms.prefilled(tree, node, (own[name] for name in rows))
    changes = {own[name].number: each for name, each in rows.items()}
    return Answer(by, rows=tuple((at, _merged(fields, before[at], each)) for at, each in changes.items()))


def _merged(
    fields: Sequence[FormField], before: Sequence[str], changes: Mapping[str, object]
) -> forms.Values:
    values = dict(zip((field.label for field in fields), before, strict=True))
    if unknown := [label for label in changes if label not in values]:
        raise InvalidAnswer(f"There is no field {unknown[0]!r}. The form has: {', '.join(values)}.")
    return tuple(map(forms.as_value, (values | dict(changes)).values()))


def choices(node: AnyQuestion) -> tuple[str, ...]:
    return (*node.question.options, *_rulings(node))


def must_pick(node: AnyQuestion) -> bool:
    """Whether an answer is one of `choices`, perhaps with a note, and never the person's own words."""
    return node.decision is not None or "answer" not in _verdicts(node)


def hint(node: AnyQuestion) -> str:
    if node.decision and node.label_of("add_budget"):
        return 'Type a number or its words. "1: 2.50" adds $2.50.'
    if must_pick(node):
        reason = '; a reason may follow, as in "2: shorter, please"' if _rulings(node) else ""
        return f"Type a number or its words{reason}."
    numbers = "numbers with commas" if node.question.multiple else "a number"
    if node.question.fields:
        return (
            "Type each field in turn. Enter keeps what is in brackets, - empties it, and ? leaves the rest."
        )
    if node.question.anonymous:
        return f"Type {numbers} or an option. The poll is anonymous, and a vote is final."
    ways = [numbers, "an option", "your own answer"] if choices(node) else ["your answer"]
    if "unknown" in _verdicts(node):
        ways.append("? if you don't know")
    if "decline" in _verdicts(node):
        ways.append('"decline: why"')
    *others, last = ways
    warning = " When it closes, your answer is shown with your name." * node.question.hidden
    return (f"Type {', '.join(others)}, or {last}." if others else f"Type {last}.") + warning


def parse(node: AnyQuestion, line: str, by: Person) -> Answer:
    line = line.strip()
    head, _, note = (part.strip() for part in line.partition(":"))
    picked = _choice(node, head) or _SHORT_RULINGS.get(head.lower(), "")
    if verdict := _rulings(node).get(picked):
        return Answer(by, verdict, text=note)
    if head.lower() == "decline" and "decline" in _verdicts(node):
        return Answer(by, "decline", text=note)
    if whole := _choice(node, line):
        return Answer(by, choices=(whole,))
    if line.lower() in _UNKNOWN and "unknown" in _verdicts(node) and node.decision is None:
        return Answer(by, "unknown")
    if must_pick(node):
        if picked not in choices(node):
            raise InvalidAnswer(f"That is none of the options. {hint(node)}")
        return Answer(by, choices=(picked,), text=note)
    several = [_choice(node, part.strip()) for part in line.split(",")]
    if all(several):
        return Answer(by, choices=tuple(dict.fromkeys(filter(None, several))))
    if choices(node) and re.fullmatch(r"\d{1,2}(\s*,\s*\d{1,2})*", line):
        raise InvalidAnswer(f"The options are numbered 1 to {len(choices(node))}.")
    return Answer(by, text=line)


def _owing(tree: Tree, node: AnyQuestion) -> tuple[Person, ...]:
    if node.question.anonymous:
        may_vote = node.question.anyone and tree.run.requester.id not in node.question.voters
        return anonymous_polls.yet_to_vote(node.question) or ((tree.run.requester,) if may_vote else ())
    open_to_all = node.question.anyone and not node.question.answers
    return node.question.missing or ((tree.run.requester,) if open_to_all else ())


def _verdicts(node: AnyQuestion) -> tuple[Verdict, ...]:
    return kind_of(node.question).verdicts


def _rulings(node: AnyQuestion) -> dict[str, Verdict]:
    return {words: verdict for words, verdict in _RULINGS.items() if verdict in _verdicts(node)}


def _choice(node: AnyQuestion, typed: str) -> str | None:
    """A choice's own text wins over a number, since options can be numbers."""
    options = choices(node)
    by_number = {str(number): option for number, option in enumerate(options, start=1)}
    by_text = {option.casefold(): option for option in options}
    return typed if typed in options else by_text.get(typed.casefold()) or by_number.get(typed)
