"""Shares a process's model calls fairly between runs."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class FairSlots:
    """A freed slot goes to the waiting run that holds the fewest, so a wide run cannot starve a small one."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def take(self, run_id: str) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(run_id, deque()).append(turn)
        self._hand_out()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._free += 1
                self._held -= Counter([run_id])
                self._hand_out()

    def _hand_out(self) -> None:
        while self._free and self._waiting:
            run_id = min(self._waiting, key=self._held.__getitem__)
            queue = self._waiting.pop(run_id)
            turn = queue.popleft()
            if queue:
                self._waiting[run_id] = queue  # The run goes to the back, so ties take turns.
            if not turn.cancelled():
                self._free -= 1
                self._held[run_id] += 1
                turn.set_result(None)
