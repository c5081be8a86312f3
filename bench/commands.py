"""How long the commands that only read take, beside importing the SDK."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from bench import shapes
from bench.table import show
from bench.with_cord import cord

REPEATS = 7


async def start_up():
    with tempfile.TemporaryDirectory() as folder:
        async with cord(None, calls_model=False, folder=folder) as run:
            await run(shapes.chain(10, runs=100))
            (wide,) = await run(shapes.fan_out(2000))
        env = os.environ | {"CORD_DATABASE_URL": f"sqlite:///{folder}/cord.db"}
        yardstick = _seconds(["-c", "import anthropic"], env)
        lines = [
            "--help",
            "runs",
            "show RUN",
            *(f"export RUN --format {each}" for each in ("json", "md", "mermaid")),
        ]
        times = {line: _seconds(["-m", "cordbot", *line.replace("RUN", wide).split()], env) for line in lines}
    rows = [(f"`cordbot {line}`", seconds, seconds / yardstick) for line, seconds in times.items()]
    show(
        "Commands, with 100 runs stored and RUN of 2,000 nodes",
        ("command", "seconds", "÷ `import anthropic`"),
        rows,
    )


def _seconds(arguments, env):
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        subprocess.run([sys.executable, *arguments], env=env, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - began)
    return statistics.median(times)
