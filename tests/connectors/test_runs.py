"""Agents using a real MCP server, through the real engine."""

import json

import pytest

from cordbot.errors import Refused
from cordbot.sandbox.script import Script, call
from cordbot.settings import Config
from cordbot.tree.model import Place
from tests.connectors.conftest import READ_ONLY, until
from tests.processes import cordbot, started
from tests.protocol.team import REQUESTER

ENG = Place("C1")


@pytest.fixture(autouse=True)
def enabled_in_one_channel(team, tracker):
    team.config = Config(mcp={"tracker": tracker.config()}, channels={"C1": {"tools": ["tracker"]}})


def create(title):
    return call("tracker__create", title=title)


def last_result(team):
    return team.model.requests[-1].tool_results[0]


async def test_a_changing_call_runs_only_once_an_approver_approves_its_arguments(team, tracker):
    run = await team.run({"Root": [call("tracker__search", query="x"), create("Fix it")]}, place=ENG)
    question = await run.question("tracker__create")
    assert last_result(team).text.startswith("No tickets match x.")
    assert '"title": "Fix it"' in question.prompt
    with pytest.raises(Refused):
        await run.answer("tracker__create", by=REQUESTER, verdict="approve")
    assert tracker.tickets == []
    await run.answer("tracker__create", verdict="approve")
    await run.finished()
    assert tracker.tickets == ["Fix it"]
    assert last_result(team).text.startswith("Filed Fix it.")


async def test_nobody_is_asked_to_approve_arguments_that_the_tool_would_refuse(team):
    tree = await (await team.run({"Root": call("tracker__create", wrong=1)}, place=ENG)).finished()
    assert last_result(team).text.startswith("Bad fields")
    assert list(tree.nodes) == [0] and not tree.root.acted_outside


async def test_a_rejected_call_never_runs(team, tracker):
    run = await team.run({"Root": create("Fix it")}, place=ENG)
    await run.answer("tracker__create", verdict="reject", text="Not now")
    await run.finished()
    assert tracker.tickets == []
    assert "Not now" in last_result(team).text


async def test_other_channels_and_the_terminal_neither_see_nor_reach_the_server(team):
    for place in (Place("C2"), None):
        await (await team.run({"Root": call("tracker__search", query="x")}, place=place)).finished()
        assert not any("tracker" in name for name in team.model.requests[-1].tools)
        assert "no tool named" in last_result(team).text


async def test_a_call_cut_off_by_a_restart_is_repeated_only_when_an_approver_says_so(team, tracker):
    run = await team.run({"Root": create("slow")}, place=ENG)
    await run.answer("tracker__create", verdict="approve")
    await until(lambda: tracker.tickets)
    await team.boot()
    await run.question("may or may not have taken effect")
    assert tracker.tickets == ["slow"]
    (tracker.folder / "release").touch()
    await run.answer("may or may not", "Run it again")
    await run.finished()
    assert tracker.tickets == ["slow", "slow"]


async def test_a_ticket_is_filed_once_though_the_bot_is_killed_in_mid_call(model, tracker, database_url):
    server = tracker.config()
    (tracker.folder / "cord.toml").write_text(
        f"[mcp.tracker]\ncommand = {server.command!r}\nargs = {server.args}\nread_only = {READ_ONLY}\n"
        "approvers = ['legal']\n[channels.terminal]\ntools = ['tracker']\n"
    )
    model.script = Script({"Root": create("slow")})
    env = model.env() | {"CORD_DATABASE_URL": database_url}
    async with started("run", "Root", env=env) as bot:
        bot.stdin.write(b"approve\n")
        await until(lambda: tracker.tickets)
    (tracker.folder / "release").touch()
    [listed] = json.loads((await cordbot("runs", "--json", env=env)).out)
    done = await cordbot("run", "--resume", listed["id"], env=env, typed="Leave it\n")
    assert done.status == 0, done.err
    assert "may or may not" in done.err
    assert tracker.tickets == ["slow"]


async def test_a_large_result_goes_on_in_a_file_and_an_image_is_one(team):
    def export(request):
        return call(next(name for name in request.tools if name.startswith("tracker__export_all_")))

    def read_on(request):
        name = request.tool_results[0].text.partition("Saved as the file ")[2].partition(".txt")[0]
        return call("read_file", name=f"{name}.txt", offset=20_000)

    turns = [call("tracker__chart"), call("read_file", name="tracker__chart.png"), export, read_on]
    await (await team.run({"Root": turns}, place=ENG)).finished()
    assert "offset=20000" in team.model.requests[-2].tool_results[0].text
    assert last_result(team).text.startswith("the last row")
    assert len(team.model.requests[-1].blocks("image")) == 1


async def test_a_run_goes_on_and_is_told_when_the_server_is_down(team, tracker):
    (tracker.folder / "broken").touch()
    tree = await (await team.run(place=ENG)).finished()
    assert tree.root.state == "complete"
    assert "tracker__unavailable" in team.model.requests[-1].tools
