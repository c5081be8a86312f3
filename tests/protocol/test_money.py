"""What a run records and what it keeps when calls are cut or money is short, against the fake's bill."""

import pytest

from cordbot.sandbox.model import Code, Fault, Fetch, Page, Reply, Search
from cordbot.sandbox.script import Script, ask, call, spawn, wait_for
from cordbot.tree import controls
from tests.protocol.team import REQUESTER, states

PAGES = [Page(f"https://example.com/{number}", f"Page {number}") for number in range(5)]
READING = [Search("prices", PAGES), *(Fetch(page.url, "fact " * 16_000) for page in PAGES)]


def plan(goal, count=20, **fields):
    return (*(spawn(goal, **fields) for _ in range(count)), wait_for())


def research(tier="standard", calls=3, pages=5, words=16_000):
    """Twenty children that each read `pages` in each of `calls`, and then report."""
    reading = [Search("prices", PAGES), *(Fetch(page.url, "fact " * words) for page in PAGES[:pages])]
    turns = [
        Reply(f"Finding {number + 1}: it costs $40.", calls=[call("web_links")], server=reading)
        for number in range(calls)
    ]

    def root(request):
        return "The final." if "wrap up" in request.last_text else plan("Study", tier=tier)

    return Script({"Study": [*turns, "The full report."]}, default=root)


async def streaming(run, count):
    await run.until(lambda tree: sum(node.streamed > 0 for node in tree.agents(tree.working)) >= count)


@pytest.mark.parametrize("budget", [1, 5])
@pytest.mark.parametrize("tier", ["fast", "standard", "deep"])
async def test_hosted_tools_stay_within_the_budget_and_are_recorded_as_billed(team, model, tier, budget):
    run = await team.run(research(tier), budget=budget)
    tree = await run.at_rest()
    if not tree.finished:
        await run.answer("does not fit", "Wrap up")
        tree = await run.finished()
    assert budget / 2 < model.dollars <= budget
    assert tree.run.spent == pytest.approx(model.dollars) and not tree.run.cost_is_estimate


@pytest.mark.parametrize(
    ("tier", "calls", "pages"), [("standard", 15, 1), ("standard", 3, 5), ("deep", 3, 5)]
)
async def test_short_money_finishes_some_work_and_wrap_up_keeps_the_rest(team, tier, calls, pages):
    run = await team.run(research(tier, calls, pages, words=4_000))
    await run.answer("does not fit", "Wrap up")
    tree = await run.finished()
    children = tree.children(tree.root)
    cut_short = [node for node in children if node.status == "stopped" and node.turns]
    assert any(node.status == "complete" for node in children) and cut_short
    assert all("Finding 1" in node.result and PAGES[4].url in node.result for node in cut_short)
    last = team.requests("Root")[-1]
    assert tree.root.result == "The final." and "The full report." in last.text
    assert last.text.count("Finding 1") >= len(cut_short) and "fact fact" in last.text


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("can_pay", [False, True])
async def test_wrap_up_keeps_the_answers_to_an_open_question(team, nested, can_pay):
    asking = (ask("Status?", assignees=[f"person{n}" for n in range(10)], quorum="all"), wait_for())
    run = await team.run({"Root": (spawn("Poll"), wait_for()) if nested else asking, "Poll": asking})
    for number in range(9):
        await run.answer("Status?", text=f"Shipped part {number}.")
    if not can_pay:
        await run.do(lambda tree: tree.change_run(budget=tree.run.spent))
    await run.do(controls.wrap_up, "The next scheduled run is due.")
    tree = await run.finished()
    told = team.requests("Root")[-1].text if can_pay else tree.root.result
    assert all(f"person{number}: Shipped part {number}." in told for number in range(9))
    assert "No answer from: person9" in told


async def test_stop_charges_research_calls_what_their_streams_showed(team, model):
    await team.boot(run_budget_usd=20)
    stalled = Fault.stall(Reply("So far so good.", server=READING))
    run = await team.run({"Root": plan("Study"), "Study": stalled})
    await streaming(run, 20)
    await run.do(controls.stop, REQUESTER)
    tree = await run.finished()
    assert tree.run.spent == pytest.approx(model.dollars, rel=0.25)
    assert tree.run.cost_is_estimate and tree[1].cost_is_estimate and not tree.root.cost_is_estimate
    assert tree.run.reserved == 0


async def test_stop_in_the_middle_of_a_long_reply_charges_the_part_that_was_written(team, model):
    run = await team.run({"Root": Reply("word " * 6_000, delay=1_000)})
    await model.until(lambda: model.open_streams)
    await run.until(lambda tree: tree.root.streamed > 0, hurry=2)
    team.clock.advance(200)
    whole = model.dollars
    await run.do(controls.stop, REQUESTER)
    await model.until(lambda: model.dollars < whole)
    await run.until(lambda tree: tree.run.spent == pytest.approx(model.dollars, rel=0.25))


async def test_restarts_charge_what_was_streamed_and_do_not_stall_the_run(team, model):
    stalled = Script({"Root": plan("Part", 5), "Part": lambda _: Fault.stall()})
    run = await team.run(stalled)
    for restarts in range(1, 3):
        await streaming(run, 5)
        await model.until(lambda restarts=restarts: len(team.requests("Part")) == 5 * restarts)
        if restarts == 2:
            model.script = Script({})
        await team.boot()
    tree = await run.finished()
    assert set(states(tree).values()) == {"complete"} and tree.run.cost_is_estimate
    assert tree.run.spent == pytest.approx(model.dollars, rel=0.25)


async def test_a_broken_stream_is_charged_what_it_showed(team, model):
    outcomes = iter([Fault.reset(Reply("Nearly.", server=READING)), "Done."])
    tree = await (await team.run(lambda _: next(outcomes))).finished(hurry=1)
    assert tree.run.spent == pytest.approx(model.dollars, rel=0.25) and tree.run.cost_is_estimate


async def test_a_call_that_streams_past_the_budget_is_cut_and_the_requester_is_asked(team, model):
    endless = Fault.stall(Reply("More.", server=[Code("cat log", "line " * 320_000)]))
    run = await team.run({"Root": endless}, budget=1)
    await run.question("has spent about $")
    await model.until(lambda: model.open_streams == 0)
    assert len(model.requests) == 1


async def test_a_reply_that_still_streams_has_not_timed_out(team, model):
    await team.boot(step_seconds=1)
    tree = await (await team.run({"Root": Reply("word " * 400, delay=2)})).finished()
    assert tree.root.status == "complete" and len(model.requests) == 1
    assert tree.run.spent == pytest.approx(model.dollars) and not tree.run.cost_is_estimate
