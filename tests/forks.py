"""Real processes, forked with their imports done, so that each starts in a moment."""

import asyncio
import gc
import multiprocessing
import os
import resource
import runpy
import signal
import sys
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path

PIPE = asyncio.subprocess.PIPE
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        *("pytest", "anthropic.resources", "genai_prices.data", "sqlalchemy.dialects.sqlite"),
        *("cordbot.interfaces.cli", "cordbot.ops.serve", "cordbot.agent.providers.claude"),
        *("cordbot.store.sqlite", "cordbot.store.backups", "cordbot.store.postgres"),
        *(
            "cordbot.engine.postgres_runner",
            "cordbot.store.migrations.versions.0001_initial",
            "alembic.command",
        ),
        *(
            "cordbot.interfaces.cli.doctor",
            "cordbot.interfaces.cli.setup",
            "cordbot.agent.tools.mcp_servers.server",
        ),
        *(
            "cordbot.interfaces.cli.follow",
            "cordbot.interfaces.slack.platform",
            "cordbot.interfaces.exports",
        ),
        *("cordbot.interfaces.mcp.server", "cordbot.interfaces.mcp.stdio"),
    ]
)


def _main(module, arguments, env, folder, streams, limits):
    gc.freeze()  # A collection would copy every page that is shared with the server.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's `&` would have it ignored.
    os.environ.clear()
    os.environ.update(env)
    os.chdir(folder)
    for number, (name, stream) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        with stream:
            os.dup2(stream.fileno(), number)
        errors = "backslashreplace" if name == "stderr" else "strict"
        text = open(number, "w" if number else "r", 1, errors=errors, closefd=False)  # noqa: SIM115
        setattr(sys, name, text)
        setattr(sys, f"__{name}__", text)
    for name, most in limits.items():
        resource.setrlimit(name, (most, most))
    sys.argv = [module, *arguments]
    sys.modules.pop(module, None)  # The server has imported all that the parent's main module does.
    runpy.run_module(module, run_name="__main__")


def fork(module, arguments, env, streams, folder=".", limits=None):
    """Like `python -m module`, with these three file descriptors as its standard streams."""
    passed = [Connection(os.dup(each)) for each in streams]
    given = (module, [*map(str, arguments)], dict(env), Path.cwd() / folder, passed, limits or {})
    process = FORKS.Process(target=_main, args=given)
    try:
        process.start()
    finally:
        for each in passed:
            each.close()
    return process


class Forked:
    """A forked process with the interface of `asyncio.subprocess.Process`."""

    stdin = stdout = stderr = None

    @classmethod
    async def start(cls, module, arguments, env, stdin=PIPE, stderr=PIPE):
        self = cls()
        with ExitStack() as their_ends:
            if stdin == PIPE:
                self.stdin, stdin = await _to_write(their_ends)
            self.stdout, stdout = await _to_read(their_ends)
            if stderr == PIPE:
                self.stderr, stderr = await _to_read(their_ends)
            self._process = fork(module, arguments, env, (stdin, stdout, stderr or 2))
        self.pid = self._process.pid
        return self

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self._process.kill()

    async def wait(self):
        while self.returncode is None:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return self.returncode

    async def communicate(self):
        out, err = await asyncio.gather(
            self.stdout.read(), self.stderr.read() if self.stderr else asyncio.sleep(0)
        )
        await self.wait()
        if self.stdin:
            self.stdin.close()
        return out, err


async def _to_write(closing):
    theirs, ours = os.pipe()
    closing.callback(os.close, theirs)
    writer, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, os.fdopen(ours, "wb"))
    return writer, theirs


async def _to_read(closing):
    ours, theirs = os.pipe()
    closing.callback(os.close, theirs)
    reader = asyncio.StreamReader(limit=2**20)
    protocol = asyncio.StreamReaderProtocol(reader)
    await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, os.fdopen(ours, "rb"))
    return reader, theirs
