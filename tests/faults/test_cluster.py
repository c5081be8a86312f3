"""Several `serve` and `worker` processes on one Postgres."""

import asyncio
import os
import signal
import time

import pytest

from cordbot.sandbox.script import Latch, goal_of, in_turn, spawn, wait_for
from tests.faults.crowd import Crowd, stored_trees
from tests.store.test_workers import server

pytestmark = pytest.mark.stores("postgres")
TAKEOVER_SECONDS = 15


@pytest.fixture
async def own_server(store, postgres_template, office):
    url = office.settings["CORD_DATABASE_URL"] = await server("start")
    yield url
    await server("stop", url)


class Orphans:
    """Holds the calls of roots, whose goals are unique, and times the return of those cut off by a kill."""

    def __init__(self, model):
        self.waiting, self.takeovers, self.held, self._gate = {}, [], 0, None
        self._script, model.script = model.script, self

    async def __call__(self, request):
        call = goal_of(request), request.turn
        if call in self.waiting:
            self.takeovers.append(time.monotonic() - self.waiting.pop(call))
        elif self._gate and call[0][-1].isdigit():
            self.held += 1
            try:
                await self._gate.wait()
            except asyncio.CancelledError:
                self.waiting[call] = time.monotonic()
                raise
        return await self._script(request)

    async def of(self, process, fleet, crowd):
        self._gate, self.held = asyncio.Event(), 0
        # With two calls a process, seven leave none of the four idle.
        for _ in range(7):
            await crowd.start_one()
        await fleet.until(lambda: self.held >= 7)
        await fleet.kill(process)
        await fleet.until(lambda: self.waiting)
        self._gate.set()
        self._gate = None


async def test_every_tree_finishes_once_while_processes_die_and_postgres_restarts(
    office, own_server, fleet, soak, record_property
):
    trees, victims = (100, [2, 3, 0, 2, 3, 1]) if soak else (8, [2])
    office.slack.settings.rate_limits, office.settings["CORD_MAX_AGENTS"] = soak, "2"
    crowd = Crowd(office, channels=12)
    orphans, starters = Orphans(office.model), [fleet.serve, fleet.serve, fleet.worker, fleet.worker]
    processes = [await start() for start in starters]
    async with crowd.answering():
        for victim in victims:
            await orphans.of(processes[victim], fleet, crowd)
            processes[victim] = await starters[victim]()
            await fleet.until(lambda: not orphans.waiting)
        busy = asyncio.create_task(crowd.keep_busy(trees, lambda: len(crowd.acknowledged) < trees))
        await fleet.until(lambda: len(crowd.acknowledged) >= 0.7 * trees)
        assert crowd.finals() < len(crowd.acknowledged)
        await server("restart", own_server)
        if not soak:
            await fleet.kill(processes.pop(0))
        await busy
        runs = await crowd.check(900 if soak else 90)
    assert runs >= trees and all(process.is_alive() for process in processes)
    assert len(orphans.takeovers) >= len(victims) and max(orphans.takeovers) < TAKEOVER_SECONDS
    took = f"{len(orphans.takeovers)} takeovers, the slowest in {max(orphans.takeovers):.1f} s"
    record_property("numbers", f"{runs} runs, {crowd.answers} answers, {len(victims)} kills, {took}")


async def test_a_worker_that_wakes_after_its_node_was_taken_over_adds_nothing(office, fleet, model, soak):
    if not soak:
        pytest.skip("Only with --soak.")
    office.settings["CORD_MAX_AGENTS"], busy = "1", Latch()
    late, part = Latch((spawn("Ghost"), wait_for())), Latch()
    await office.run(busy, goal="Keep serve busy")
    await busy.entered.wait()
    model.script.by_goal |= {"Plan": in_turn(late, (spawn("Part"), wait_for())), "Part": part}
    frozen = await fleet.worker()
    card = await office.run()
    await late.entered.wait()
    os.kill(frozen.pid, signal.SIGSTOP)
    late.release()
    busy.release()
    await fleet.until(part.entered.is_set)

    os.kill(frozen.pid, signal.SIGCONT)
    # Only the woken worker has room for this one, and only once it is done with its late reply.
    await office.final(await office.run(goal="Next"))
    part.release()
    await office.final(card)
    [tree] = [tree for tree in await stored_trees(office) if tree.root.goal == "Plan the launch"]
    assert [node.goal for node in tree.nodes.values()] == ["Plan the launch", "Part"]
