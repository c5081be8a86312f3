"""A fake workspace in this process, and apps that serve it over HTTP from processes of their own."""

import asyncio
import os
import socket
import tempfile
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bench.model_process import ModelProcess, model_process
from bench.with_cord import UNLIMITED
from cordbot.sandbox.model import FakeModel
from cordbot.sandbox.slack import FakeSlack
from tests.processes import started

CHANNELS = 10


@dataclass
class App:
    pid: int
    url: str
    start_seconds: float


class Workspace:
    def __init__(self, slack: FakeSlack, model: ModelProcess):
        self.slack, self.model = slack, model
        self.person = slack.add_user("requester")
        self.channels = [slack.add_channel(f"team-{n}", [self.person]) for n in range(CHANNELS)]

    def env(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        return (
            {name: value for name, value in os.environ.items() if not name.startswith(("SLACK_", "CORD_"))}
            | self.slack.env("http")
            | {name.upper(): str(value) for name, value in UNLIMITED.items()}
            | {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": FakeModel.api_key}
            | {"CORD_DATABASE_URL": f"sqlite:///{folder}/cord.db", "BARE_DATABASE": f"{folder}/bare.db"}
            | {"CORD_PORT": str(port), "CORD_HOST": "127.0.0.1"}
        )

    @asynccontextmanager
    async def serving(self, launch, folder):
        """`launch(env)` starts an app, which then gets this workspace's traffic."""
        env, began = self.env(folder), time.perf_counter()
        async with launch(env) as process:
            await _listening(int(env["CORD_PORT"]))
            app = App(
                process.pid, f"http://127.0.0.1:{env['CORD_PORT']}/slack/events", time.perf_counter() - began
            )
            self.slack.deliver_to(app.url)
            yield app

    async def questions(self, each):
        """Start a run in every channel, and return their question messages."""
        before = set(map(id, self._questions()))
        for channel in self.channels:
            await self.slack.command(self.person, channel, f"asking {each}")

        def new():
            return [message for message in self._questions() if id(message) not in before]

        await self.slack.until(lambda: len(new()) == each * CHANNELS, 180)
        return new()

    def _questions(self):
        posted = (
            message for channel in self.channels for message in self.slack.messages(channel, replies=True)
        )
        return [message for message in posted if "Yes" in message.buttons]


def cordbot(env):
    return started("serve", env=env, stderr=asyncio.subprocess.DEVNULL, fresh=True)


@asynccontextmanager
async def workspace():
    """Yields it with an empty folder, where no `.env` or `cord.toml` of yours is found."""
    home = os.getcwd()  # noqa: PTH109
    with tempfile.TemporaryDirectory() as folder:
        async with model_process() as model, FakeSlack() as slack:
            os.environ["PYTHONPATH"] = home
            os.chdir(folder)
            try:
                yield Workspace(slack, model), folder
            finally:
                os.chdir(home)


async def milliseconds(action):
    began = time.perf_counter()
    ack = await action
    assert ack.ok, ack.error
    return 1000 * (time.perf_counter() - began)


async def _listening(port):
    async with asyncio.timeout(60):
        while True:
            try:
                _, writer = await asyncio.open_connection("127.0.0.1", port)
            except OSError:
                await asyncio.sleep(0.01)
            else:
                return writer.close()
