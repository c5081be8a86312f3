"""The one source of time, injected so that tests and the demo can pass days in a moment."""

import asyncio
import contextlib
import time


class Clock:
    """Seconds since the epoch. `advance` moves it forward and wakes whoever is waiting on it."""

    def __init__(self, start: float | None = None) -> None:
        self._offset = 0.0 if start is None else start - time.time()
        self._waiting: set[asyncio.Event] = set()

    def now(self) -> float:
        return time.time() + self._offset

    def advance(self, seconds: float) -> None:
        self._offset += seconds
        for wake in self._waiting:
            wake.set()

    async def wait(self, wake: asyncio.Event, until: float | None = None) -> None:
        """Return when `wake` is set, `until` has come or the clock has moved, and clear `wake`."""
        self._waiting.add(wake)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if until is None else until - self.now()):
                    await wake.wait()
        finally:
            self._waiting.discard(wake)
        wake.clear()

    async def sleep(self, seconds: float) -> None:
        until, wake = self.now() + seconds, asyncio.Event()
        while self.now() < until:
            await self.wait(wake, until)
