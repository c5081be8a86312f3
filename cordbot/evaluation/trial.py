"""The real model plays one check once, and is judged."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from cordbot.agent.providers import ModelError, Request, Response
from cordbot.evaluation.check import Check
from cordbot.evaluation.judging import Made, Seen, Wrong, require
from cordbot.evaluation.meter import Meter
from cordbot.evaluation.stage import Stage, staged
from cordbot.ops.wiring import Core
from cordbot.tree.model import AgentNode

MAX_TURNS = 8


@dataclass
class Outcome:
    check: str
    status: Literal["pass", "fail", "error"] = "pass"
    why: str = ""
    cost: float = 0
    calls: list[Made] = field(default_factory=list)


async def attempt(core: Core, model: str, meter: Meter, check: Check) -> Outcome:
    async with staged(core, model, check) as stage:
        trial = _Trial(core, model, meter, check, stage)
        try:
            _judge(check, await trial.play())
        except Wrong as wrong:
            trial.outcome.status, trial.outcome.why = "fail", str(wrong)
        except ModelError as error:
            trial.outcome.status, trial.outcome.why = "error", str(error)
        return trial.outcome


def _judge(check: Check, seen: Seen) -> None:
    objections = []
    if seen.node.ticket is not None:
        objections.append(f"It was still going after {MAX_TURNS} turns.")
    if seen.node.status == "failed":
        objections.append(f"Its node failed. {seen.node.reason}")
    try:
        check.judge(seen)
    except Wrong as wrong:
        objections.insert(0, str(wrong))
    require(not objections, " ".join(objections))


class _Trial:
    def __init__(self, core: Core, model: str, meter: Meter, check: Check, stage: Stage) -> None:
        self.provider = core.tiers.model(model).provider
        self.meter, self.check, self.stage = meter, check, stage
        self.outcome = Outcome(check.name)
        self.turns = 0
        self.latest: Response | ModelError | None = None

    async def node(self) -> AgentNode:
        return (await self.stage.tree()).agent(self.check.plays)

    async def play(self) -> Seen:
        first_new_id = (await self.stage.tree()).next_id
        while self.turns < MAX_TURNS:
            if (await self.node()).ticket is not None:
                await self.take_turn()
            elif move := await self.stage.move_of_the_others():
                await self.stage.play(move)
            else:
                break
        node = await self.node()
        # These mark faults that are not the model's choice, such as a step that timed out.
        if node.resumable or node.blocked_reason:
            raise ModelError("transient", node.reason or f"The run was put on hold ({node.blocked_reason}).")
        return Seen(await self.stage.tree(), node, self.outcome.calls, first_new_id)

    async def take_turn(self) -> None:
        self.latest = None
        await self.stage.step(self.check.plays, self.speak)
        node = await self.node()
        if isinstance(self.latest, Response):
            self.turns += 1
            self.record(self.latest, node)
        elif self.latest and node.ticket is None:  # With a ticket, the agent loop has found a way on.
            raise self.latest

    async def speak(self, request: Request, on_start: Callable[[], None]) -> Response:
        # The staged run's money is not real, so its reservation is no guide to what the cap can spare.
        talk = (await self.node()).conversation
        assert talk
        request = replace(request, max_tokens=talk.max_tokens)
        worst = self.provider.prices.worst_cost(request.model, talk.tokens, talk.max_tokens)
        self.latest = None
        try:
            self.latest = await self.meter.call(self.provider, request, worst, on_start, self.charge)
        except ModelError as error:
            self.latest = error
            raise
        return self.latest

    def charge(self, cost: float) -> None:
        self.outcome.cost += cost

    def record(self, response: Response, node: AgentNode) -> None:
        refusals = {call.id: call.output for call in node.calls if call.is_error}
        made = [Made(self.turns, call.name, call.input, refusals.get(call.id, "")) for call in response.calls]
        self.outcome.calls += made or [Made(self.turns, None, {"text": response.text})]
