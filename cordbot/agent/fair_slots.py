"""Shares a process's model calls fairly between runs."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from cordbot.engine.jobs import STALL_SECONDS, spare_slots
from cordbot.errors import StoreError


class FairSlots:
    """A freed slot goes to the waiting run that holds the fewest, so a wide run cannot starve a small one.

    When long calls hold every slot, a run that has none borrows a spare. A person gets one spare at a time.
    """

    def __init__(self, size: int, requester_of: Callable[[str], Awaitable[str]]) -> None:
        self._free, self._spares, self._requester_of = size, spare_slots(size), requester_of
        self._held: Counter[str] = Counter()
        # Each turn is given the person whose spare it gets, or None for an ordinary slot.
        self._waiting: dict[str, deque[asyncio.Future[str | None]]] = {}
        self._borrowers: set[str] = set()
        self._handed_out_at = 0.0

    @asynccontextmanager
    async def take(self, run_id: str) -> AsyncIterator[None]:
        turn: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        queue = self._waiting.setdefault(run_id, deque())
        is_first = all(earlier.done() for earlier in queue)
        queue.append(turn)
        self._hand_out()
        try:
            if self._spares and is_first and not turn.done():
                await self._wait_or_borrow(run_id, turn)
            await turn
            yield
        finally:
            turn.cancel()
            if not turn.cancelled():
                self._give_back(run_id, turn.result())

    async def _wait_or_borrow(self, run_id: str, turn: "asyncio.Future[str | None]") -> None:
        requester = None
        while not turn.done():
            is_stalled = time.monotonic() - self._handed_out_at >= STALL_SECONDS
            if not (is_stalled and len(self._borrowers) < self._spares) or self._held[run_id]:
                await asyncio.wait([turn], timeout=STALL_SECONDS)
            elif requester is None:
                try:
                    requester = await self._requester_of(run_id)
                except StoreError:
                    await asyncio.wait([turn], timeout=STALL_SECONDS)
            elif requester in self._borrowers:
                await asyncio.wait([turn], timeout=STALL_SECONDS)
            else:
                self._borrowers.add(requester)
                self._held[run_id] += 1
                turn.set_result(requester)

    def _give_back(self, run_id: str, borrower: str | None) -> None:
        self._held[run_id] -= 1
        if not self._held[run_id]:
            del self._held[run_id]
        if borrower is None:
            self._free += 1
            self._hand_out()
        else:
            self._borrowers.remove(borrower)

    def _hand_out(self) -> None:
        while self._free and self._waiting:
            run_id = min(self._waiting, key=self._held.__getitem__)
            queue = self._waiting.pop(run_id)
            turn = queue.popleft()
            if queue:
                self._waiting[run_id] = queue  # The run goes to the back, so ties take turns.
            if not turn.done():
                self._free -= 1
                self._held[run_id] += 1
                self._handed_out_at = time.monotonic()
                turn.set_result(None)
