"""The agent loop: one job is one step, which makes one model call or runs one response's outside calls."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

import structlog

from cordbot.agent import saving, transcripts
from cordbot.agent.fair_slots import FairSlots
from cordbot.agent.metering import CallMeter
from cordbot.agent.preparing import HandOff, ModelCall, OutsideCalls, Preparer
from cordbot.agent.prompt_cache import Prefixes, Warmup
from cordbot.agent.providers import ModelError, Response
from cordbot.agent.providers.tiers import Tiers
from cordbot.agent.retries import Attempts, Health, Verdict
from cordbot.agent.tools import hosted, tool
from cordbot.engine.directory import Directory
from cordbot.engine.engine import Command, Engine
from cordbot.errors import NoSuchRun, StoreError
from cordbot.store.database import until_saved
from cordbot.tree import budget, create, outages, steps, turn
from cordbot.tree.model import ROOT, AgentNode, Call, Job, Person, Run

T = TypeVar("T")
P = ParamSpec("P")
# Works one step of a node with the outside agent of the given name.
Delegate = Callable[["Agent", Job, str], Awaitable[None]]
Outcome = saving.Received | tuple[ModelError, Verdict]
# At shutdown, calls get this long to end. With the sends' share, it fits the 10 s that Docker allows.
DRAIN_SECONDS = 6
# A call that has sent nothing for this long is not about to end.
MAX_QUIET_SECONDS = 2
log = structlog.get_logger()


class Agent:
    def __init__(
        self,
        engine: Engine,
        tiers: Tiers,
        directory: Directory,
        toolbox: tool.Toolbox,
        max_calls: int,
        step_seconds: float,
        hosted_tools: tool.HostedTools,
        delegate: Delegate,
    ) -> None:
        self.engine, self.toolbox, self.step_seconds = engine, toolbox, step_seconds
        self._directory, self._delegate = directory, delegate
        self._preparer = Preparer(engine, tiers, toolbox, hosted_tools, Prefixes())
        self._slots = FairSlots(max_calls)
        self._warmup = Warmup(engine.clock)
        self._health: defaultdict[str, Health] = defaultdict(Health)
        self._in_flight: set[CallMeter] = set()
        self._accepting = asyncio.Event()
        self._accepting.set()

    @asynccontextmanager
    async def draining(self) -> AsyncIterator[None]:
        """On leaving, start no more calls, and give those that still stream a few seconds to end."""
        yield
        self._accepting.clear()
        until = time.monotonic() + DRAIN_SECONDS
        while any(meter.quiet_seconds < MAX_QUIET_SECONDS for meter in self._in_flight):
            if time.monotonic() > until:
                break
            await asyncio.sleep(0.02)

    async def work(self, job: Job) -> None:
        try:
            await self._step(job)
        except NoSuchRun:
            return
        except ModelError as error:
            reason = str(error)
            await self.as_owner(job, lambda command, node: outages.report(command.tree, node, reason))
        except Exception:
            log.exception("step failed", run=job.run, node=job.node)
            reason = "Cord hit an internal error, which is in its log."
            await self.as_owner(job, lambda command, node: steps.give_up(command.tree, node, reason, True))

    async def surroundings(self, run: Run, requested: Sequence[turn.Requested]) -> turn.TurnContext:
        """Looks up the people that the calls name, which must happen before their transaction."""
        ids = dict.fromkeys(each for call in requested for each in create.ids_to_look_up(call.fields))
        called = {call.name for call in requested}
        return turn.TurnContext(
            people={each: await self._directory.resolve(run, each) for each in ids},
            outside={
                tool.name: turn.OutsideTool(await self._approvers(run, tool), tool.input_schema)
                for tool in self.toolbox(run)
                if tool.name in called
            },
        )

    async def as_owner(
        self,
        job: Job,
        save: Callable[Concatenate[Command, AgentNode, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T | None:
        """Run `save` in a transaction, unless the node has since been stopped, redone or advanced."""

        def guarded(command: Command) -> T | None:
            node = steps.owner_of(command.tree, job)
            return save(command, node, *args, **kwargs) if node else None

        return await self._command(job, guarded)

    async def _approvers(self, run: Run, tool: tool.Tool) -> tuple[Person, ...]:
        """Under their names. One who cannot be found stays, for a tool with no approvers would run freely."""
        found: list[Person] = []
        for reference in tool.approvers:
            people = await self._directory.resolve(run, reference)
            found += [Person(reference, reference)] if isinstance(people, str) else people
        return tuple(dict.fromkeys(found))

    async def _step(self, job: Job) -> None:
        attempts, seconds_left = Attempts((job.run, job.node)), self.step_seconds
        while True:
            # The slot comes first, so that money is reserved only for calls that are being made.
            async with self._slots.take(job.run):
                await self._accepting.wait()
                call = await self._command(job, lambda command: self._preparer.prepare(command, job))
                if isinstance(call, HandOff):
                    return await self._delegate(self, job, call.command)
                if not isinstance(call, ModelCall):
                    break
                began, asked_at = time.monotonic(), self.engine.clock.now()
                meter = CallMeter(self.engine, job, call.request.progress)
                async with self._charging_if_cut(meter, call):
                    outcome = await self._call(call, seconds_left)
                # Time in which the reply streamed does not count against the step.
                seconds_left -= meter.quiet_seconds
            health = self._health[call.model.id]
            if isinstance(outcome, Response):
                log.info(
                    "model answered",
                    run=job.run,
                    node=job.node,
                    dollars=round(outcome.cost, 6),
                    request_id=outcome.request_id,
                )
                health.answered(began)
                async with self._charging_if_cut(meter, call):
                    received = await self._receive(call, outcome, asked_at)
                return await self._save_outcome(job, meter, call, received)
            has_work_to_lose = job.node != ROOT and len(call.request.messages) > 1
            verdict = attempts.judge(outcome, health, has_work_to_lose) if seconds_left > 0 else "fail"
            log.warning(
                "model call failed",
                run=job.run,
                node=job.node,
                error=str(outcome),
                request_id=outcome.request_id,
                next=verdict,
            )
            await self._save_outcome(job, meter, call, (outcome, verdict))
            if verdict != "retry":
                return None
            await self.engine.clock.sleep(attempts.delay)
        return await self._run_outside(job, call) if call else None

    async def _call(self, call: ModelCall, seconds: float) -> Response | ModelError:
        def extend() -> None:
            if not limit.expired():
                limit.reschedule(asyncio.get_running_loop().time() + self.step_seconds)

        call.request.progress.on_data = extend
        try:
            async with asyncio.timeout(seconds) as limit, self._warmup.turn(call.shared_prefix) as on_start:
                return await call.model.provider.call(call.request, on_start)
        except ModelError as error:
            return error
        except TimeoutError:
            silence = f"The model sent nothing for {self.step_seconds:g} s."
            return ModelError("passing", silence, maybe_billed=True)

    @contextmanager
    def _holding_up_shutdown(self, meter: CallMeter) -> Iterator[None]:
        self._in_flight.add(meter)
        try:
            yield
        finally:
            self._in_flight.discard(meter)

    @asynccontextmanager
    async def _charging_if_cut(self, meter: CallMeter, call: ModelCall) -> AsyncIterator[None]:
        with self._holding_up_shutdown(meter):
            try:
                yield
                await meter.stop()
            except BaseException:
                await meter.settle(call.request.progress.cost())
                raise

    async def _save_outcome(
        self,
        job: Job,
        meter: CallMeter,
        call: ModelCall,
        outcome: Outcome,
    ) -> None:
        def save(command: Command, node: AgentNode) -> bool:
            if isinstance(outcome, saving.Received):
                saving.save_response(command, node, self._preparer, call, outcome)
                if call.purpose == "turn" and node.is_open:
                    budget.keep_findings(command.tree, node, transcripts.prose(outcome.response.message))
            else:
                command.tree.change(node, streamed=call.request.progress.cost())
                saving.save_fault(command, node, self._preparer, call, *outcome)
            return True

        with self._holding_up_shutdown(meter):
            if not await self.as_owner(job, save):
                await meter.settle(call.request.progress.cost())

    async def _receive(self, call: ModelCall, response: Response, asked_at: float) -> saving.Received:
        requested = [turn.Requested.parse(each.id, each.name, each.input) for each in response.calls]
        files = await hosted.fetch_produced(call.model.provider, response.file_ids)
        return saving.Received(
            response, asked_at, requested, await self.surroundings(call.run, requested), *files
        )

    async def _run_outside(self, job: Job, outside: OutsideCalls) -> None:
        async def run(call: Call) -> None:
            output = await tool.use(self.toolbox(outside.run), outside.run, call)
            await self.as_owner(job, saving.save_output, call.id, output)

        await asyncio.gather(*map(run, outside.calls))
        await self.as_owner(job, lambda command, node: steps.end_step(command.tree, node))

    async def _command(self, job: Job, work: Callable[[Command], T]) -> T:
        """Outlasts a full disk or a lost connection, so that a response that was paid for is kept."""
        try:
            return await self.engine.command(job.run, work)
        except StoreError as error:
            log.error("cannot save; will keep trying", run=job.run, node=job.node, error=str(error))
        return await until_saved(partial(self.engine.command, job.run, work))
