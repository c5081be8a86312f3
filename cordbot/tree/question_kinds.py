"""The kinds of question. The `ask` tool, Slack, the terminal and MCP forms all work from this table."""

from collections.abc import Callable
from dataclasses import dataclass

from cordbot.errors import InvalidAnswer
from cordbot.tree.model import Answer, Question, Verdict


def _is_not_empty(answer: Answer) -> None:
    if not (answer.choices or answer.text.strip() or answer.files):
        raise InvalidAnswer("The answer is empty.")


@dataclass(frozen=True)
class QuestionKind:
    # What agents are told of it beyond its name. With None, `ask` does not offer it.
    about: str | None
    # Raises `InvalidAnswer`, in words for its author, if an answer will not do.
    check: Callable[[Answer], None] = _is_not_empty
    # With options, an answer is picked. Without, it is written.
    has_options: bool = False
    takes_files: bool = False
    # "approve", "changes" and "reject" are an approval's alone: the protocol's rules on "no" go by that name.
    verdicts: tuple[Verdict, ...] = ("answer", "unknown")
    # Whether the requester may close it with the answers that it has.
    closes_early: bool = True


KINDS = {
    "choice": QuestionKind("preferred.", has_options=True),
    "approval": QuestionKind("", verdicts=("approve", "changes", "reject"), closes_early=False),
    "text": QuestionKind("", takes_files=True),
    # Its values are checked against its fields, in `forms.py`.
    "form": QuestionKind("several fields at once."),
    # A spawn or fork that a person works.
    "task": QuestionKind(None, takes_files=True, verdicts=("answer", "decline"), closes_early=False),
}
OFFERED = {name: kind.about for name, kind in KINDS.items() if kind.about is not None}


def kind_of(question: Question) -> QuestionKind:
    return KINDS[question.kind]
