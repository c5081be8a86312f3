"""The agent loop: one job is one step, which makes one model call or runs one response's outside calls."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import structlog

from cordbot.agent import conversation_text, saving
from cordbot.agent.fair_slots import FairSlots
from cordbot.agent.metering import CallMeter
from cordbot.agent.preparing import HandOff, ModelCall, OutsideCalls, Preparer
from cordbot.agent.prompt_cache import Prefixes, Warmup
from cordbot.agent.providers import ModelError, Response
from cordbot.agent.providers.tiers import Tiers
from cordbot.agent.retries import Attempts, Health, NextAction
from cordbot.agent.step_context import Delegate, StepContext
from cordbot.agent.tools import hosted, tool
from cordbot.agent.tools.recall import Recollection, Unchecked
from cordbot.engine.engine import Command
from cordbot.errors import NoSuchRun
from cordbot.store import files
from cordbot.tree import budget, outages, steps, turn
from cordbot.tree.model import ROOT, AgentNode, Call, Job

CallOutcome = saving.Received | tuple[ModelError, NextAction]
# At shutdown, calls get this long to end. The outbox gets the rest of the 10 s that Docker allows.
DRAIN_SECONDS = 6
# A call that has sent nothing for this long is not about to end.
MAX_QUIET_SECONDS = 2
log = structlog.get_logger()


class Agent:
    def __init__(
        self,
        context: StepContext,
        tiers: Tiers,
        max_calls: int,
        hosted_tools: tool.HostedTools,
        delegate: Delegate,
        memory: Recollection | None = None,
    ) -> None:
        self._memory = memory
        self.context, self._engine, self._delegate = context, context.engine, delegate
        self._preparer = Preparer(context.engine, tiers, context.toolbox, hosted_tools, Prefixes())
        self._slots = FairSlots(max_calls, self._requester_of)
        self._warmup = Warmup(context.engine.clock)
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
            await self._step(job, lambda command: self._memory.prime(command, job) if self._memory else None)
        except NoSuchRun:
            return
        except ModelError as error:
            reason = str(error)
            await self.context.save_if_current(
                job, lambda command, node: outages.report(command.tree, node, reason)
            )
        except Exception:
            log.exception("step failed", run=job.run, node=job.node)
            reason = "Cord hit an internal error, which is in its log."
            await self.context.save_if_current(
                job, lambda command, node: steps.give_up(command.tree, node, reason, True)
            )

    async def _requester_of(self, run_id: str) -> str:
        # A run's first job may begin before the run is committed, when only a command can see it.
        return await self._engine.command(run_id, lambda command: command.tree.run.requester.id)

    async def _step(self, job: Job, prime: Callable[[Command], Unchecked | None]) -> None:
        def prepare(command: Command) -> Unchecked | ModelCall | OutsideCalls | HandOff | None:
            # Recalling shares this transaction, so that a run's first call waits for no commit of its own.
            return prime(command) or self._preparer.prepare(command, job)

        attempts, seconds_left = Attempts((job.run, job.node)), self.context.step_seconds
        while True:
            # The slot comes first, so that money is reserved only for calls that are being made.
            async with self._slots.take(job.run):
                await self._accepting.wait()
                call = await self.context.command(job, prepare)
                if isinstance(call, HandOff):
                    return await self._delegate(self.context, job, call.command)
                if not isinstance(call, ModelCall):
                    break
                began, asked_at = time.monotonic(), self._engine.clock.now()
                is_shown = call.purpose == "turn" and call.run.place is not None
                meter = CallMeter(self._engine, job, call.request.progress, is_shown)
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
                async with AsyncExitStack() as staging:
                    async with self._charging_if_cut(meter, call):
                        received = await self._receive(call, outcome, asked_at)
                        await staging.enter_async_context(
                            files.staged(self._engine.database, received.produced)
                        )
                    return await self._save_outcome(job, meter, call, received)
            has_work_to_lose = job.node != ROOT and len(call.request.messages) > 1
            next_action = attempts.judge(outcome, health, has_work_to_lose) if seconds_left > 0 else "fail"
            log.warning(
                "model call failed",
                run=job.run,
                node=job.node,
                error=str(outcome),
                request_id=outcome.request_id,
                next=next_action,
            )
            await self._save_outcome(job, meter, call, (outcome, next_action))
            if next_action != "retry":
                return None
            await self._engine.clock.sleep(attempts.delay)
        if isinstance(call, Unchecked):
            return await self._step(job, await call.check())
        return await self._run_outside(job, call) if call else None

    async def _call(self, call: ModelCall, seconds: float) -> Response | ModelError:
        def extend() -> None:
            if not limit.expired():
                limit.reschedule(asyncio.get_running_loop().time() + self.context.step_seconds)

        call.request.progress.on_data = extend
        try:
            async with asyncio.timeout(seconds) as limit, self._warmup.turn(call.shared_prefix) as on_start:
                return await call.model.provider.call(call.request, on_start)
        except ModelError as error:
            return error
        except TimeoutError:
            silence = f"The model sent nothing for {self.context.step_seconds:g} s."
            return ModelError("transient", silence, maybe_billed=True)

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
        outcome: CallOutcome,
    ) -> None:
        def save(command: Command, node: AgentNode) -> bool:
            if isinstance(outcome, saving.Received):
                saving.save_response(command, node, self._preparer, call, outcome)
                if call.purpose == "turn" and node.is_open:
                    budget.keep_findings(
                        command.tree, node, conversation_text.prose(outcome.response.message)
                    )
            else:
                command.tree.change(node, streamed=call.request.progress.cost())
                saving.save_fault(command, node, self._preparer, call, *outcome)
            return True

        with self._holding_up_shutdown(meter):
            if not await self.context.save_if_current(job, save):
                await meter.settle(call.request.progress.cost())

    async def _receive(self, call: ModelCall, response: Response, asked_at: float) -> saving.Received:
        requested = [turn.Requested.parse(each.id, each.name, each.input) for each in response.calls]
        produced = await hosted.fetch_produced(call.model.provider, response.file_ids)
        return saving.Received(
            response, asked_at, requested, await self.context.turn_context(call.run, requested), *produced
        )

    async def _run_outside(self, job: Job, outside: OutsideCalls) -> None:
        async def run(call: Call) -> None:
            output = await tool.use(self.context.toolbox(outside.run), outside.run, call)
            async with files.staged(self._engine.database, (*output.fetched, *output.shown)):
                await self.context.save_if_current(job, saving.save_output, call.id, output)

        await asyncio.gather(*map(run, outside.calls))
        await self.context.save_if_current(job, lambda command, node: steps.end_step(command.tree, node))
