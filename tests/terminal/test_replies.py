"""Typed lines as answers."""

import pytest

from cordbot.terminal.replies import parse
from cordbot.tree.model import Answer, Node, Person, Question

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
    assert parse(Node(1, "ask", "Which?", question=question), typed, ME) == expected
