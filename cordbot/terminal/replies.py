"""Reads a typed line as an answer."""

import re

from cordbot.tree.budget import ADD_BUDGET
from cordbot.tree.model import Answer, Node, Person, Refused, Verdict
from cordbot.tree.question_kinds import kind_of

APPROVAL_CHOICES: dict[str, Verdict] = {
    "Approve": "approve",
    "Request changes": "changes",
    "Reject": "reject",
}
_APPROVAL_WORDS = {
    "yes": "Approve",
    "y": "Approve",
    "no": "Reject",
    "n": "Reject",
    "changes": "Request changes",
}
_UNKNOWN = ("?", "don't know", "dont know")


def choices(node: Node) -> tuple[str, ...]:
    assert node.question
    return tuple(APPROVAL_CHOICES) if node.question.kind == "approval" else node.question.options


def hint(node: Node) -> str:
    assert node.question
    if node.question.kind == "approval":
        return 'Type a number or its words; a reason may follow, as in "2: shorter, please".'
    if node.decision:
        return "Type a number or its words." + ' "1: 2.50" adds $2.50.' * (ADD_BUDGET in choices(node))
    if "decline" in kind_of(node.question).verdicts:
        return 'Type the result, or "decline: why".'
    if not node.question.options:
        return "Type your answer, or ? if you don't know."
    numbers = "numbers with commas" if node.question.multiple else "a number"
    return f"Type {numbers}, an option, your own answer, or ? if you don't know."


def parse(node: Node, line: str, by: Person) -> Answer:
    question, line = node.question, line.strip()
    assert question
    head, _, rest = (part.strip() for part in line.partition(":"))
    if question.kind == "approval" or node.decision:
        picked = _option(choices(node), _APPROVAL_WORDS.get(head.lower(), head))
        if picked is None:
            raise Refused(f"That is none of the options. {hint(node)}")
        if question.kind == "approval":
            return Answer(by, APPROVAL_CHOICES[picked], text=rest)
        return Answer(by, choices=(picked,), text=rest)
    if "decline" in kind_of(question).verdicts:
        return Answer(by, "decline", text=rest) if head.lower() == "decline" else Answer(by, text=line)
    if whole := _option(question.options, line):
        return Answer(by, choices=(whole,))
    if line.lower() in _UNKNOWN:
        return Answer(by, "unknown")
    several = [_option(question.options, part.strip()) for part in line.split(",")]
    if all(several):
        return Answer(by, choices=tuple(dict.fromkeys(filter(None, several))))
    if question.options and re.fullmatch(r"\d{1,2}(\s*,\s*\d{1,2})*", line):
        raise Refused(f"The options are numbered 1 to {len(question.options)}.")
    return Answer(by, text=line)


def _option(options: tuple[str, ...], typed: str) -> str | None:
    """An option's own text wins over a number, since options can be numbers."""
    by_number = {str(number): option for number, option in enumerate(options, start=1)}
    by_text = {option.casefold(): option for option in options}
    return typed if typed in options else by_text.get(typed.casefold()) or by_number.get(typed)
