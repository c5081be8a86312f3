import asyncio
import sys
from pathlib import Path

import pytest

from cordbot.settings import ServerConfig
from tests.protocol.conftest import team as team

PROGRAM = Path(__file__).with_name("tracker.py")
READ_ONLY = ["search", "export.all", "chart", "whoami"]


class Tracker:
    def __init__(self, folder):
        self.folder = folder

    def config(self, **changes):
        how = {} if {"url", "command"} & set(changes) else {"command": sys.executable, "args": self.args}
        return ServerConfig(**how | {"read_only": READ_ONLY, "approvers": ["legal"]} | changes)

    @property
    def args(self):
        return [str(PROGRAM), str(self.folder)]

    @property
    def tickets(self):
        path = self.folder / "tickets"
        return path.read_text().splitlines() if path.exists() else []

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())


async def until(condition):
    async with asyncio.timeout(40):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


@pytest.fixture
def tracker(tmp_path):
    return Tracker(tmp_path)
