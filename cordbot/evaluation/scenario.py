"""Sets up one check's run on the real engine and agent loop, and advances it one step at a time."""

import json
import math
import secrets
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, cast

from cordbot.agent.providers import ModelRequest, Provider, Response, Text, ToolCall, ToolResult
from cordbot.agent.providers.interface import Json
from cordbot.agent.providers.tiers import split_name
from cordbot.engine.engine import Engine
from cordbot.engine.jobs import JobHandler
from cordbot.engine.starting import NewRun, start
from cordbot.errors import InvalidAnswer
from cordbot.evaluation.check import (
    AgentTurn,
    Check,
    Move,
    PersonAnswer,
    RequesterNote,
    ScriptedCall,
    TokenOverrun,
)
from cordbot.evaluation.team import REQUESTER, Team
from cordbot.ops.wiring import Core
from cordbot.settings import TERMINAL, ChannelConfig, Config
from cordbot.store.database import Transaction
from cordbot.tree import answering, controls
from cordbot.tree.model import Answer, Job, Limits, Node, Question
from cordbot.tree.question_kinds import kind_of
from cordbot.tree.tree import Tree

CallModel = Callable[[ModelRequest, Callable[[], None]], Awaitable[Response]]


class ScriptedProvider:
    """Answers each call with `next_reply`, which is a scripted response or a call to the real model."""

    def __init__(self, real: Provider) -> None:
        self._real = real
        self.next_reply: Response | CallModel = real.call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    async def call(self, request: ModelRequest, on_start: Callable[[], None]) -> Response:
        return (
            self.next_reply
            if isinstance(self.next_reply, Response)
            else await self.next_reply(request, on_start)
        )

    def scripted(self, reply: list[ScriptedCall] | str) -> Response:
        """Builds a response that the real model will be sent as its own earlier turn."""
        if isinstance(reply, str):
            return Response({"role": "assistant", "content": reply}, reply, [], "done")
        calls = [ToolCall(f"toolu_{secrets.token_hex(12)}", tool, fields) for tool, fields in reply]
        result = self._real.user_messages([ToolResult(calls[0].id, [Text("Done.")])], [])[0]
        message = _as_chat_completion(calls) if result["role"] == "tool" else _as_claude(calls)
        return Response(message, "", calls, "tools")


def _as_claude(calls: list[ToolCall]) -> Json:
    blocks = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.input} for call in calls]
    return {"role": "assistant", "content": blocks}


def _as_chat_completion(calls: list[ToolCall]) -> Json:
    sent = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.input)}}
        for c in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": sent}


OWNER = "eval"
# Agents are told that they may spend this. Real spending is limited by `SpendingCap`.
RUN_BUDGET = 25


class ManualRunner:
    """This runner starts no job by itself, so a node stays running until the check moves it."""

    work: JobHandler

    def dispatch(self, transaction: Transaction, jobs: Sequence[Job], cancelled: Sequence[Job]) -> None:
        return

    @asynccontextmanager
    async def working(self, owner: str, work: JobHandler) -> AsyncIterator[None]:
        self.work = work
        yield


class Scenario:
    def __init__(
        self, check: Check, engine: Engine, run_id: str, work: JobHandler, provider: ScriptedProvider
    ) -> None:
        self._check, self._engine, self._run_id = check, engine, run_id
        self._work, self._provider = work, provider

    async def tree(self) -> Tree:
        return await self._engine.view(self._run_id)

    async def step(self, node_id: int, next_reply: Response | CallModel) -> None:
        ticket = (await self.tree()).agent(node_id).ticket
        assert ticket is not None, f"{self._check.name}: it is not the turn of #{node_id}"
        self._provider.next_reply = next_reply
        await self._work(Job(self._run_id, node_id, ticket))

    async def play(self, move: Move) -> None:
        match move:
            case AgentTurn():
                await self.step(move.node, self._provider.scripted(move.reply))
            case TokenOverrun():
                while (await self.tree())[move.node].is_open:
                    await self.step(move.node, Response({}, "", [], "max_tokens"))
            case RequesterNote():
                await self._engine.change(self._run_id, controls.note, REQUESTER, move.text)
            case PersonAnswer():
                epoch = (await self.tree())[move.node].epoch
                await self._engine.change(self._run_id, answering.answer, move.node, epoch, move.answer)

    async def next_move_of_others(self) -> Move | None:
        tree = await self.tree()
        others = (node for node in tree.subtree(tree[self._check.plays])[1:] if not node.holds)
        return next(filter(None, map(self._move_of, others)), None)

    def _move_of(self, node: Node) -> Move | None:
        check, question = self._check, node.question
        if node.is_agent and node.ticket is not None and check.agents_reply:
            return AgentTurn(node.id, check.agents_reply)
        takes_words = question is not None and node.kind == "ask" and "answer" in kind_of(question).verdicts
        if question and takes_words and node.awaits_people and check.people_reply:
            silent = question.missing or (() if question.answers else (REQUESTER,))
            return (
                PersonAnswer(node.id, _fitted(question, Answer(silent[0], text=check.people_reply)))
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
async def open_scenario(core: Core, model: str, check: Check) -> AsyncIterator[Scenario]:
    """Plays the check's opening moves, up to the moment when the model takes over."""
    runner, provider = ManualRunner(), ScriptedProvider(core.tiers.model(model).provider)
    # Web and code tools are offered as at the terminal. Nothing that acts on the user's own systems is.
    terminal = core.config.channel(TERMINAL)
    config = Config(channels={TERMINAL: ChannelConfig(web=terminal.web, code=terminal.code)})
    policy = replace(
        core.engine.policy,
        config=config,
        monthly_budget=math.inf,
        limits=Limits(),
        daily_budget=math.inf,
        person_daily_budget=math.inf,
        runs_per_minute=sys.maxsize,
    )
    engine = Engine(core.engine.database, runner, core.engine.clock, policy)
    tiers = replace(
        core.tiers,
        names=dict.fromkeys(core.tiers.names, model),
        providers={split_name(model)[0]: cast(Provider, provider)},
    )
    async with replace(core, config=config, engine=engine, runner=runner, tiers=tiers).working(OWNER, Team()):
        new = NewRun(check.goal, OWNER, REQUESTER, mentioned=check.mentioned, budget=RUN_BUDGET)
        scenario = Scenario(check, engine, await start(engine, new), runner.work, provider)
        for move in check.before:
            await scenario.play(move)
        yield scenario
