"""Follows a call while it streams, so that people see its progress and a cut call is charged for it."""

import asyncio
import contextlib
import time

import structlog

from cordbot.agent.providers import StreamProgress
from cordbot.agent.providers.live_reply import LiveReply
from cordbot.engine.engine import Command, Engine
from cordbot.errors import NoSuchRun, StoreError
from cordbot.tree import budget, lifecycle, progress, steps
from cordbot.tree.model import ROOT, Activity, Job

CHECK_SECONDS = 1
# Pricing parses the whole stream and a save is a commit, so both wait until the call has grown by this share.
MIN_GROWTH = 0.05
SETTLE_SECONDS = 2
log = structlog.get_logger()


class CallMeter:
    """Saves the call's running cost on its node, which is all that a crash leaves of the call."""

    def __init__(self, engine: Engine, job: Job, stream: StreamProgress, is_shown: bool) -> None:
        """With `is_shown`, it also saves what the call is doing and what it has written of the answer."""
        self._engine, self._job, self._progress = engine, job, stream
        self._began = self._priced_at = time.monotonic()
        self._saved = 0.0
        self._reply = LiveReply() if is_shown else None
        self._shown: tuple[Activity | None, str] = None, ""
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
        self._timer = asyncio.get_running_loop().call_later(CHECK_SECONDS, self._check)
        if self._saving and not self._saving.done():
            return
        cost, shown = self._cost_to_save(), self._to_show()
        if (cost, shown) != (self._saved, self._shown):
            self._saving = asyncio.create_task(self._save(cost, shown))

    def _cost_to_save(self) -> float:
        now = time.monotonic()
        if now - self._priced_at < MIN_GROWTH * (now - self._began):
            return self._saved
        self._priced_at, cost = now, self._progress.cost()
        return cost if cost > self._saved * (1 + MIN_GROWTH) else self._saved

    def _to_show(self) -> tuple[Activity | None, str]:
        if self._reply is None:
            return self._shown
        self._reply.add(self._progress.new_events())
        written = self._reply.answer[: progress.MAX_DRAFT_LENGTH] if self._job.node == ROOT else ""
        return progress.activity_with(self._reply.hosted_tool), written

    async def _save(self, cost: float, shown: tuple[Activity | None, str]) -> None:
        def save(command: Command) -> bool:
            if node := steps.current_node(command.tree, self._job):
                progress.show(command.tree, node, *shown)
                budget.track_stream(command.tree, node, cost)
            return node is not None

        with contextlib.suppress(StoreError, NoSuchRun):  # The next check tries again.
            if await self._engine.command(self._job.run, save):
                self._saved, self._shown = cost, shown
