"""The views that need no database. Each case takes a size, and returns a function that draws the view."""

import random
from dataclasses import replace
from functools import partial

from cordbot.cadence import Cadence
from cordbot.interfaces.slack.views import (
    card,
    details,
    finals,
    forms,
    playbooks,
    questions,
    results,
    schedules,
)
from cordbot.records import Playbook, Schedule
from cordbot.services.workspace import Member
from cordbot.tree.model import (
    AgentNode,
    Answer,
    Decision,
    DecisionNode,
    Limits,
    Person,
    Place,
    Question,
    QuestionNode,
    Run,
    Source,
)
from cordbot.tree.tree import Tree

ME = Person("U0", "requester")
MEGABYTE, LAST = 1_000_000, 10**6
# No two inputs are alike, so no cache helps.
_random = random.Random(0)
_WORDS = ["".join(_random.choices("etaoinshrdlu", k=_random.randint(2, 9))) for _ in range(5_000)]


def words(count):
    return " ".join(_random.choices(_WORDS, k=count))


def repeated(make, size, head=""):
    text = [head]
    while size > 0:
        text.append(make())
        size -= len(text[-1])
    return "".join(text)


def sentence(size):
    return repeated(lambda: words(10) + " ", size)[:size].strip()


def _row(cell):
    return "|" + "|".join(cell() for _ in range(30)) + "|\n"


