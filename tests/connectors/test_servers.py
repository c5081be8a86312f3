"""Real server processes that hang, die, come back and give away their secrets."""

import asyncio
import os
import signal
import socket
import sys
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer, unused_port

from cordbot.agent.tools.mcp_servers.toolbox import check, open_toolbox
from cordbot.agent.tools.tool import use
from cordbot.tree.model import Call, Limits, Person, Run
from tests.connectors.conftest import until

RUN = Run("run", "tests", Person("a", "a"), 1, 0, Limits(9, 9, 9))
SECRET = "tracker-secret-123"


class Tools:
    def __init__(self, toolbox):
        self.toolbox = toolbox

    @property
    def names(self):
        return [tool.name for tool in self.toolbox(["tracker"])]

    async def __call__(self, name, **arguments):
        approved = Call("id", name=f"tracker__{name}", input=arguments, approvers=(RUN.requester,))
        return await use(self.toolbox(["tracker"]), RUN, approved)

    async def work(self):
        return (await self("search", query="x")).text == "No tickets match x."


@asynccontextmanager
async def connected(config, wait=60):
    async with open_toolbox({"tracker": config}, ["tracker"], wait) as toolbox:
        yield Tools(toolbox)


@asynccontextmanager
async def over_http(tracker, port):
    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    process = await asyncio.create_subprocess_exec(sys.executable, *tracker.args, str(port))
    try:
        await until(listening)
        yield
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def test_a_call_that_times_out_may_have_taken_effect_and_spoils_no_other(tracker):
    async with connected(tracker.config(timeout=2)) as tools:
        slow = asyncio.create_task(tools("create", title="slow"))
        await until(lambda: tracker.tickets)
        assert await tools.work()
        assert "did not answer in time. It may have taken effect" in (await slow).text
        assert await tools.work()
    assert tracker.tickets == ["slow"]
    with pytest.raises(ProcessLookupError):
        os.kill(tracker.pid, 0)


async def test_a_server_that_dies_or_freezes_is_replaced_and_no_call_is_repeated(tracker):
    async with connected(tracker.config(timeout=2)) as tools:
        assert "may have taken effect" in (await tools("create", title="crash")).text
        assert await tools.work()
        os.kill(tracker.pid, signal.SIGSTOP)
        assert (await tools("create", title="next")).text == "Filed next."
    assert tracker.tickets == ["crash", "next"]


async def test_a_server_that_is_down_at_start_is_picked_up_later(tracker):
    (tracker.folder / "broken").touch()
    async with connected(tracker.config()) as tools:
        assert tools.names == ["tracker__unavailable"]
        (tracker.folder / "broken").unlink()
        await until(lambda: "tracker__search" in tools.names)
        assert await tools.work()


async def test_a_server_that_never_answers_holds_up_neither_start_nor_exit(tracker):
    silent = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(600)"
    config = tracker.config(command=sys.executable, args=["-c", silent], cwd=".", connect_timeout=600)
    async with connected(config, wait=0.1) as tools:
        assert tools.names == ["tracker__unavailable"]
        await until((tracker.folder / "pid").exists)
    with pytest.raises(ProcessLookupError):
        os.kill(tracker.pid, 0)


async def test_a_server_gets_its_own_secret_only_and_cannot_pass_it_to_a_model(tracker, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-ours")
    (tracker.folder / ".env").write_text(f"TRACKER_TOKEN={SECRET}\n")
    async with connected(tracker.config(env={"TOKEN": "${TRACKER_TOKEN}"}, approvers=[])) as tools:
        seen = (await tools("whoami")).text
        assert "tracker__create" not in tools.names
    assert "'TOKEN': '${TRACKER_TOKEN}'" in seen
    assert "files=[]" in seen
    assert SECRET not in seen
    assert "xoxb" not in seen


async def test_an_http_server_gets_its_header_and_is_reached_again_after_an_outage(tracker, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", SECRET)
    port, headers = unused_port(), {"Authorization": "Bearer ${TRACKER_TOKEN}"}
    config = tracker.config(url=f"http://127.0.0.1:{port}/mcp", headers=headers)
    async with over_http(tracker, port), connected(config) as tools:
        assert "sent=Bearer ${TRACKER_TOKEN}" in (await tools("whoami")).text
        assert "may have taken effect" in (await tools("create", title="crash")).text
        assert "the call was not made" in (await tools("create", title="lost")).text
        async with over_http(tracker, port):
            assert await tools.work()
    assert tracker.tickets == ["crash"]


async def test_the_check_names_each_fault(tracker, monkeypatch):
    async def refuse(_):
        return web.Response(status=401)

    monkeypatch.setenv("TRACKER_TOKEN", SECRET)
    app = web.Application()
    app.router.add_post("/", refuse)
    failing = ["-c", "import os; exit('Bad token ' + os.environ['TOKEN'])"]
    async with TestServer(app) as locked:
        expected = {
            "4 tools are read-only; 1 need approval": tracker.config(),
            "read_only names serch": tracker.config(read_only=["serch"]),
            "No such file": tracker.config(command="./missing"),
            "NOT_SET": tracker.config(env={"A": "${NOT_SET}"}),
            "Cord's own": tracker.config(env={"A": "${SLACK_BOT_TOKEN}"}),
            "HTTP 401": tracker.config(url=str(locked.make_url("/"))),
            "Bad token ${TRACKER_TOKEN}": tracker.config(
                command=sys.executable, args=failing, env={"TOKEN": "${TRACKER_TOKEN}"}
            ),
        }
        findings = await check({f"s{at}": config for at, config in enumerate(expected.values())})
    assert [finding.ok for finding in findings] == [True] + [False] * 6
    for words, finding in zip(expected, findings, strict=True):
        assert words in finding.text
