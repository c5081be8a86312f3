"""Runs `cordbot` as its users do."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass


@dataclass
class Finished:
    status: int
    out: str
    err: str


@asynccontextmanager
async def started(*arguments, env, stdin=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.PIPE):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "cordbot", *map(str, arguments),
        env=os.environ | {"COLUMNS": "200"} | env, stdin=stdin, stdout=pipe, stderr=stderr,
    )  # fmt: skip
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def cordbot(*arguments, env, typed=""):
    async with started(*arguments, env=env) as process:
        process.stdin.write(typed.encode())
        process.stdin.close()
        out, err = await asyncio.wait_for(process.communicate(), 90)
        return Finished(process.returncode, out.decode(), err.decode())