TEXTS = {
    "prose": partial(repeated, lambda: f"## {words(3)}\n\n{words(40)} **{words(2)}** `{words(1)}`.\n\n"),
    "a wide table": partial(
        repeated, lambda: _row(lambda: words(1)), head=_row(lambda: words(2)) + _row(lambda: "-")
    ),
    "deep lists": partial(repeated, lambda: "".join(f"{'  ' * n}- {words(4)}\n" for n in range(12))),
    "one endless line": partial(repeated, lambda: words(10).replace(" ", "")),
    "links": partial(repeated, lambda: f"[{words(2)}](https://example.com/{words(1)}?a=1&b=2) "),
    "code": partial(repeated, lambda: f"    if a < b: {words(5)}\n", head="```python\n"),
    "structured data": lambda size: [{"name": words(2), "notes": [words(9)]} for _ in range(size // 100)],
}


def tree_of(*nodes, **root):
    run = Run("run", "slack", ME, 5, 0, Limits(), Place("C1", "1.0"))
    return Tree(run, [AgentNode(0, "goal", words(12), **{"status": "waiting"} | root), *nodes])


def step(number, **fields):
    kind = DecisionNode if "decision" in fields else QuestionNode if "question" in fields else AgentNode
    return kind(number, "spawn", words(8), **{"parent": 0, "depth": 1, "status": "complete"} | fields)


def asked(number, question, **fields):
    return replace(step(number, status="waiting", started_at=0, question=question, **fields), kind="ask")


def people(count):
    return tuple(Person(f"U{n}", words(2)) for n in range(count))


def wide(count):
    states = "complete", "running", "blocked"
    return tree_of(*(step(n, status=states[n % 3]) for n in range(1, count + 1)))


def long_result(kind, size):
    node = step(1, result=TEXTS[kind](size))
    return tree_of(node), node


def many_options(count):
    node = asked(1, Question("choice", (ME,), options=tuple(sentence(500) for _ in range(count))))
    return tree_of(node), node


def poll(count):
    voters, options = people(count + 1), tuple(words(2) for _ in range(10))
    answers = tuple(Answer(each, choices=(_random.choice(options),), text=words(30)) for each in voters[1:])
    node = asked(1, Question("choice", voters, options=options, quorum="all", answers=answers))
    return tree_of(node), node


def with_prompt(kind, size, **fields):
    node = asked(1, Question(kind, (ME,)), prompt=TEXTS["prose"](size), **fields)
    return tree_of(node), node


def outside_call(size):
    return with_prompt("approval", size, decision=Decision("action", call_id="call"))


def approval(count):
    work = [step(n, result=TEXTS["prose"](5_000)) for n in range(1, count + 1)]
    node = asked(count + 1, Question("approval", (ME,)), inputs=tuple((each.id, 0) for each in work))
    return tree_of(*work, node), node


def ready_together(count):
    team = people(20)
    nodes = [asked(n, Question("text", team)) for n in range(1, count + 1)]
    tree = tree_of(*nodes)
    return lambda: [questions.question_message(tree, node, 1, False) for node in nodes]


def long_record(count):
    def decided(n):
        sources = tuple(Source(f"https://example.com/{n}/{each}", words(6)) for each in range(5))
        return step(n, sources=sources, question=Question("text", answers=(Answer(ME, text=words(20)),)))

    return tree_of(*map(decided, range(1, count + 1)), status="complete", result=words(200))


def long_answer(size):
    return tree_of(status="complete", result=TEXTS["prose"](size))


def ending(tree):
    return lambda: (finals.needs_report(tree) and finals.report(tree), finals.message(tree))


def playbook(size):
    return Playbook("id", ME.id, None, words(3), words(20), repeated(lambda: words(60) + " {vendor}\n", size))


def schedule():
    return Schedule("id", "U1", "C1", words(30), "", (), Cadence((0,), 1, 9, 0, "Europe/Berlin"), 0, 0, 0)


def message(tree, node):
    return partial(questions.question_message, tree, node, 1, False)


def _result_cases(kind):
    def threaded(size):
        tree, node = long_result(kind, size)
        return partial(results.results, tree, [node])

    def page(number, size):
        return partial(details.full_result, *long_result(kind, size), number)

    yield f"a result: characters of {kind}", 1_000, MEGABYTE, threaded
    yield f"Full result, first page: characters of {kind}", 1_000, MEGABYTE, partial(page, 0)
    yield f"Full result, last page: characters of {kind}", 1_000, MEGABYTE, partial(page, LAST)


_READER = Member(ME.id, ME.name)
# What is drawn and what is counted, the small size, the large size, and the case.
CASES = [
    ("the card: nodes", 5, 2_000, lambda n: partial(card.card, wide(n), True)),
    *(case for kind in TEXTS for case in _result_cases(kind)),
    ("a choice: options of 500 characters", 2, 100, lambda n: message(*many_options(n))),
    ("a poll: answers", 5, 500, lambda n: message(*poll(n))),
    ("an approval: inputs of 5,000 characters", 1, 200, lambda n: message(*approval(n))),
    ("a text question: characters", 400, 40_000, lambda n: message(*with_prompt("text", n))),
    ("a task: characters", 400, 40_000, lambda n: message(*with_prompt("task", n))),
    ("an outside call: characters", 400, MEGABYTE, lambda n: message(*outside_call(n))),
    ("all the questions that are ready together", 2, 200, ready_together),
    ("Details: nodes", 5, 2_000, lambda n: partial(details.details, tree := wide(n), tree.root)),
    ("Details: characters", 1_000, MEGABYTE, lambda n: partial(details.details, *long_result("prose", n))),
    ("Details: answers", 5, 500, lambda n: partial(details.details, *poll(n))),
    ("Read all, first page: inputs", 1, 200, lambda n: partial(details.everything, *approval(n), 0)),
    ("Read all, last page: inputs", 1, 200, lambda n: partial(details.everything, *approval(n), LAST)),
    ("Read all: answers", 5, 500, lambda n: partial(details.everything, *poll(n), 0)),
    ("Review: characters", 400, MEGABYTE, lambda n: partial(details.review, *outside_call(n), 0)),
    ("the final and its report: characters", 1_000, MEGABYTE, lambda n: ending(long_answer(n))),
    ("the final and its report: decisions", 5, 2_000, lambda n: ending(long_record(n))),
    (
        "a reply in parts: characters",
        1_000,
        100_000,
        lambda n: partial(results.in_parts, TEXTS["prose"](n)),
    ),
    (
        "the answer form: options of 500 characters",
        2,
        100,
        lambda n: partial(forms.answer_form, *many_options(n), "choose", None, "", None),
    ),
    ("Send privately: options", 2, 100, lambda n: partial(forms.private_form, *many_options(n), "U1", "a")),
    ("the redo form: nodes", 5, 2_000, lambda n: partial(forms.redo_form, tree := wide(n), tree.root)),
    ("the playbook form: characters", 400, 40_000, lambda n: partial(playbooks.editor, playbook(n))),
    (
        "the start form: characters of a playbook",
        400,
        40_000,
        lambda n: partial(lambda book: forms.start_form({}, 5, playbooks.to_fill(book)), playbook(n)),
    ),
    (
        "the list of playbooks",
        5,
        1_000,
        lambda n: partial(playbooks.listing, [playbook(2_000) for _ in range(n)], _READER),
    ),
    (
        "the list of schedules",
        5,
        1_000,
        lambda n: partial(schedules.listing, [schedule() for _ in range(n)], _READER, "C1"),
    ),
]
