"""Converts each file once, in a process of its own, where a hostile file can harm nothing."""

import asyncio
import json
import os
import sys
from contextlib import nullcontext, suppress
from functools import lru_cache
from pathlib import PurePath

from cachetools import LRUCache

from cordbot.agent.tools.documents.content import MAX_SECONDS, Content, Selection
from cordbot.errors import Refused
from cordbot.records import AnyFile, check_size
from cordbot.store.files import CHUNK_BYTES, digest_of

MAX_PROCESSES = 2
LARGE_BYTES = 8 * 2**20
FROM_THE_START = Selection()
CACHE_BYTES = 128 * 2**20
INHERITED_VARIABLES = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "SYSTEMROOT")

# A string says what is wrong with the file.
Conversion = Content | str
# A conversion is known by the hash of the file's bytes, its suffix and the selection.
Key = tuple[str, str, Selection]


class Converter:
    def __init__(self, seconds: float = MAX_SECONDS) -> None:
        self._seconds = seconds
        self._slots = asyncio.Semaphore(MAX_PROCESSES)
        # Large files take turns, which bounds memory and leaves a process for small ones.
        self._large = asyncio.Lock()
        self._running: dict[Key, asyncio.Task[Conversion]] = {}
        self._done: LRUCache[Key, Conversion] = LRUCache(CACHE_BYTES, _size)

    async def content(self, file: AnyFile, wanted: Selection = FROM_THE_START) -> Content:
        check_size(file.name, file.size)
        digest = await asyncio.to_thread(digest_of, file)
        key = (digest, PurePath(file.name).suffix.lower()[:20], wanted)
        outcome = self._done.get(key)
        if outcome is None:
            if key not in self._running:
                self._running[key] = asyncio.create_task(self._convert(key, file))
            outcome = await asyncio.shield(self._running[key])
        if isinstance(outcome, str):
            raise Refused(f"{file.name} {outcome}")
        return outcome

    async def _convert(self, key: Key, file: AnyFile) -> Conversion:
        turn = self._large if file.size > LARGE_BYTES else nullcontext()
        try:
            async with turn, self._slots, asyncio.timeout(self._seconds):
                outcome = self._done[key] = await _in_worker(file, *key[1:])
            return outcome
        except TimeoutError:  # This is not cached, since the machine may only have been busy.
            return f"took more than {self._seconds:g} s to read. Send a part of it."
        finally:
            del self._running[key]


async def content_of(file: AnyFile, wanted: Selection = FROM_THE_START) -> Content:
    """Raises `Refused`, naming the file, the cause and the fix."""
    return await _converter(asyncio.get_running_loop()).content(file, wanted)


@lru_cache(maxsize=1)
def _converter(_: asyncio.AbstractEventLoop) -> Converter:
    """Makes a converter for each event loop, since tasks and semaphores belong to one."""
    return Converter()


async def _in_worker(file: AnyFile, suffix: str, wanted: Selection) -> Conversion:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "cordbot.agent.tools.documents.worker", suffix, json.dumps(wanted)),
        env={name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        reply = await _exchange(process, file)
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        return "is damaged, or needs too much memory to read. Save it again, or send a part of it."
    end = reply.index(b"\n")
    header, body = json.loads(reply[:end]), memoryview(reply)[end + 1 :]
    if isinstance(header, str):
        return header
    return (
        Content(**header, media=bytes(body))
        if header["media_type"]
        else Content(str(body, "utf-8"), **header)
    )


async def _exchange(process: asyncio.subprocess.Process, file: AnyFile) -> bytearray:
    """Unlike `communicate`, this copies neither side whole. The worker reads all before it writes."""
    assert process.stdin and process.stdout
    with suppress(ConnectionError):  # A worker that has died says so by its exit status.
        for start in range(0, file.size, CHUNK_BYTES):
            process.stdin.write(file.read(start, CHUNK_BYTES))
            await process.stdin.drain()
    process.stdin.close()
    reply = bytearray()
    while part := await process.stdout.read(CHUNK_BYTES):
        reply += part
    await process.wait()
    return reply


def _size(outcome: Conversion) -> int:
    return 1_000 + (len(outcome) if isinstance(outcome, str) else len(outcome.text) + len(outcome.media))
