"""Holds all the checks that run at once to one cap on dollars."""

import asyncio
from collections.abc import Callable

from cordbot.agent.prompt_cache import Warmup
from cordbot.agent.providers import ModelError, ModelRequest, Provider, Response
from cordbot.clock import Clock


class SpendingCap:
    def __init__(self, budget: float) -> None:
        self.budget, self.spent = budget, 0.0
        self._reserved: list[float] = []
        self._settled = asyncio.Event()
        self._warmup = Warmup(Clock())

    async def call(
        self,
        provider: Provider,
        request: ModelRequest,
        worst: float,
        on_start: Callable[[], None],
        on_cost: Callable[[float], None],
    ) -> Response:
        """Makes the call once its worst case fits. If its cost is never known, the worst is charged."""
        async with self._warmup.turn([request.model]) as begun:

            def started() -> None:
                begun()
                on_start()

            await self._reserve(worst)
            cost = worst
            try:
                response = await provider.call(request, started)
                cost = response.cost
                return response
            except ModelError as error:
                cost = worst if error.maybe_billed else 0
                raise
            finally:
                self._reserved.remove(worst)
                self.spent += cost
                on_cost(cost)
                self._settled.set()

    async def _reserve(self, amount: float) -> None:
        while not self.spent + sum(self._reserved) + amount <= self.budget:
            if not self._reserved:
                raise ModelError(
                    "account",
                    f"The next call could pass the cap of ${self.budget:.2f}. Raise --budget to go on.",
                )
            self._settled.clear()
            await self._settled.wait()
        self._reserved.append(amount)
