"""Lets one call write a shared prefix to the prompt cache before its siblings read it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Hashable, Sequence

from cachetools import TTLCache

from cordbot.clock import Clock

CACHE_SECONDS = 280
LONGEST_WAIT = 2


class Warmup:
    def __init__(self, clock: Clock) -> None:
        self._begun: TTLCache[Hashable, asyncio.Event] = TTLCache(1024, CACHE_SECONDS, timer=clock.now)

    @contextlib.asynccontextmanager
    async def turn(self, prefixes: Sequence[Hashable]) -> AsyncIterator[Callable[[], None]]:
        """Yields what to call when the response begins, which is when its cache entries become readable."""
        begun = asyncio.Event()
        writers = [self._begun.get(prefix, begun) for prefix in prefixes]
        self._begun.update(zip(prefixes, writers, strict=True))
        try:
            if awaited := [writer for writer in writers if writer is not begun and not writer.is_set()]:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(LONGEST_WAIT):
                        for writer in awaited:
                            await writer.wait()
            yield begun.set
        finally:
            begun.set()
