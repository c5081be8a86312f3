"""An agent whose call waits for somebody's account."""

import pytest

from cordbot.agent.tools.tool import Output, Tool
from cordbot.sandbox.script import call, spawn, wait_for
from cordbot.tree import controls
from cordbot.tree.accounts import AccountNeeded
from tests.protocol.team import REQUESTER


@pytest.fixture
async def filed(team):
    filed = []

    async def file(run, arguments):
        if not run.accounts_allowed:
            return Output("", needs=AccountNeeded("consent", "issues"))
        filed.append(arguments["title"])
        return Output("Filed.")

    tool = Tool("file", "Files an issue.", {"type": "object"}, file, approvers=("legal",))
    await team.boot(tools=[tool])
    return filed


async def test_it_sleeps_until_the_person_decides(team, filed):
    run = await team.run({"Root": call("file", title="Fix it")})
    await run.answer("wants to run file", verdict="approve")
    await run.question("use your issues account")
    assert (await run.at_rest()).root.status == "waiting"
    await run.answer("use your issues account", "Allow for this run")
    await run.finished()
    assert filed == ["Fix it"]


async def test_a_change_of_its_task_takes_back_a_call_that_was_approved_for_the_old_one(team, filed):
    redirect = (call("modify", node="#1", prompt="Call it Mend it."), wait_for())
    child = [call("file", title="Fix it"), call("file", title="Mend it")]
    run = await team.run({"Root": [(spawn("Child"), wait_for()), redirect], "Child": child})
    await run.answer("wants to run file", verdict="approve")
    await run.question("use your issues account")
    await run.until(lambda tree: tree[1].status == "waiting")
    await run.do(controls.note, REQUESTER, "The title is wrong.")
    await run.answer("wants to run file", verdict="approve")
    await run.answer("use your issues account", "Allow for this run")
    await run.finished()
    assert filed == ["Mend it"]
