"""`cordbot delete`, while the bot runs, leaves no follow-up of the deleted run stuck."""

import pytest

from cordbot.sandbox.script import ask, call, wait_for
from cordbot.settings import Config
from cordbot.tree import controls
from cordbot.tree.model import ROOT, Place
from tests.connectors.conftest import until
from tests.processes import cordbot
from tests.protocol.team import REQUESTER

THREAD = Place("C1", "1.0")


@pytest.fixture
async def follow_up(team, tracker, database_url):
    """Returns a function that starts the follow-up, and one that deletes the run before it."""
    team.config = Config(mcp={"tracker": tracker.config()}, channels={"C1": {"tools": ["tracker"]}})
    first = await team.run({"First": "SECRET"}, goal="First", place=THREAD)
    await first.finished()

    async def start(*turn):
        def root(request):
            return turn if "SECRET" in request.text and not request.turn else "Went on."

        return await team.run({"Root": [root] * 3}, place=THREAD, background="SECRET")

    async def delete():
        done = await cordbot("delete", first.id, env={"CORD_DATABASE_URL": database_url})
        assert done.status == 0, done.err

    return start, delete


async def test_one_whose_outside_call_is_in_flight_goes_on_and_is_warned(team, tracker, follow_up):
    start, delete = follow_up
    run = await start(call("tracker__create", title="slow"))
    await run.answer("tracker__create", verdict="approve")
    await until(lambda: tracker.tickets)
    await delete()
    assert (await run.finished()).root.result == "Went on."
    assert "Check before you repeat it" in team.model.requests[-1].text and tracker.tickets == ["slow"]


async def test_one_whose_call_awaits_approval_hears_at_once_that_it_was_dropped(team, tracker, follow_up):
    start, delete = follow_up
    run = await start(ask("When?"), call("tracker__create", title="Fix it"))
    await run.question("tracker__create")
    await delete()
    await until(lambda: "was erased" in team.model.requests[-1].text)
    assert tracker.tickets == []


async def test_one_that_is_redone_later_is_given_nothing_of_it(team, follow_up):
    start, delete = follow_up
    run = await start(ask("When?"), wait_for())
    await run.answer("When?", text="Now")
    await run.finished()
    await delete()
    await run.do(controls.redo_node, REQUESTER, ROOT, 0, "Again")
    assert (
        await run.until(lambda tree: tree.finished and tree.root.epoch and tree)
    ).root.result == "Went on."
    assert "SECRET" not in team.model.requests[-1].text
