"""The fake model in a process of its own, so that its work is not counted against any contender."""

import asyncio
import sys
from contextlib import asynccontextmanager

from cordbot.sandbox.model import FakeModel, Reply
from cordbot.sandbox.script import goal_of

TEXT = ("The quick brown fox jumps over the lazy dog. " * 45)[:2000]


def reply(request):
    """2,000 characters in 100 deltas. A goal that begins "sleep N" takes N seconds."""
    words = (goal_of(request) or request.first_text).split()
    return Reply(TEXT, deltas=100, thinking=False, delay=float(words[1]) if words[0] == "sleep" else 0)


@asynccontextmanager
async def model_process():
    """Yields the fake's URL."""
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", __name__, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield (await process.stdout.readline()).decode().strip()
    finally:
        process.kill()
        await process.wait()


async def serve():
    async with FakeModel(reply, retain=False) as model:
        print(model.url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve())
