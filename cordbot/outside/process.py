"""A program in a process group of its own, which cannot outlive its block or this process."""

import asyncio
import contextlib
import os
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import cast

MOST_OUTPUT = 8 * 2**20
KEPT_STDERR = 20_000
DRAIN_SECONDS = 1
# It leads the group. Its stdin ends when this process does, even by SIGKILL.
_WATCHER = """
import os, shutil, signal, sys
os.read(0, 1)
shutil.rmtree(sys.argv[1], ignore_errors=True)
os.killpg(0, signal.SIGKILL)
"""


class Program(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.out, self.err = bytearray(), b""
        self.status: int | None = None
        self.flooded = False
        # It exited, or wrote more than anyone will read.
        self.done = asyncio.Event()
        self.drained = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.err = (self.err + data)[-KEPT_STDERR:]
        elif len(self.out) + len(data) <= MOST_OUTPUT:
            self.out += data
        else:
            self.flooded = True
            self.done.set()

    def process_exited(self) -> None:
        self.status = self._transport.get_returncode()
        self.done.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


class Group:
    def __init__(self, leader: int, folder: Path) -> None:
        self._leader, self.folder = leader, folder
        self.started: list[tuple[asyncio.SubprocessTransport, Program]] = []

    async def start(self, words: Sequence[str], env: Mapping[str, str], stdin: str) -> Program:
        """With an empty home and working folder, and no variables but these."""
        home, work, temporary = folders = [self.folder / name for name in ("home", "work", "tmp")]
        for folder in folders:
            folder.mkdir()
        with tempfile.TemporaryFile(dir=self.folder) as source:
            source.write(stdin.encode(errors="replace"))
            source.seek(0)
            started = await asyncio.get_running_loop().subprocess_exec(
                Program,
                *words,
                stdin=source,
                cwd=work,
                env={"HOME": str(home), "TMPDIR": str(temporary), **env},
                process_group=self._leader,
            )
        self.started.append(started)
        return started[1]


@contextlib.asynccontextmanager
async def process_group() -> AsyncIterator[Group]:
    with tempfile.TemporaryDirectory(prefix="cord-", ignore_cleanup_errors=True) as folder:
        watcher = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", "-c", _WATCHER, folder),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.DEVNULL,
            env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
            process_group=0,
        )
        group = Group(watcher.pid, Path(folder))
        try:
            yield group
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(watcher.pid, signal.SIGKILL)
            with contextlib.ExitStack() as closing, contextlib.suppress(TimeoutError):
                for transport, _ in group.started:
                    closing.callback(transport.close)
                async with asyncio.timeout(DRAIN_SECONDS):
                    await watcher.wait()
                    for _, program in group.started:
                        await program.drained.wait()
