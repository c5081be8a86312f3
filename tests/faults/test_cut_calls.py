"""Model calls that are in flight when `cordbot serve` is told to stop, or is killed."""

import asyncio

import pytest

from cordbot.sandbox.model import Fault, Page, Reply, Search
from cordbot.sandbox.script import goal_of, in_turn, spawn, wait_for
from tests.faults.crowd import stored_trees


async def test_sigterm_lets_a_call_that_is_about_to_end_finish_and_starts_no_other(office, fleet, slack):
    model = office.model
    model.script.by_goal = {"Plan": Reply("word " * 200, calls=(spawn("Next"), wait_for()), delay=2)}
    process = await fleet.serve()
    await slack.command(office.requester, office.eng, "Plan")
    await fleet.until(lambda: model.open_streams)
    process.terminate()
    assert await fleet.ended(process) == 0
    assert [request.finished for request in model.requests] == [True]

    await office.open()
    await office.final(slack.messages(office.eng)[0], hurry=0.05)
    assert [goal_of(request) for request in model.requests] == ["Plan", "Next", "Plan"]
    (tree,) = await stored_trees(office)
    assert tree.run.spent == pytest.approx(model.dollars) and not tree.run.cost_is_estimate


async def test_a_crash_is_charged_an_estimate_of_what_was_streamed_and_leaves_no_draft(office, fleet, slack):
    searches = [Search("prices", [Page("https://example.com", "Prices")])] * 5
    office.model.script.by_goal = {
        "Plan": in_turn(Fault.stall(Reply("So far. " * 40, server=searches)), "Done.")
    }
    process = await fleet.serve()
    await slack.command(office.requester, office.eng, "Plan")
    async with asyncio.timeout(30):
        while not any(tree.root.streamed for tree in await stored_trees(office)):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    card = await office.until(lambda: slack.messages(office.eng), first=True)
    await office.reply(card, "Draft")
    await fleet.kill(process)

    await office.open()
    final = await office.final(card, hurry=0.05)
    (tree,) = await stored_trees(office)
    assert tree.run.spent == pytest.approx(office.model.dollars, rel=0.25)
    assert f"about ${tree.run.spent:.2f}" in final.plain
    await office.shows(card, f"about ${tree.run.spent:.2f}")
    await office.until(lambda: office.replies(card) == [final])
