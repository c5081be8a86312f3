"""Follows what a call costs while it streams, so that a call that is cut is charged what it showed."""

import asyncio
import contextlib
import time

import structlog

from cordbot.agent.providers import StreamProgress
from cordbot.engine.engine import Command, Engine
from cordbot.errors import NoSuchRun, StoreError
from cordbot.tree import budget, lifecycle, steps
from cordbot.tree.model import Job

CHECK_SECONDS = 1
# A check parses the whole stream and a save is a commit, so both wait until the call has grown by this share.
MIN_GROWTH = 0.05
SETTLE_SECONDS = 2
log = structlog.get_logger()


class CallMeter:
    """Saves the call's running cost on its node, which is all that a crash leaves of the call."""

    def __init__(self, engine: Engine, job: Job, progress: StreamProgress) -> None:
        self._engine, self._job, self._progress = engine, job, progress
        self._began = time.monotonic()
        self._saved = 0.0
        self._saving: asyncio.Task[None] | None = None
        self._timer = asyncio.get_running_loop().call_later(CHECK_SECONDS, self._check)

    @property
    def quiet_seconds(self) -> float:
        return time.monotonic() - max(self._began, self._progress.heard_at)

    async def stop(self) -> None:
        """Stop following the call. A save that has begun is awaited, to know whether it counted."""
        self._timer.cancel()
        if self._saving:
            await asyncio.shield(self._saving)

    async def settle(self, cost: float) -> None:
        """Charge a call whose outcome will not be saved, as its job was cancelled or its node moved on."""

        def charge(command: Command) -> None:
            tree = command.tree
            if node := steps.current_node(tree, self._job):
                tree.change(node, streamed=cost)
                lifecycle.charge(tree, node)
            elif cost > self._saved:
                # Whatever took the node from this job has charged what was saved.
                lifecycle.add_cost(tree, tree.agent(self._job.node), cost - self._saved, is_estimate=True)

        try:
            async with asyncio.timeout(SETTLE_SECONDS):
                await self.stop()
                if cost:
                    await self._engine.command(self._job.run, charge)
        except (StoreError, TimeoutError, NoSuchRun):
            log.warning("could not record all of a cut call's cost", dollars=cost, recorded=self._saved)

    def _check(self) -> None:
        delay = max(CHECK_SECONDS, MIN_GROWTH * (time.monotonic() - self._began))
        self._timer = asyncio.get_running_loop().call_later(delay, self._check)
        is_saving = self._saving and not self._saving.done()
        if not is_saving and (cost := self._progress.cost()) > self._saved * (1 + MIN_GROWTH):
            self._saving = asyncio.create_task(self._save(cost))

    async def _save(self, cost: float) -> None:
        def save(command: Command) -> bool:
            if node := steps.current_node(command.tree, self._job):
                budget.track_stream(command.tree, node, cost)
            return node is not None

        with contextlib.suppress(StoreError, NoSuchRun):  # The next check tries again.
            if await self._engine.command(self._job.run, save):
                self._saved = cost
