"""The fake model in a process of its own, so that its work is not counted against any contender."""

import asyncio
import sys
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass

from cordbot.sandbox.model import FakeModel, Reply
from cordbot.sandbox.script import ask, call, goal_of, serial, spawn, wait_for

TEXT = ("The quick brown fox jumps over the lazy dog. " * 45)[:2000]


def reply(request):
    """2,000 characters in 100 deltas, unless the goal's first word asks for something else."""
    match (goal_of(request) or request.first_text).split():
        case ["sleep", seconds, *_]:
            return Reply(TEXT, deltas=100, thinking=False, delay=float(seconds))
        case ["busy"] if request.turn == 0:
            return Reply(calls=[serial(*[spawn("sleep 1")] * 100), wait_for()])
        case ["asking", count] if request.turn == 0:
            pairs = [serial(ask(f"Go {n}?", "Yes", "No"), spawn("timed")) for n in range(int(count))]
            return Reply(calls=[*pairs, wait_for()])
        case ["wide", width] if request.turn == 0:
            parts = [spawn(f"Part {n}", label=f"p{n}") for n in range(int(width))]
            gate = serial(spawn("timed"), ask("Go?", "Yes", "No"), blocked_by=[f"p{int(width) - 1}"])
            return Reply(calls=[*parts, gate, wait_for()])
        case ["timed"]:
            print(time.monotonic(), flush=True)
        case ["talk", turns] if request.turn < int(turns):
            return Reply(TEXT, calls=[call("read_tree")], thinking=False)
    return Reply(TEXT, deltas=100, thinking=False)


@dataclass
class ModelProcess:
    url: str
    output: asyncio.StreamReader

    async def next_timed_request(self):
        """When a node with the goal "timed" reached the model, on the machine's monotonic clock."""
        return float(await self.output.readline())


@asynccontextmanager
async def module_process(module, *arguments, env=None):
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", module, *arguments, env=env, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield process
    finally:
        process.kill()
        await process.wait()


@asynccontextmanager
async def model_process():
    async with module_process(__name__) as process:
        yield ModelProcess((await process.stdout.readline()).decode().strip(), process.stdout)


async def serve():
    async with FakeModel(reply, retain=False) as model:
        print(model.url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve())
