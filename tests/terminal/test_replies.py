"""Typed lines as answers."""

import pytest

from cordbot.errors import Refused
from cordbot.services.typed_answers import hint, parse
from cordbot.tree.model import Answer, Person, Question, QuestionNode
from cordbot.tree.question_kinds import KINDS, QuestionKind

ME = Person("me", "me")


@pytest.mark.parametrize(
    ("options", "typed", "expected"),
    [
        (("Red", "Green"), "2", Answer(ME, choices=("Green",))),
        (("Red", "Green"), " red \r\n", Answer(ME, choices=("Red",))),
        (("Red", "Green"), "1, green", Answer(ME, choices=("Red", "Green"))),
        (("Red, dark", "Green"), "red, dark", Answer(ME, choices=("Red, dark",))),
        (("10", "1"), "1", Answer(ME, choices=("1",))),
        (("Red", "Green"), "teal: a dark one", Answer(ME, text="teal: a dark one")),
        (("Few", "Many"), "4000", Answer(ME, text="4000")),
        (("Red", "Green"), "?", Answer(ME, "unknown")),
    ],
)
def test_a_choice_is_read_by_its_text_or_its_number(options, typed, expected):
    question = Question("choice", (ME,), options=options, multiple=True)
    assert parse(QuestionNode(1, "ask", "Which?", question=question), typed, ME) == expected


def test_a_new_kind_of_question_is_read_by_its_traits(monkeypatch):
    monkeypatch.setitem(KINDS, "veto", QuestionKind("yes or no.", verdicts=("approve", "reject", "unknown")))
    veto = QuestionNode(1, "ask", "Ship?", question=Question("veto", (ME,)))
    assert parse(veto, "2: too soon", ME) == Answer(ME, "reject", text="too soon")
    assert parse(veto, "?", ME) == Answer(ME, "unknown")
    with pytest.raises(Refused, match="none of the options"):
        parse(veto, "changes", ME)

    monkeypatch.setitem(
        KINDS, "offer", QuestionKind("pick.", has_options=True, verdicts=("answer", "decline"))
    )
    offer = QuestionNode(
        1, "ask", "Which shift?", question=Question("offer", (ME,), options=("Early", "Late"))
    )
    assert parse(offer, "2", ME) == Answer(ME, choices=("Late",))
    assert parse(offer, "decline: away", ME) == Answer(ME, "decline", text="away")
    assert hint(offer) == 'Type a number, an option, your own answer, or "decline: why".'
