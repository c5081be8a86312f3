"""Real `cordbot` processes that serve the office, each with a log file."""

import os
import socket
from pathlib import Path

from cordbot.interfaces.slack.manifests import EVENTS_PATH
from tests.forks import fork

START_SECONDS = 60


class Fleet:
    """Whatever it starts is pointed at the office's fakes, and is killed by `close`."""

    def __init__(self, office, folder):
        self.office, self.folder, self.logs = office, folder, {}

    def fix_port(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.office.port = free.getsockname()[1]
        self.office.settings["CORD_PORT"] = str(self.office.port)

    def use_http(self):
        self.fix_port()
        self.office.mode = "http"
        self.office.slack.deliver_to(f"http://127.0.0.1:{self.office.port}{EVENTS_PATH}")

    async def start(self, *arguments, env=None, limits=None):
        log = self.folder / f"process-{len(self.logs)}.log"
        env = os.environ | self.office.env | (env or {})
        with log.open("a") as output, Path(os.devnull).open() as nothing:  # noqa: ASYNC230
            streams = [each.fileno() for each in (nothing, output, output)]
            process = fork("cordbot", arguments, env, streams, self.folder, limits)
        self.logs[process] = log
        return process

    async def serve(self, **options):
        known = set(self.office.slack.delivery.connections)
        process = await self._ready(await self.start("serve", **options), "serving")
        if self.office.mode == "socket":
            await self.until(lambda: set(self.office.slack.delivery.connections) - known)
        return process

    async def worker(self, **options):
        return await self._ready(await self.start("worker", **options), "working")

    async def _ready(self, process, event):
        await self.until(lambda: f'"{event}"' in self.said(process) or not process.is_alive())
        assert process.is_alive(), self.said(process)
        return process

    async def ended(self, process, seconds=START_SECONDS):
        await self.until(lambda: not process.is_alive(), seconds)
        return process.exitcode

    async def kill(self, process):
        process.kill()
        await self.ended(process)

    async def until(self, predicate, seconds=START_SECONDS):
        return await self.office.model.until(predicate, seconds)

    def said(self, process):
        return self.logs[process].read_text()

    def crashes(self):
        """Faults are expected in the logs, but no step or request may end in an internal error."""
        lines = (line for process in self.logs for line in self.said(process).splitlines())
        return [line for line in lines if any(f'"{each}"' in line for each in _CRASHES)]

    async def close(self):
        for process in self.logs:
            if process.pid:
                await self.kill(process)


_CRASHES = ("step failed", "request failed", "uncaught error")
