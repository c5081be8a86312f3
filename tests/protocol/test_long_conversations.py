"""Summaries, briefings and final answers lose nothing that they need, however long a conversation gets."""

import pytest

from cordbot.records import File
from cordbot.sandbox.model import Code, Fetch, Page, Reply, Search
from cordbot.sandbox.script import Script, ask, call, goal_of, in_turn, spawn, wait_for
from cordbot.settings import PriceConfig
from cordbot.tree import controls
from tests.protocol.team import REQUESTER

URL = "https://example.com/prices"
PARTS = 10


def batch(name):
    return *(spawn(f"Part {name}{n}") for n in range(PARTS)), wait_for()


def part(request):
    return f"Found in {goal_of(request)}. " + "word " * 3_900


def found_in(request, name):
    return sum(f"Found in Part {name}{n}." in request.text for n in range(PARTS))


async def outgrow_the_window(team, summary):
    """A note, then batches of results until the root is summarised."""

    def root(request):
        if "<summary>" in request.text:
            return "Done."
        return batch(request.turn) if request.turn else (ask("Ready?"), wait_for())

    team.model.context_window = 40_000
    team.config.prices["claude-sonnet-5-6"] = PriceConfig(input=2, output=10, context_window=40_000)
    run = await team.run({"Root": [root] * 9, "Part": part, "": summary})
    await run.question("Ready?")
    await run.do(controls.note, REQUESTER, "Answer in French.")
    await run.answer("Ready?", text="Yes")
    return await run.at_rest()


async def test_each_result_reaches_the_summary_or_the_agent_and_notes_outlive_a_summary(team, model):
    tree = await outgrow_the_window(team, "The story so far.")
    [summarising], resumed = team.requests(""), team.requests("Root")[-1]
    batches = range(1, (len(tree.nodes) - 2) // PARTS + 1)
    assert tree.root.result == "Done." and len(batches) > 2 and model.refusals == []
    assert [found_in(summarising, name) for name in batches] == [PARTS] * (len(batches) - 1) + [0]
    assert found_in(resumed, batches[-1]) == PARTS and "left out" not in summarising.text
    assert 'role="requester">Answer in French.</note>' in resumed.text


async def test_only_the_rest_of_a_cut_summary_is_asked_for(team):
    await outgrow_the_window(team, in_turn(Reply("The sto", stop_reason="max_tokens"), "ry so far."))
    assert "<summary>The sto</summary>" in team.requests("")[1].text
    assert "The story so far.\n</summary>" in team.requests("Root")[-1].text


async def test_an_empty_summary_is_asked_for_again(team):
    await outgrow_the_window(team, in_turn(Reply(""), "The story so far."))
    assert "The story so far.\n</summary>" in team.requests("Root")[-1].text


async def test_a_reply_that_was_cut_just_before_a_summary_keeps_its_beginning(team):
    def root(request):
        if "<summary>" in request.text:
            return "d half."
        return Reply(
            "First half, secon", server=[Code("cat log", "line " * 24_000)], stop_reason="max_tokens"
        )

    team.config.prices["claude-sonnet-5-6"] = PriceConfig(input=2, output=10, context_window=40_000)
    tree = await (await team.run({"Root": [root] * 2, "": "The story so far."})).finished()
    assert len(team.requests("")) == 1 and tree.root.result == "First half, second half."
    assert "First half, secon" in team.requests("Root")[-1].text


async def test_an_agent_that_cannot_be_summarised_fails_and_does_not_go_on_blind(team):
    tree = await outgrow_the_window(team, Reply(""))
    assert "could not be summarised" in tree.root.reason and len(team.requests("")) == 3


@pytest.mark.parametrize("budget", [1, 2])
async def test_wrap_up_gets_a_written_answer_when_the_whole_conversation_is_too_dear(team, model, budget):
    def root(request):
        return "The answer." if "wrap up" in request.last_text else batch(request.turn)

    run = await team.run(Script({"Root": [root] * 40, "Part": part}), budget=budget)
    await run.answer("does not fit", "Wrap up")
    assert (await run.finished()).root.result == "The answer."
    assert found_in(model.requests[-1], 0) == PARTS and model.dollars <= budget


async def test_wrap_up_shows_the_root_what_was_finished_inside_an_unfinished_branch(team, model):
    branch = spawn("Leaf"), ask("Anything else?"), wait_for()
    run = await team.run({"Root": (spawn("Branch"), wait_for()), "Branch": branch})
    await run.at_rest()
    await run.do(controls.wrap_up, "Time is up.")
    await run.finished()
    assert "Result of Leaf." in model.requests[-1].last_text


async def test_a_briefing_is_made_from_fetched_pages_too(team):
    delegating = spawn("Child", context_query="The price"), wait_for()
    turns = [call("web_links"), Reply(server=[Fetch(URL, text="The price is 42.")], calls=delegating)]
    await (await team.run({"Root": turns}, goal=f"Root {URL}")).finished()
    assert "The price is 42." in team.requests("")[0].text


async def test_a_file_sent_to_code_while_a_search_is_running_can_be_sent_again(team, model):
    send = call("send_to_code", name="a.csv")
    turns = [Reply(server=[Search("prices", [Page(URL, "Prices")])], defer=True, calls=[send]), send]
    await (await team.run({"Root": turns}, files=(File("a.csv", "text/csv", b"1,2"),))).finished()
    assert "Send it again." in model.requests[1].last_text
    assert len(model.requests[2].blocks("container_upload")) == 1 and model.refusals == []
