"""Answers arrive as Slack's own lists, tables, code and links, whatever Slack does meanwhile."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cordbot.interfaces.slack.views import card, details, finals, questions, results
from cordbot.sandbox.script import Latch, ask, spawn, wait_for
from cordbot.sandbox.slack import content
from cordbot.sandbox.slack.blocks import message_blocks
from cordbot.sandbox.slack.errors import Invalid
from cordbot.tree.model import AgentNode, Answer, Event, Person, Question, QuestionNode
from tests.slack.test_views import MARKUP, accepted, opened, tree_of, with_result

TABLE = "| Task | Due | Cost |\n|---|:-:|--:|\n| **Ship** it | [May](https://a.example/m) | |\n"
LONG = "A long answer. " * 500


def of_type(kind, blocks):
    return [node for node in content.nodes(blocks) if node.get("type") == kind]


def said(markdown):
    (message,) = results.in_parts(markdown)
    accepted(message)
    return message.blocks


def shown(blocks):
    return content.visible_text(blocks, str)


def links(surface):
    return content.links("", surface.blocks)


async def test_a_table_is_a_table_in_the_final_a_result_a_question_and_home(office, slack):
    me = office.requester
    hold, asked = Latch(), ask(f"Right?\n\n{TABLE}", "Yes", "No", blocked_by=["#2"])
    run = await office.run(
        spawn("Compare"), spawn("Hold"), asked, wait_for(), then={"Compare": [TABLE], "Hold": hold}
    )
    result = await office.reply(run, "Compare")
    hold.release()
    question = await office.reply(run, "Right?")
    assert "|" not in run.plain
    await slack.open_home(me)
    home = await office.until(lambda: slack.home(me))
    alone = await office.run(TABLE, goal="Tabulate")
    final = await office.final(alone)
    for surface in (result, question, home, final):
        (table,) = of_type("table", surface.blocks)
        assert shown([table]).startswith("*Task* | *Due* | *Cost*\n*Ship* it | May")
        assert [column["align"] for column in table["column_settings"]] == ["left", "center", "right"]
    assert "https://a.example/m" in links(home) & links(final) & links(question)


def test_a_window_shows_a_table_as_columns_or_as_an_item_for_each_row():
    narrow = details.full_result(*with_result("|名前|Qty|\n|-|-|\n|Tea|12|"), 0)
    assert opened(narrow).endswith("名前  Qty\n----  ---\nTea   12")
    wide = details.details(*with_result(TABLE))
    assert "• *Task: Ship it*\nDue: May\nCost:" in opened(wide)
    assert content.links("", wide["blocks"]) == {"https://a.example/m"}


@pytest.mark.parametrize(("rows", "columns"), [(250, 2), (3, 25), (3_000, 4)])
def test_a_table_beyond_slacks_limits_loses_no_cell(rows, columns):
    cells = [[f"c{row}x{column}z" for column in range(columns)] for row in range(rows)]
    head, *body = ("|".join(row) for row in cells)
    messages = results.in_parts("\n".join([head, "|".join("-" * columns), *body]))
    for message in messages:
        accepted(message)
    everything = "\n".join(shown(message.blocks) for message in messages)
    assert set(re.findall(r"c\d+x\d+z", everything)) == {cell for row in cells for cell in row}
    assert all(of_type("table", message.blocks) for message in messages) == (columns <= 20)


@pytest.mark.parametrize(
    ("markdown", "bold"),
    [
        ("結論は**現状維持**です", "現状維持"),
        ("結論は**「現状維持」**です", "「現状維持」"),
        ("**注意：**これは**", "注意："),
        ("**결론(안)**은 유지", "결론(안)"),
        ("un**believ**able", "believ"),
        ("## Plan", "Plan"),
    ],
)
def test_emphasis_needs_no_spaces_around_it(markdown, bold):
    assert [span["text"] for span in of_type("text", said(markdown)) if "style" in span] == [bold]


@pytest.mark.parametrize("written", ["2*3*4 and 2**8 or 2**16", "snake_case_name", "a < b & <@U9> <!here>"])
def test_what_only_looks_like_markup_stays_as_it_is(written):
    assert of_type("text", said(written)) == [{"type": "text", "text": written}]


def test_lists_keep_their_numbers_around_nested_lists_and_code():
    blocks = said("3. a\n   - [x] b\n4. c\n\n   ```\n   *d*\n   ```\n5. e\n\n> f\n> - g")
    assert shown(blocks) == "3. a\n    • ☑ b\n4. c\n*d*\n5. e\n> f\n• g"
    assert [element["type"].removeprefix("rich_text_") for element in blocks[0]["elements"]] == [
        *("list", "list", "list", "preformatted", "list", "quote", "list")
    ]


@pytest.mark.parametrize(
    ("around", "url"),
    [
        ("See {}.", "https://a.example/?x=1&y=2"),
        ("({})", "https://a.example/wiki/Go_(game)"),
        ("{}", "https://a.example/pkg/__init__.py"),
        ("**{}**です", "https://a.example/a_b_"),
        ("_{}_", "https://a.example/a_b"),
        ("詳細は{}、です", "https://a.example/東京"),
        ("<{}>", "https://a.example/a%20b"),
        ("![chart]({})", "https://a.example/c.png"),
        ("[mail]({})", "mailto:team@a.example"),
        ("|a|\n|-|\n|{}|", "https://a.example/cell"),
    ],
)
def test_an_address_becomes_one_whole_link(around, url):
    assert [link["url"] for link in of_type("link", said(around.format(url)))] == [url]


@pytest.mark.parametrize("lead", range(150, 420, 45))
def test_no_cut_falls_inside_an_address(lead):
    url = "https://a.example/" + "x" * 90
    node = AgentNode(
        1, "spawn", f"{'a ' * (lead // 8)}{url} on", 0, 1, status="complete", result=f"{'a' * lead} {url} on"
    )
    blocks = results.results(tree_of(node), [node]).blocks
    assert shown(blocks).count("https:") == shown(blocks).count(url)


async def test_an_edit_keeps_peoples_links_clickable_and_shows_a_models_whole(office, slack):
    me, asked_for, typed = office.requester, "https://goal.example/a_b", "https://answer.example/?a=1&b=2"
    by_model = "https://model.example/?secret=1"
    plan = spawn(f"Read {by_model}"), ask(f"Is [this]({by_model}) like {asked_for}?"), wait_for()
    run = await office.run(goal=f"Check {asked_for}", then={"Check": [plan, f"No: {by_model}"]})
    question = await office.reply(run, "like", "Answer")
    assert links(question) == {by_model, asked_for}
    await office.fill(me, question, "Answer", {"Your answer": f"No, see {typed}."})
    await office.shows(question, f"No, see {typed}.")
    assert links(await office.final(run)) >= {by_model, typed}
    await office.shows(run, "Done", hurry=1)
    assert (links(question), links(run)) == ({asked_for, typed}, {asked_for})
    assert f"`{by_model}`" in question.plain and f"No: `{by_model}`" in run.plain
    assert question.unfurled == {typed}
    question.unfurled.clear()


@pytest.mark.parametrize("options", [(), ("https://a.example", "No")], ids=["typed", "picked"])
def test_only_a_typed_answer_is_a_persons_link(options):
    url, who = "https://a.example", Person("U2", "legal")
    answer = Answer(who, choices=options[:1], text="" if options else url)
    question = Question("choice" if options else "text", options=options, answers=(answer,))
    node = QuestionNode(1, "ask", "Where?", 0, 1, status="complete", question=question)
    edited = questions.question_message(tree_of(node), node, 2, is_edit=True)
    withdrawn = questions.withdrawn(node, [Event("answered", 1, 0, 0, url, who)])
    assert links(edited) == links(withdrawn) == (set() if options else {url})


def test_a_title_shows_no_markup_and_an_answer_stays_as_typed():
    legal = Person("U2", "legal")
    question = Question("text", (legal,), answers=(Answer(legal, text="a *b* **c**"),))
    node = QuestionNode(1, "ask", "Is **EU** `hosting` needed?", 0, 1, status="complete", question=question)
    tree = tree_of(node)
    assert "#1 Is EU hosting needed?" in shown(card.card(tree, True).blocks)
    assert "#1 Is EU hosting needed?" in opened(details.details(tree, tree.root))
    assert "#1 Is EU hosting needed? → legal: a *b* **c**" in shown(finals.message(tree).blocks)


async def test_buttons_come_in_rows_of_five(office):
    run = await office.run(ask("Which?", *(f"No. {n}" for n in range(12))), wait_for())
    question = await office.reply(run, "Which?")
    assert [len(row["elements"]) for row in of_type("actions", question.blocks)][:3] == [5, 5, 5]
    await office.slack.click(office.requester, question, "No. 11")
    await office.shows(question, "*requester:* No. 11")


@pytest.mark.parametrize("method", ["chat.postMessage", "chat.update"])
@pytest.mark.parametrize(
    "error",
    [
        "rate_limited",
        "org_login_required",
        "team_added_to_org",
        "external_channel_migrating",
        "update_failed",
    ],
)
async def test_a_temporary_error_loses_no_message(office, slack, method, error):
    fault = slack.faults.fail(method, error, when=lambda args: "Four" in str(args["blocks"]))
    run = await office.run(then={"Plan": [(ask("Ready?", "Yes", "No"), wait_for()), "Four"]})
    await slack.click(office.requester, await office.reply(run, "Ready?"), "Yes")
    await office.shows(run, "Four", hurry=5)
    await office.final(run, hurry=5)
    assert fault.times == 0 and len(office.finals(run)) == 1


async def test_a_refused_table_is_sent_again_as_text(office, slack):
    slack.faults.fail(
        "chat.postMessage", "invalid_blocks", 9, when=lambda args: of_type("table", args["blocks"])
    )
    final = await office.final(await office.run(TABLE))
    assert "Ship it*\nDue: May" in final.plain


@pytest.mark.parametrize("trouble", [None, "drop", "restart"])
async def test_the_final_waits_until_its_file_is_shared(office, slack, trouble):
    slack.settings.share_delay = 30
    if trouble == "drop":
        slack.faults.fail("files.completeUploadExternal", "drop")
    run = await office.run(LONG)
    await office.until(lambda: any(call.method == "files.info" for call in slack.calls))
    if trouble == "restart":
        await office.close()
        await office.open()
    final = await office.final(run, hurry=1)
    report, last = slack.thread(run)
    assert (report.files[0].name, last) == ("report.md", final)
    assert sum(call.method == "files.completeUploadExternal" for call in slack.calls) == 1


async def test_a_file_that_is_never_shared_does_not_hold_the_final_back_for_good(office, slack):
    slack.settings.share_delay = 10**9
    assert "Full result" in (await office.final(await office.run(LONG), hurry=10)).buttons


@settings(max_examples=60, derandomize=True)
@given(
    st.lists(
        st.sampled_from([*MARKUP, "*a* ", "- \n", "0. ", "[]()", "![]()", "||\n|-|\n", "` `", TABLE, "\n"]),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from([1, 8, 120]),
)
def test_slack_takes_whatever_markdown_becomes(bits, times):
    written = "".join(bits) * times
    tree, node = with_result(written)
    ended = tree_of(root=AgentNode(0, "goal", "Goal", status="complete", result=written))
    for message in (
        *results.in_parts(written),
        results.results(tree, [node] * 3),
        results.results(tree, [node] * 12),
        finals.message(ended),
    ):
        accepted(message)
    accepted(card.card(ended, True), is_edit=True)


def _rich(element):
    return {"type": "rich_text", "elements": [element]}


def _cells(*texts):
    return [{"type": "raw_text", "text": text} for text in texts]


_SECTION = {"type": "rich_text_section", "elements": [{"type": "text", "text": "a"}]}
_LIST = {"type": "rich_text_list", "style": "bullet", "elements": [_SECTION]}


@pytest.mark.parametrize(
    "blocks",
    [
        [_rich(_SECTION | {"elements": [{"type": "text", "text": ""}]})],
        [_rich(_LIST | {"indent": 9})],
        [_rich(_LIST | {"elements": [_LIST]})],
        [{"type": "table", "rows": [_cells("a", "")]}],
        [{"type": "table", "rows": [_cells("a", "b"), _cells("c")]}],
        [{"type": "table", "rows": [_cells(letter * 5_001)]} for letter in "ab"],
    ],
    ids=["empty text", "too deep", "a list in a list", "an empty cell", "a short row", "too much in tables"],
)
def test_the_fake_refuses_what_slack_refuses(blocks):
    with pytest.raises(Invalid):
        message_blocks(blocks)
