"""Lets one call write a shared prefix to the prompt cache before its siblings read it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Hashable

from cachetools import TTLCache

from cordbot.clock import Clock

CACHE_SECONDS = 280
LONGEST_WAIT = 2


class Warmup:
    def __init__(self, clock: Clock) -> None:
        self._begun: TTLCache[Hashable, asyncio.Event] = TTLCache(1024, CACHE_SECONDS, timer=clock.now)

    @contextlib.asynccontextmanager
    async def turn(self, prefix: Hashable) -> AsyncIterator[Callable[[], None]]:
        """Yields what to call when the response begins, which is when the cache entry becomes readable."""
        is_first = prefix not in self._begun
        begun = self._begun[prefix] = self._begun.get(prefix) or asyncio.Event()
        if not (is_first or begun.is_set()):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(begun.wait(), LONGEST_WAIT)
        try:
            yield begun.set
        finally:
            begun.set()
