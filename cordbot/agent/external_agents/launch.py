"""Runs a configured program for one step, in a process group that cannot outlive it, and reads its result."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, cast

from pydantic import BaseModel, Field, ValidationError

from cordbot.agent.prompts import SYSTEM
from cordbot.agent.tools.mcp_servers.connection import anchored
from cordbot.agent.tools.mcp_servers.secrets import Secrets
from cordbot.errors import UserError
from cordbot.settings import TOKEN_VARIABLE, URL_VARIABLE, CommandConfig

MAX_OUTPUT = 8 * 2**20
KEPT_STDERR = 20_000
DRAIN_SECONDS = 1
# The watcher leads the process group. Its stdin ends when this process does, even by SIGKILL.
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
        # This is set when the program exits or writes more than will be read.
        self.done = asyncio.Event()
        self.drained = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.err = (self.err + data)[-KEPT_STDERR:]
        elif len(self.out) + len(data) <= MAX_OUTPUT:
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
        """Start the program with an empty home and working folder, and only the variables in `env`."""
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


INHERITED = ("PATH", "LANG", "LC_ALL", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")
QUOTED_CHARACTERS = 500


@dataclass(frozen=True)
class ProgramResult:
    cost: float | None = None
    text: str = ""
    fault: str = ""


class _Report(BaseModel):
    result: str = ""
    total_cost_usd: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    is_error: bool = False
    errors: list[str] = []


class Launcher:
    def __init__(self, name: str, config: CommandConfig) -> None:
        self._name, self.config = name, config.expanded()
        self._secrets = Secrets(config.env)
        try:
            self._env = {variable: self._secrets.fill(value) for variable, value in self.config.env.items()}
        except UserError as error:
            raise UserError(f"[commands.{name}]: {error}") from None

    async def run(
        self, prompt: str, url: str, token: str, over: asyncio.Event, seconds: float
    ) -> ProgramResult:
        """Run the program for one step. Once `over` is set, it has only a short while left."""
        program_name = self.config.command[0]
        if (found := shutil.which(program_name)) is None:
            return self._fault(f"cannot start: there is no program {program_name!r} to run.", cost=0)
        env = {name: os.environ[name] for name in INHERITED if name in os.environ} | self._env
        if not any("{system_prompt}" in word for word in self.config.command):
            prompt = f"{SYSTEM}\n{prompt}"
        async with process_group() as group:
            words = [anchored(found), *self._arguments(group.folder, url, token)]
            try:
                program = await group.start(words, env | {URL_VARIABLE: url, TOKEN_VARIABLE: token}, prompt)
            except (OSError, ValueError) as error:
                return self._fault(f"cannot start: {error}", cost=0)
            in_time = await self._wait(program, over, seconds)
        if not in_time:
            return self._fault(f"took more than {seconds:g} s on one step.")
        return self._read(program)

    def _arguments(self, folder: Path, url: str, token: str) -> list[str]:
        # The token goes in a file, because anyone on the machine can read a command line.
        server = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}
        (servers := folder / "mcp.json").write_text(json.dumps({"mcpServers": {"cord": server}}))
        (system := folder / "system.md").write_text(SYSTEM, encoding="utf-8")
        values = {
            "{mcp_config}": servers,
            "{mcp_url}": url,
            "{system_prompt}": system,
            "{max_dollars}": self.config.max_dollars,
        }
        words = list(map(anchored, self.config.command[1:]))
        for placeholder, value in values.items():
            words = [word.replace(placeholder, str(value)) for word in words]
        return words

    async def _wait(self, program: Program, over: asyncio.Event, seconds: float) -> bool:
        done, told = asyncio.create_task(program.done.wait()), asyncio.create_task(over.wait())
        try:
            await asyncio.wait([done, told], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if over.is_set():
                await asyncio.wait([done], timeout=self.config.exit_seconds)
            return program.done.is_set()
        finally:
            done.cancel()
            told.cancel()

    def _read(self, program: Program) -> ProgramResult:
        if program.flooded:
            return self._fault(f"printed more than {MAX_OUTPUT // 2**20} MB.")
        report = self._report(bytes(program.out))
        cost = report.total_cost_usd if report else None
        if report and report.is_error:
            return self._fault("reported an error:", report.result or " ".join(report.errors), cost)
        if status := program.status:
            how = f"exited with status {status}." if status > 0 else f"was killed by signal {-status}."
            return self._fault(how, program.err.decode(errors="replace"), cost)
        if report is None:
            expected = "the JSON object of its result" if self.config.output == "json" else "UTF-8 text"
            return self._fault(
                f"printed something other than {expected}:", program.out.decode(errors="replace")
            )
        return ProgramResult(cost, report.result)

    def _report(self, out: bytes) -> _Report | None:
        try:
            if self.config.output == "text":
                return _Report(result=out.decode().strip())
            report = _Report.model_validate_json(out)
        except (UnicodeDecodeError, ValidationError):
            return None
        return report if report.is_error or "result" in report.model_fields_set else None

    def _fault(self, what: str, said: str = "", cost: float | None = None) -> ProgramResult:
        last_words = " ".join(self._secrets.hide(said).replace("\0", "").split())[-QUOTED_CHARACTERS:]
        return ProgramResult(cost, fault=f"The outside agent {self._name!r} {what} {last_words}".strip())
