"""Whatever text a run holds, Slack accepts every view of it, and nobody is pinged."""

from hypothesis import given, settings
from hypothesis import strategies as st

from cordbot.sandbox.slack import content
from cordbot.sandbox.slack.blocks import message_blocks, view_blocks
from cordbot.slack.views import card, details, forms, options, questions, results, text
from cordbot.tree.model import Answer, Decision, Limits, Node, Person, Place, Question, Run, Source
from cordbot.tree.tree import Tree

BITS = [
    "<!channel>",
    "<@U0000000009>",
    "@here",
    "&",
    "<",
    "```",
    "\n",
    "\n\n",
    "😀",
    "漢",
    " ",
    "- ",
    "> ",
    "# ",
    "**",
    "https://a.example/?x=1&y=2 ",
    "[a](https://b.example)",
    "htt[]()ps://c.example",
    "|a|b|\n|-|-|\n|1|2|\n\n",
]
hostile = st.builds(
    lambda bits, times: ("".join(bits) * times + ".")[:40_000],
    st.lists(st.sampled_from(BITS), min_size=1, max_size=5),
    st.sampled_from([1, 12, 90, 700]),
)


def tree_of(*nodes, name="requester", root=None):
    run = Run("run", "slack", Person("U1", name), 5, 0, Limits(), Place("C1", "1.0"))
    return Tree(run, [root or Node(0, "goal", "Goal", status="waiting"), *nodes])


def accepted(message, is_edit=False):
    message_blocks(message.blocks)
    assert content.mentions(message.text, message.blocks, {"@here": "!here"}, False) <= {"U1", "U2"}
    assert not (is_edit and content.links(message.text, message.blocks))


@settings(max_examples=25)
@given(hostile, st.sampled_from([2, 10, 20, 100]), st.sampled_from([20, 70, 140, 490]), st.booleans())
def test_every_view_is_accepted_and_pings_nobody(words, count, width, multiple):
    who, choices = Person("U2", words[:80]), tuple(f"{n} {words[:width]}" for n in range(count))
    answers = tuple(
        Answer(Person(f"U3{n}", words[:80]), choices=choices[:1], text=words[:3000]) for n in range(12)
    )
    sources = tuple(Source(f"https://s.example/{n}", words[:300]) for n in range(20))
    done = [
        Node(n, "spawn", words, 0, 1, status="complete", result=words, sources=sources) for n in range(1, 8)
    ]
    common = {
        "parent": 0,
        "depth": 1,
        "status": "waiting",
        "started_at": 0,
        "inputs": tuple((n, 0) for n in range(1, 8)),
    }
    choice = Question(
        "choice", (who,), options=choices, multiple=multiple, answers=answers, quorum=20, default=words
    )
    asks = [
        Node(8, "ask", words, question=choice, due_at=9, **common),
        Node(9, "ask", words, question=Question("approval", (who,)), **common),
        Node(10, "spawn", words, prompt=words, question=Question("task", (who,)), **common),
        Node(
            -1,
            "ask",
            "Run?",
            prompt=words,
            question=Question("approval", (who,)),
            decision=Decision("action", 0, "c"),
            **common,
        ),
    ]
    tree = tree_of(
        *done, *asks, name=words[:80], root=Node(0, "goal", words, status="complete", result=words)
    )
    accepted(card.card(tree, True), is_edit=True)
    for message in (results.final(tree), results.results(tree, done), *results.in_parts(words)):
        accepted(message)
    for node in asks:
        accepted(questions.question_message(tree, node, 1, is_edit=False))
        accepted(questions.question_message(tree, node, 2, is_edit=True), is_edit=True)
        accepted(questions.private_question(tree, node, 0, "U2", words[:3000]))
        for view in (
            details.details(tree, node),
            forms.answer_form(tree, node, "change", None, "", None),
            forms.private_form(tree, node, "U2", who.name),
        ):
            view_blocks(view, "modal")
    view_blocks(details.everything(tree, asks[0], 1), "modal")


def test_a_huge_result_is_split_without_losing_a_line_or_breaking_a_fence():
    lines = [f"if a{n} < b && c > d: pass" for n in range(7_000)]
    pieces = text.pieces("```python\n" + "\n".join(lines) + "\n```")
    assert all(len(piece) <= 3_000 and piece.count("```") % 2 == 0 for piece in pieces)
    assert [line for line in text.unescape("\n".join(pieces)).splitlines() if line.strip("`")] == lines


def test_markdown_becomes_mrkdwn():
    markdown = "# Plan\n\n**Bold** and *soft*, see [docs](https://d.example/?a=1&b=2).\n\n1. one\n   - deep"
    assert text.pieces(markdown) == [
        "*Plan*\n\n*Bold* and _soft_, see <https://d.example/?a=1&amp;b=2|docs>.\n\n1. one\n    • deep"
    ]


def test_an_outside_call_can_be_approved_only_where_its_arguments_are_shown_whole():
    def asked(arguments):
        question, decision = Question("approval", (Person("U2", "legal"),)), Decision("action", 0, "call")
        node = Node(
            -1, "ask", "Run it?", 0, prompt=arguments, status="waiting", question=question, decision=decision
        )
        return tree_of(node), node

    def shown(blocks):
        return "".join(each["text"] for each in content.texts(blocks))

    short, long = '{"to": "<https://a.example|b> & *c*"}', "x " * options.LONGEST_ARGUMENTS
    assert f"{short}Approve" in shown(questions.question_message(*asked(short), 1, False).blocks)
    assert "Approve" not in shown(questions.question_message(*asked(long), 1, False).blocks)
    assert f"{long}Approve" in shown(details.everything(*asked(long), 0)["blocks"])
