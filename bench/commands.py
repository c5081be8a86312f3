"""How long each command takes as a whole process, beside importing the SDK."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import shapes
from bench.growth import OLD_RUNS, copy_the_first_run
from bench.model_process import model_process
from bench.table import show
from bench.with_cord import UNLIMITED, calls_for, cord, planned, settings_for
from cordbot.clock import Clock
from cordbot.engine.starting import NewRun, add_file, start
from cordbot.ops.wiring import open_core
from cordbot.records import MAX_FILE_BYTES, File
from cordbot.sandbox.model import FakeModel
from cordbot.settings import Config
from cordbot.tree.model import Person

REPEATS = 7
# In this order: WIDE is planned until `run --resume` works it, and `restore` needs the backup.
EVERY_COMMAND = (
    "run --help",
    "run Hello",
    "run --resume WIDE",
    "mcp Hello",
    "runs",
    "runs --json",
    "show WIDE",
    "show WIDE 3",
    *(f"export WIDE --format {each}" for each in ("json", "md", "mermaid")),
    "export WIDE --file data.bin",
    "spend",
    "backup saved.db",
    "restore saved.db",
    "delete WIDE",
    "eval --list",
    "eval --show accepts-reject",
)
_CLIENT = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "b", "version": "1"}}
MCP_OPENING = (
    {"id": 1, "method": "initialize", "params": _CLIENT},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/call", "params": {"name": "read_task", "arguments": {}}},
)


async def start_up():
    with tempfile.TemporaryDirectory() as folder:
        async with cord(None, calls_model=False, folder=folder) as run:
            await run(shapes.chain(10, runs=100))
            await run(shapes.fan_out(2000))
        env = os.environ | {"CORD_DATABASE_URL": f"sqlite:///{folder}/cord.db"}
        yardstick = _median(["-c", "import anthropic"], env)
        times = {line: _median(["-m", "cordbot", line], env) for line in ("--help", "runs")}
    rows = [(f"`cordbot {line}`", seconds, seconds / yardstick) for line, seconds in times.items()]
    show("Commands, with 100 runs stored", ("command", "seconds", "÷ `import anthropic` (< 1)"), rows)


async def every_command():
    yardstick = _median(["-c", "import anthropic"], os.environ)
    async with model_process() as model:
        small = await _each_command(model.url, old_runs=100, width=5, file_bytes=1000)
        large = await _each_command(model.url, old_runs=OLD_RUNS, width=2000, file_bytes=MAX_FILE_BYTES)
    show(
        "Every command, timed once, ÷ `import anthropic`; `mcp` until its first tool result",
        ("command", "100 runs; WIDE has 5 nodes and 1 KB", "100,000 runs; WIDE has 2,000 nodes and 50 MB"),
        [(f"`cordbot {line}`", small[line] / yardstick, large[line] / yardstick) for line in EVERY_COMMAND],
    )


async def _each_command(model_url, **size):
    with tempfile.TemporaryDirectory() as folder:
        wide, env = await fill_store(folder, **size), environment(folder, model_url)
        times = {}
        for line in EVERY_COMMAND:
            timed = _until_first_tool_result if line.startswith("mcp") else _until_exit
            times[line] = timed(["-m", "cordbot", *line.replace("WIDE", wide).split()], env, folder)
        return times


async def fill_store(folder, old_runs, width, file_bytes):
    """Returns the id of a terminal run that has its plan and a file, and has yet to be worked."""
    async with cord(None, calls_model=False, folder=folder) as run:
        await run(shapes.chain(5))
    copy_the_first_run(folder, old_runs - 1)

    def furnish(command):
        add_file(command, File.typed_by_name("data.bin", random.randbytes(file_bytes)))
        planned(calls_for(shapes.fan_out(width)))(command)

    async with open_core(settings_for(folder, None), Config(), Clock()) as core:
        return await start(core.engine, NewRun("Wide", "terminal-bench", Person("bench", "bench")), furnish)


def environment(folder, model_url):
    return {
        **os.environ,
        **{name.upper(): str(value) for name, value in UNLIMITED.items()},
        "CORD_DATABASE_URL": f"sqlite:///{Path(folder) / 'cord.db'}",
        "ANTHROPIC_API_KEY": FakeModel.api_key,
        "ANTHROPIC_BASE_URL": model_url,
    }


def _median(arguments, env):
    return statistics.median(_until_exit(arguments, env) for _ in range(REPEATS))


def _until_exit(arguments, env, folder=None):
    began = time.perf_counter()
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    done = subprocess.run([sys.executable, *arguments], env=env, cwd=folder, **streams)
    assert done.returncode == 0, done.stderr.decode()
    return time.perf_counter() - began


def _until_first_tool_result(arguments, env, folder):
    began = time.perf_counter()
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *arguments], env=env, cwd=folder, text=True, **streams) as server:
        for message in MCP_OPENING:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message:
                assert "result" in json.loads(server.stdout.readline())
        return time.perf_counter() - began
