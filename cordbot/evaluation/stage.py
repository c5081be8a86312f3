"""One check's run on the real engine and agent loop, moved on a step at a time."""

import math
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import cast

from cordbot.agent.providers import Provider, Response
from cordbot.agent.providers.tiers import split_name
from cordbot.engine.engine import Engine
from cordbot.engine.jobs import JobHandler
from cordbot.engine.starting import NewRun, start
from cordbot.errors import InvalidAnswer
from cordbot.evaluation.check import Check, Click, Move, Note, Overrun, Turn
from cordbot.evaluation.people import REQUESTER, Team
from cordbot.evaluation.prompter import Prompter, Speaker
from cordbot.ops.wiring import Core
from cordbot.settings import TERMINAL, ChannelConfig, Config
from cordbot.store.database import Transaction
from cordbot.tree import answering, controls
from cordbot.tree.model import Answer, Job, Limits, Node, Question
from cordbot.tree.question_kinds import kind_of
from cordbot.tree.tree import Tree

OWNER = "eval"
# What an agent that reads the tree is told it may spend. The cap on real spending is the `Meter`.
RUN_BUDGET = 25


class Stepper:
    """A runner that starts no job by itself, so a node stays running until the check moves it."""

    work: JobHandler

    def dispatch(self, transaction: Transaction, jobs: Sequence[Job], cancelled: Sequence[Job]) -> None:
        return

    @asynccontextmanager
    async def working(self, owner: str, work: JobHandler) -> AsyncIterator[None]:
        self.work = work
        yield


class Stage:
    def __init__(
        self, check: Check, engine: Engine, run_id: str, work: JobHandler, prompter: Prompter
    ) -> None:
        self._check, self._engine, self._run_id = check, engine, run_id
        self._work, self._prompter = work, prompter

    async def tree(self) -> Tree:
        return await self._engine.view(self._run_id)

    async def step(self, node_id: int, cue: Response | Speaker) -> None:
        ticket = (await self.tree()).agent(node_id).ticket
        assert ticket is not None, f"{self._check.name}: it is not the turn of #{node_id}"
        self._prompter.cue = cue
        await self._work(Job(self._run_id, node_id, ticket))

    async def play(self, move: Move) -> None:
        match move:
            case Turn():
                await self.step(move.node, self._prompter.scripted(move.reply))
            case Overrun():
                while (await self.tree())[move.node].is_open:
                    await self.step(move.node, Response({}, "", [], "max_tokens"))
            case Note():
                await self._engine.change(self._run_id, controls.note, REQUESTER, move.text)
            case Click():
                epoch = (await self.tree())[move.node].epoch
                await self._engine.change(self._run_id, answering.answer, move.node, epoch, move.answer)

    async def move_of_the_others(self) -> Move | None:
        tree = await self.tree()
        others = (node for node in tree.subtree(tree[self._check.plays])[1:] if not node.holds)
        return next(filter(None, map(self._move_of, others)), None)

    def _move_of(self, node: Node) -> Move | None:
        check, question = self._check, node.question
        if node.is_agent and node.ticket is not None and check.agents_reply:
            return Turn(node.id, check.agents_reply)
        takes_words = question is not None and node.kind == "ask" and "answer" in kind_of(question).verdicts
        if question and takes_words and node.awaits_people and check.people_reply:
            silent = question.missing or (() if question.answers else (REQUESTER,))
            return (
                Click(node.id, _fitted(question, Answer(silent[0], text=check.people_reply)))
                if silent
                else None
            )
        return None


def _fitted(question: Question, canned: Answer) -> Answer:
    try:
        kind_of(question).check(canned)
    except InvalidAnswer:
        return Answer(canned.by, "unknown")
    return canned


@asynccontextmanager
async def staged(core: Core, model: str, check: Check) -> AsyncIterator[Stage]:
    """The check's situation, up to the moment when the model takes over."""
    stepper, prompter = Stepper(), Prompter(core.tiers.model(model).provider)
    policy = replace(
        core.engine.policy,
        limits=Limits(),
        daily_budget=math.inf,
        person_daily_budget=math.inf,
        runs_per_minute=sys.maxsize,
    )
    engine = Engine(core.engine.database, stepper, core.engine.clock, policy)
    tiers = replace(
        core.tiers,
        names=dict.fromkeys(core.tiers.names, model),
        providers={split_name(model)[0]: cast(Provider, prompter)},
    )
    # Web and code tools are offered as at the terminal. Nothing that acts on the user's own systems is.
    terminal = core.config.channel(TERMINAL)
    config = Config(channels={TERMINAL: ChannelConfig(web=terminal.web, code=terminal.code)})
    async with replace(core, config=config, engine=engine, runner=stepper, tiers=tiers).working(
        OWNER, Team()
    ):
        new = NewRun(check.goal, OWNER, REQUESTER, mentioned=check.mentioned, budget=RUN_BUDGET)
        stage = Stage(check, engine, await start(engine, new), stepper.work, prompter)
        for move in check.before:
            await stage.play(move)
        yield stage
