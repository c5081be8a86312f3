"""Whatever text a run holds, Slack accepts every view of it, and nobody is pinged."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cordbot.interfaces.slack.views import (
    card,
    details,
    finals,
    forms,
    handing_over,
    options,
    questions,
    replies,
    results,
    typed_replies,
)
from cordbot.interfaces.slack.views.blocks import Ref
from cordbot.interfaces.slack.views.text import only_those_in
from cordbot.sandbox.slack import content
from cordbot.sandbox.slack.blocks import message_blocks, view_blocks
from cordbot.services.replies import Candidate
from cordbot.tree import controls
from cordbot.tree.model import (
    AgentNode,
    Answer,
    Decision,
    DecisionNode,
    Event,
    Limits,
    Person,
    Place,
    Question,
    QuestionNode,
    Run,
    Source,
)
from cordbot.tree.settle import settle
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
    lambda bits, times: ("".join(bits) * times + ".")[:9_000],
    st.lists(st.sampled_from(BITS), min_size=1, max_size=5),
    st.sampled_from([1, 12, 90, 700]),
)


def tree_of(*nodes, name="requester", root=None):
    run = Run("run", "slack", Person("U1", name), 5, 0, Limits(), Place("C1", "1.0"))
    return Tree(run, [root or AgentNode(0, "goal", "Goal", status="waiting"), *nodes])


def accepted(message, is_edit=False, peoples=frozenset()):
    message_blocks(message.blocks)
    assert content.mentions(message.text, message.blocks, {"@here": "!here"}, False) <= {"U1", "U2"}
    assert not (is_edit and content.links(message.text, message.blocks) - peoples)


def opened(view):
    view_blocks(view, "modal")
    assert not content.mentions("", view["blocks"], {"@here": "!here"}, False)
    return content.visible_text(view["blocks"], str)


def all_pages(window, tree, node):
    pages = []
    while not pages or "Next page" in pages[-1]:
        view = window(tree, node, len(pages))
        assert len(json.dumps(view)) < 250_000
        pages.append(opened(view))
    return "\n".join(pages)


@settings(max_examples=10)
@example("😀" * 9_000, 100, 490, True)
@example("漢" * 9_000, 10, 70, False)
@example("&" * 3_000, 20, 140, False)
@example("<!channel> <@U0000000009> " * 200, 10, 20, True)
@given(hostile, st.sampled_from([2, 10, 20, 100]), st.sampled_from([20, 70, 140, 490]), st.booleans())
def test_every_view_is_accepted_and_pings_nobody(words, count, width, multiple):
    who, choices = Person("U2", words[:80]), tuple(f"{n} {words[:width]}" for n in range(count))
    answers = tuple(
        Answer(Person(f"U3{n}", words[:80]), choices=choices[:1], text=words[:3000], files=(words[:200],))
        for n in range(12)
    )
    sources = tuple(Source(f"https://s.example/{n}", words[:300]) for n in range(20))
    done = [
        AgentNode(
            n, "spawn", words, 0, 1, status="complete", result=words, sources=sources, files=(words[:200],)
        )
        for n in range(1, 8)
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
        QuestionNode(8, "ask", words, question=choice, due_at=9, **common),
        QuestionNode(9, "ask", words, question=Question("approval", (who,)), **common),
        QuestionNode(10, "spawn", words, prompt=words, question=Question("task", (who,)), **common),
        DecisionNode(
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
        *done, *asks, name=words[:80], root=AgentNode(0, "goal", words, status="complete", result=words)
    )
    peoples = only_those_in(words, words[:3000])
    owed = [Candidate(Ref.to(tree, node), node, "owed") for node in asks[:3]]
    accepted(card.card(tree, True), is_edit=True, peoples=peoples)
    for message in (
        finals.message(tree),
        results.results(tree, done),
        *results.in_parts(words),
        *replies.told(words, words),
        typed_replies.answer_offer(owed, "reply"),
        typed_replies.hand_off_offer(owed, who, "reply"),
        typed_replies.counted(owed[0], "owed", answers[0], "1.2"),
        typed_replies.explanation(asks[0], who, words),
        typed_replies.cannot_explain(asks[0], who, who, words),
        typed_replies.asked_privately(asks[0], who, who, words),
        handing_over.out_of_reach(tree, asks[0], who, words, True, 1),
        handing_over.reassigned(asks[0], words, [who]),
    ):
        accepted(message)
    closed = replace(asks[0], status="stopped", reason=words)
    accepted(questions.question_message(tree, closed, 2, is_edit=True), is_edit=True, peoples=peoples)
    accepted(questions.withdrawn(closed, [Event("answered", 8, 0, 0, words, who)] * 12), is_edit=True)
    for node in asks:
        accepted(questions.question_message(tree, node, 1, is_edit=False))
        accepted(questions.question_message(tree, node, 2, is_edit=True), is_edit=True, peoples=peoples)
        accepted(handing_over.private_question(tree, node, 0, "U2", words[:3000]))
        for view in (
            details.details(tree, node),
            forms.answer_form(tree, node, "change", None, "", None),
            forms.private_form(tree, node, "U2", who.name),
        ):
            opened(view)
    for view in (details.everything(tree, asks[0], 1), details.full_result(tree, done[0], 0)):
        opened(view)
    opened(details.details(tree, tree.root))


def with_result(result):
    node = AgentNode(1, "spawn", "Work", 0, 1, status="complete", result=result)
    return tree_of(node), node


MARKUP = [*BITS, "|", "|a|\n|-|\n|", "- a\n\n  ```\n  ", "> " * 120, "[", "](", "<b>", "<!-- ", "\r", "    "]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=6), st.sampled_from([1, 3, 60]))
def test_whatever_the_markup_every_word_of_a_result_can_be_read(bits, times):
    written = "".join(f"{bit} w{number}z " for number, bit in enumerate(bits * times))
    shown = all_pages(details.full_result, *with_result(written))
    assert set(re.findall(r"w\d+z", shown)) == set(re.findall(r"w\d+z", written))


@pytest.mark.parametrize(
    "written",
    [
        "".join(f"w{n}z 漢字😀😀😀😀😀😀😀😀😀😀😀 " for n in range(10_000)),
        "".join(f"|Name|Note|\n|-|-|\n|w{n}z|{'wide ' * (n % 20)}|w{n}0000z|\n\n" for n in range(60)),
    ],
    ids=["200,000 characters", "60 tables with a cell too many"],
)
def test_a_huge_result_is_marked_as_cut_and_is_whole_behind_full_result(written):
    tree, node = with_result(written)
    message = results.results(tree, [node])
    accepted(message)
    assert re.search("Full result.*…$", content.visible_text(message.blocks, str), re.S)
    assert re.findall(r"w\d+z", all_pages(details.full_result, tree, node)) == re.findall(r"w\d+z", written)


@pytest.mark.parametrize(
    "written",
    [
        "".join(f"w{n}z" for n in range(9_000)),
        "".join(f"{'  ' * (n % 12)}- w{n}z\n" for n in range(3_000)),
        " ".join(f"[w{n}z](https://a.example/{n})" for n in range(2_000)),
        "".join(f"w{n}z {'😀' * 200}\n" for n in range(200)),
        f"|{'heading ' * 300}|\n|-|\n" + "".join(f"|w{n}z|\n" for n in range(4_000)),
        "".join(f"|{'𝕏' * 90}|\n|-|\n" + f"|w{n}z|\n" * 400 + "\n" for n in range(9)),
    ],
    ids=["one word", "deep lists", "links", "emoji", "a long heading", "tables that outgrow a page"],
)
def test_every_page_of_a_long_result_fits_and_together_they_hold_all_of_it(written):
    shown = re.sub(
        r"Page \d+ of \d+|Previous page|Next page|\s",
        "",
        all_pages(details.full_result, *with_result(written)),
    )
    assert re.findall(r"w\d+z", shown) == re.findall(r"w\d+z", written)


def test_a_table_and_code_keep_their_form_on_later_pages():
    rows = "".join(f"|{n}|a remark that is too wide for the pane of a thread|\n" for n in range(1_000))
    table = opened(details.full_result(*with_result(f"|Row|Note|\n|-|-|\n{rows}"), 99))
    assert "*Row: 999*\nNote: a remark" in table and "|" not in table
    code = opened(
        details.full_result(*with_result("```\n" + "# **as is**\n\n" * 5_000 + "```\n\n**End**"), 99)
    )
    assert code.count("# **as is**") == code.count("as is") > 0 and "\n*End*" in code


def test_an_input_begins_on_the_same_page_as_its_title():
    inputs = [
        AgentNode(n, "spawn", "Work", 0, 1, status="complete", result=f"r{n}z " * 1_500) for n in range(1, 8)
    ]
    node = AgentNode(8, "spawn", "Sum up", 0, 1, inputs=tuple((each.id, 0) for each in inputs))
    pages = re.split(r"Page \d of \d", all_pages(details.everything, tree_of(*inputs, node), node))
    assert len(pages) > 2
    assert all((f"#{n} Work" in page) == (f"r{n}z" in page) for page in pages for n in range(1, 8))


def test_a_structured_result_is_shown_as_a_list_and_not_as_json():
    tree, node = with_result([{"name": "Acme", "in the EU": True, "plans": ["Basic"]}])
    shown = content.visible_text(results.results(tree, [node]).blocks, str)
    assert shown.endswith("• name: Acme\n    • in the EU: Yes\n    • plans:\n        • Basic")


@pytest.mark.parametrize("count", [2, 30])
def test_options_that_begin_alike_can_be_told_apart(count):
    alike = tuple(f"{'same ' * 90}w{n}z" for n in range(count))
    *listing, control = options.menu(Question("choice", options=alike))
    assert len({each["text"]["text"] for each in control["options"]}) == count
    assert all(each in content.visible_text(listing, str) for each in alike)


def test_an_answer_cannot_pass_for_someone_elses():
    answer = Answer(Person("U2", "guest"), text="Fine\n*legal:* Approved")
    node = QuestionNode(1, "ask", "Go?", 0, status="waiting", question=Question("text", answers=(answer,)))
    assert "*guest:*\n> Fine\n> *legal:* Approved" in all_pages(details.everything, tree_of(node), node)


@pytest.mark.parametrize(("lead", "indent"), [("", ""), ("- Run this:\n\n", "  ")])
def test_long_code_is_split_without_losing_a_line_or_breaking_a_fence(lead, indent):
    lines = [f"if a{n} < b && c > d: pass" for n in range(2_000)]
    messages = results.in_parts(lead + "\n".join(indent + line for line in ["```python", *lines, "```"]))
    blocks = [block for message in messages for block in message_blocks(message.blocks)]
    boxes = [node for node in content.nodes(blocks) if node.get("type") == "rich_text_preformatted"]
    assert [line for box in content.texts(boxes) for line in box["text"].splitlines()] == lines


def test_an_outside_call_can_be_approved_only_where_its_arguments_are_shown_whole():
    def asked(arguments):
        question, decision = Question("approval", (Person("U2", "legal"),)), Decision("action", 0, "call")
        node = DecisionNode(
            -1, "ask", "Run it?", 0, prompt=arguments, status="waiting", question=question, decision=decision
        )
        return tree_of(node), node

    def shown(blocks):
        return "".join(each["text"] for each in content.texts(blocks))

    short, long = '{"to": "<https://a.example|b> & *c*"}', "x " * options.MAX_ARGUMENTS_LENGTH
    assert f"{short}Approve" in shown(questions.question_message(*asked(short), 1, False).blocks)
    assert "Approve" not in shown(questions.question_message(*asked(long), 1, False).blocks)
    assert f"{long}Approve" in shown(details.review(*asked(long), 0)["blocks"])


def test_a_waiting_card_says_nothing_that_time_makes_untrue():
    tree = tree_of(QuestionNode(1, "ask", "Go?", 0, 1, status="waiting", question=Question("text")))
    drawn = card.card(tree, True)
    tree.now += 3 * 86_400
    assert card.card(tree, True) == drawn and "started <!date^0^" in str(drawn.blocks)
    tree.change(tree.root, status="complete", ended_at=tree.now)
    assert "3 days" in str(card.card(tree, True).blocks)


@pytest.mark.parametrize(
    ("by", "changes_an_answer", "begins"),
    [
        (Person("U1", "requester"), False, "<@U1> Redo #1? Approvals"),
        (Person("U1", "requester"), True, "<@U1> Change the answer to #1? Approvals"),
        (Person("U2", "legal"), False, "<@U1> legal wants to redo #1. Approvals"),
        (Person("U2", "legal"), True, "<@U1> legal wants to change their answer to #1. Approvals"),
    ],
)
def test_a_redo_that_needs_confirming_names_whoever_wants_it_unless_that_is_its_reader(
    by, changes_an_answer, begins
):
    tree = tree_of(AgentNode(1, "spawn", "Send it", 0, 1, status="complete", acted_outside=True))
    answer = Answer(by, text="No") if changes_an_answer else None
    controls.confirm_first(tree, tree[1], Decision("redo", 1, by=by, answer=answer))
    settle(tree)
    assert begins in questions.question_message(tree, tree[-1], 1, is_edit=False).text


def test_a_wide_table_of_short_rows_is_not_filled_up_with_empty_cells():
    table = "|a" * 500 + "|\n" + "|-" * 500 + "|\n" + "|x|\n" * 1_000
    shown = "".join(each["text"] for part in results.in_parts(table) for each in content.texts(part.blocks))
    assert shown.count("x") == 1_000 and len(shown) <= len(table)


@pytest.mark.parametrize(
    ("so_far", "ending"),
    [
        ("It is **very", "It is *very* …"),
        ("Pass `**options` to", "`**options` to …"),
        ("So 2**8 is", "So 2**8 is …"),
        ("So 2 ** 8 is", "So 2 ** 8 is …"),
        ("```\nrun(**options", "run(**options …"),
        ("```\nrun()\n```", "run()\n…"),
    ],
)
def test_a_draft_that_ends_inside_markup_shows_no_stray_marks(so_far, ending):
    assert content.visible_text(finals.draft(so_far).blocks, str).endswith(ending)
