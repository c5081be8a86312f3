import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from cordbot.sandbox.model import Call
from cordbot.services.local import LocalWorkspace
from cordbot.settings import CommandConfig, Config
from tests.protocol.conftest import team  # noqa: F401
from tests.protocol.team import OWNER

HANG = ("@hang", None)


def say(text):
    return "@print", text


def report(result="ok", dollars=0.02, **more):
    return say(json.dumps({"result": result, "total_cost_usd": dollars} | more))


def texts(start):
    return [reply["content"][0]["text"] for reply in start["replies"]]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


async def eventually(look):
    async with asyncio.timeout(30):
        while not (found := look()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return found


class Puppet:
    """`puppet.py` as the standard tier. The deep tier is still the fake model."""

    def __init__(self, team, folder):  # noqa: F811
        self.team, self.folder = team, folder
        self.command = [
            sys.executable,
            str(Path(__file__).with_name("puppet.py")),
            str(folder),
            "{mcp_config}",
        ]

    def plan(self, plan):
        steps = json.dumps(plan, default=lambda call: isinstance(call, Call) and (call.name, call.input))
        (self.folder / "plan.json").write_text(steps)

    async def run(self, plan, script=None, settings=None, tools=(), **config):
        self.plan(plan)
        command = CommandConfig(**{"command": self.command, "output": "json"} | config)
        self.team.config = Config(commands={"puppet": command})
        await self.team.boot(model_standard="command:puppet", **settings or {})
        if tools:  # The runner takes its work from the latest to start it.
            await self.team.stack.enter_async_context(
                self.team.core.working(OWNER, LocalWorkspace(), tools=tools)
            )
        return await self.team.run(script)

    def starts(self, goal="Root"):
        return [json.loads(path.read_text()) for path in sorted(self.folder.glob(f"{goal}.*.log"))]

    async def hanging(self, goal="Root"):
        return await eventually(lambda: next((each for each in self.starts(goal) if each["pids"][1:]), None))

    async def gone(self, start):
        await eventually(lambda: not any(map(is_alive, start["pids"])) and not Path(start["cwd"]).exists())


@pytest.fixture
def puppet(team, tmp_path):  # noqa: F811
    return Puppet(team, tmp_path)
