"""An alert starts an investigation, a named person approves the fix, and a real MCP server applies it."""

import pytest

from cordbot.sandbox.script import call
from cordbot.store import runs
from tests.connectors.conftest import Tracker
from tests.slack.office import Office
from tests.slack.test_triggers import turn_on
from tests.slack.times import settle


@pytest.mark.stores("sqlite", "postgres")
async def test_the_fix_is_applied_once_across_a_restart(office, slack, model, database_url, tmp_path):
    tracker, pager = Tracker(tmp_path), slack.add_user("pager", bot=True)
    office.config = {
        "mcp": {"tracker": tracker.config(approvers=[office.sre.id])},
        "channels": {office.eng.id: {"tools": ["tracker"]}},
    }
    turns = [call("tracker__search", query="deploys"), call("tracker__create", title="Roll back"), "Fixed."]
    await office.open({"Investigate": turns})
    await turn_on(office, 'when @pager posts here with "SEV1": Investigate, and fix it')
    other = Office(slack, model, database_url)
    other.config = office.config
    try:
        if database_url.startswith("postgres"):
            await other.open()
        slack.faults.repeat_events = 1
        alert = await slack.alert(pager, office.eng, "SEV1: 14% of checkouts fail")
        approval = await office.reply(alert, "Roll back", "Approve", hurry=0.2)

        await office._stack.aclose()
        office.bot = None
        await office.open()
        await slack.alert(pager, office.eng, "SEV1: 31% of checkouts fail")
        await slack.click(office.requester, approval, "Approve")
        await settle(office)
        assert tracker.tickets == []
        button = next(each for each in approval.controls if each.label == "Approve")
        for _ in range(2):
            await slack.use(office.sre, approval, button)
        assert "Fixed." in (await office.final(alert, hurry=0.2)).plain
    finally:
        await other._stack.aclose()
    assert tracker.tickets == ["Roll back"]
    assert len(await office.database.read(runs.newest)) == len(office.finals(alert)) == 1
    assert "31% of checkouts" in model.requests[-1].text
