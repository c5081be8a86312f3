"""Runs `cordbot` as its users do."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass

from tests.forks import PIPE, Forked


@dataclass
class Finished:
    status: int
    out: str
    err: str


@asynccontextmanager
async def started(*arguments, env, stdin=PIPE, stderr=PIPE, fresh=False, module="cordbot"):
    """A `fresh` process does its own imports, which takes seconds."""
    env = os.environ | {"COLUMNS": "200"} | env
    if fresh:
        words = (sys.executable, "-m", module, *map(str, arguments))
        process = await asyncio.create_subprocess_exec(
            *words, env=env, stdin=stdin, stdout=PIPE, stderr=stderr
        )
    else:
        process = await Forked.start(module, arguments, env, stdin, stderr)
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def cordbot(*arguments, env, typed="", fresh=False):
    async with started(*arguments, env=env, fresh=fresh) as process:
        process.stdin.write(typed.encode())
        process.stdin.close()
        out, err = await asyncio.wait_for(process.communicate(), 90)
        return Finished(process.returncode, out.decode(), err.decode())
