"""The agent loop: one job is one step, which makes one model call or runs one response's outside calls."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

from cordbot.agent import reading, saving, tools
from cordbot.agent.faults import STEP_SECONDS, Attempts, Health, Verdict
from cordbot.agent.prefixes import Prefixes
from cordbot.agent.preparing import ModelCall, OutsideCalls, Preparer
from cordbot.agent.slots import FairSlots
from cordbot.agent.tiers import Tiers
from cordbot.agent.warmup import Warmup
from cordbot.engine.engine import Command, Engine
from cordbot.engine.people import Directory
from cordbot.models import ModelError, Response
from cordbot.store.database import StoreError
from cordbot.store.trees import NoSuchRun
from cordbot.tree import create, lifecycle, steps, turn
from cordbot.tree.model import Call, Job, Node, Run
from cordbot.tree.tree import Tree

T = TypeVar("T")
log = structlog.get_logger()


class Agent:
    def __init__(
        self,
        engine: Engine,
        tiers: Tiers,
        directory: Directory,
        toolbox: tools.Toolbox,
        max_calls: int,
        step_seconds: float = STEP_SECONDS,
    ) -> None:
        self._engine, self._directory, self._toolbox = engine, directory, toolbox
        self._step_seconds = step_seconds
        self._preparer = Preparer(engine, tiers, toolbox, Prefixes())
        self._slots = FairSlots(max_calls)
        self._warmup = Warmup(engine.clock)
        self._health: defaultdict[str, Health] = defaultdict(Health)

    async def work(self, job: Job) -> None:
        try:
            await self._step(job)
        except NoSuchRun:
            return
        except ModelError as error:
            reason = str(error)
            await self._as_owner(job, lambda tree, node: steps.report_outage(tree, node, reason))
        except Exception:
            log.exception("step failed", run=job.run, node=job.node)
            reason = "Cord hit an internal error, which is in its log."
            await self._as_owner(job, lambda tree, node: steps.give_up(tree, node, reason, resumable=True))

    async def _step(self, job: Job) -> None:
        attempts, seconds_left = Attempts((job.run, job.node)), self._step_seconds
        loop = asyncio.get_running_loop()
        while True:
            # The slot comes first, so that money is reserved only for calls that are being made.
            async with self._slots.take(job.run):
                call = await self._command(job, lambda command: self._preparer.prepare(command, job))
                if not isinstance(call, ModelCall):
                    break
                began = loop.time()
                outcome = await self._call(call, seconds_left)
                seconds_left -= loop.time() - began
            health = self._health[call.model.id]
            if isinstance(outcome, Response):
                health.answered()
                return await self._save(job, call, outcome)
            verdict = attempts.judge(outcome, health) if seconds_left > 0 else "fail"
            log.warning("model call failed", run=job.run, node=job.node, error=str(outcome), next=verdict)
            await self._save_fault(job, call, outcome, verdict)
            if verdict != "retry":
                return None
            await self._engine.clock.sleep(attempts.delay)
        if call:
            await self._run_outside(job, call)
        return None

    async def _call(self, call: ModelCall, seconds: float) -> Response | ModelError:
        try:
            async with asyncio.timeout(seconds), self._warmup.turn(call.shared_prefix) as on_start:
                return await call.model.provider.call(call.request, on_start)
        except ModelError as error:
            return error
        except TimeoutError:
            return ModelError(
                "passing", f"One step took more than {self._step_seconds:g} s.", maybe_billed=True
            )

    async def _save(self, job: Job, call: ModelCall, response: Response) -> None:
        requested = [turn.Requested.parse(each.id, each.name, each.input) for each in response.calls]
        ids = dict.fromkeys(
            itertools.chain.from_iterable(create.ids_to_look_up(each.fields) for each in requested)
        )
        around = turn.Surroundings(
            reading.read,
            people={each: await self._directory.resolve(call.run, each) for each in ids},
            outside={tool.name: tool.approvers for tool in self._toolbox(call.run)},
        )
        await self._command(
            job, lambda command: saving.save_response(command, job, call, response, requested, around)
        )

    async def _save_fault(self, job: Job, call: ModelCall, error: ModelError, verdict: Verdict) -> None:
        def save(tree: Tree, node: Node) -> None:
            lifecycle.charge(tree, node, None if error.maybe_billed else 0)
            if error.kind == "context_full":
                saving.overflow(tree, node, call)
            elif verdict == "outage":
                steps.report_outage(tree, node, str(error))
            elif verdict == "fail":
                steps.give_up(tree, node, str(error), resumable=error.kind == "passing")

        await self._as_owner(job, save)

    async def _run_outside(self, job: Job, outside: OutsideCalls) -> None:
        async def run(call: Call) -> None:
            output = await self._use(outside.run, call)
            await self._command(job, lambda command: saving.save_output(command, job, call.id, output))

        await asyncio.gather(*map(run, outside.calls))
        await self._as_owner(job, steps.end_step)

    async def _use(self, run: Run, call: Call) -> tools.Output:
        tool = next((tool for tool in self._toolbox(run) if tool.name == call.name), None)
        if tool is None:
            return tools.Output(f"{call.name} is no longer available.", is_error=True)
        try:
            return await tools.use(tool, run, call.input or {})
        except Exception:
            log.exception("tool failed", run=run.id, tool=call.name)
            return tools.Output(f"{call.name} failed with an internal error.", is_error=True)

    async def _as_owner(self, job: Job, rule: Callable[[Tree, Node], None]) -> None:
        def apply(command: Command) -> None:
            if node := steps.owner_of(command.tree, job):
                rule(command.tree, node)

        await self._command(job, apply)

    async def _command(self, job: Job, work: Callable[[Command], T]) -> T:
        """Outlasts a full disk or a lost connection, so that a response that was paid for is kept."""
        try:
            return await self._engine.command(job.run, work)
        except StoreError as error:
            log.error("cannot save; will keep trying", run=job.run, node=job.node, error=str(error))
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(StoreError), wait=wait_exponential(0.25, max=10)
        )
        result: T = await retrying(self._engine.command, job.run, work)
        return result
