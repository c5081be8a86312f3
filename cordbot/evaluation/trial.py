"""The real model plays one check once, and is judged."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from cordbot.agent.providers import ModelError, ModelRequest, Response
from cordbot.evaluation.check import Check, CheckFailed, Observation, RecordedCall, require
from cordbot.evaluation.scenario import Scenario, open_scenario
from cordbot.evaluation.spending_cap import SpendingCap
from cordbot.ops.wiring import Core
from cordbot.tree.model import AgentNode

MAX_TURNS = 8


@dataclass
class TrialResult:
    check: str
    status: Literal["pass", "fail", "error"] = "pass"
    why: str = ""
    cost: float = 0
    calls: list[RecordedCall] = field(default_factory=list)


async def run_trial(core: Core, model: str, cap: SpendingCap, check: Check) -> TrialResult:
    async with open_scenario(core, model, check) as scenario:
        trial = _Trial(core, model, cap, check, scenario)
        try:
            _judge(check, await trial.play())
        except CheckFailed as failure:
            trial.outcome.status, trial.outcome.why = "fail", str(failure)
        except ModelError as error:
            trial.outcome.status, trial.outcome.why = "error", str(error)
        return trial.outcome


def _judge(check: Check, seen: Observation) -> None:
    objections = []
    if seen.node.ticket is not None:
        objections.append(f"It was still going after {MAX_TURNS} turns.")
    if seen.node.status == "failed":
        objections.append(f"Its node failed. {seen.node.reason}")
    try:
        check.judge(seen)
    except CheckFailed as failure:
        objections.insert(0, str(failure))
    require(not objections, " ".join(objections))


class _Trial:
    def __init__(self, core: Core, model: str, cap: SpendingCap, check: Check, scenario: Scenario) -> None:
        self.provider = core.tiers.model(model).provider
        self.cap, self.check, self.scenario = cap, check, scenario
        self.outcome = TrialResult(check.name)
        self.turns = 0
        self.latest: Response | ModelError | None = None

    async def node(self) -> AgentNode:
        return (await self.scenario.tree()).agent(self.check.plays)

    async def play(self) -> Observation:
        first_new_id = (await self.scenario.tree()).next_id
        while self.turns < MAX_TURNS:
            if (await self.node()).ticket is not None:
                await self.take_turn()
            elif move := await self.scenario.next_move_of_others():
                await self.scenario.play(move)
            else:
                break
        node = await self.node()
        # These mark faults that are not the model's choice, such as a step that timed out.
        if node.resumable or node.blocked_reason:
            raise ModelError("transient", node.reason or f"The run was put on hold ({node.blocked_reason}).")
        return Observation(await self.scenario.tree(), node, self.outcome.calls, first_new_id)

    async def take_turn(self) -> None:
        self.latest = None
        await self.scenario.step(self.check.plays, self.call_model)
        node = await self.node()
        if isinstance(self.latest, Response):
            self.turns += 1
            self.record(self.latest, node)
        elif self.latest and node.ticket is None:  # With a ticket, the agent loop has found a way on.
            raise self.latest

    async def call_model(self, request: ModelRequest, on_start: Callable[[], None]) -> Response:
        # The staged run's money is not real, so its reservation is no guide to what the cap can spare.
        conversation = (await self.node()).conversation
        assert conversation
        request = replace(request, max_tokens=conversation.max_tokens)
        worst = self.provider.prices.worst_cost(request.model, conversation.tokens, conversation.max_tokens)
        self.latest = None
        try:
            self.latest = await self.cap.call(self.provider, request, worst, on_start, self.charge)
        except ModelError as error:
            self.latest = error
            raise
        return self.latest

    def charge(self, cost: float) -> None:
        self.outcome.cost += cost

    def record(self, response: Response, node: AgentNode) -> None:
        refusals = {call.id: call.output for call in node.calls if call.is_error}
        recorded = [
            RecordedCall(self.turns, call.name, call.input, refusals.get(call.id, ""))
            for call in response.calls
        ]
        self.outcome.calls += recorded or [RecordedCall(self.turns, None, {"text": response.text})]
