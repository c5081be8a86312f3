"""What the five jobs cost by the fake model's accounting, beside a plain implementation of the same trees.

Cordbot's side is each job's acceptance test, so only a correct run is priced. Each begins with a cold cache.
"""

from dataclasses import astuple
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.plain import replay
from bench.table import show
from cordbot.clock import Clock
from cordbot.sandbox.model import FakeModel, Reply
from cordbot.sandbox.model.billing import Usage
from cordbot.sandbox.script import goal_of, node_of
from cordbot.sandbox.slack import FakeSlack
from cordbot.store import runs
from tests.connectors.conftest import Tracker
from tests.jobs import (
    acting,
    material,
    test_decision,
    test_digest,
    test_launch,
    test_postmortem,
    test_vendors,
)
from tests.slack.office import Office

JOBS = {
    "1 decision": lambda office, _: test_decision.play(office),
    "2 post-mortem": lambda office, _: test_postmortem.play(office),
    "3 vendor choice": lambda office, _: test_vendors.play(office),
    "4 launch": lambda office, _: test_launch.play(office, "file"),
    "5 digest, two weeks": lambda office, folder: test_digest.play(office, Tracker(folder)),
}
RELEASED_DOLLARS = 0.609
# What each field of `Usage` is called, in its order.
PARTS = "uncached input", "cache reads", "5-minute writes", "1-hour writes", "output"
METHOD = f"""
In characters, at four to a token: thinking {acting.THINKING} a response, a brief {acting.BRIEF}, a result \
{acting.RESULT:,}, an answer for the requester {acting.ANSWER:,}, the plan {material.PLAN:,}, the log \
{material.LOG:,}, and {material.THREAD_MESSAGES} thread messages of {material.MESSAGE}. A PDF has \
{material.PDF_PAGES} pages. People take an hour; models take no time."""


async def bill():
    jobs = {name: await _three_ways(play) for name, play in JOBS.items()}
    total = [[exchange for job in jobs.values() for exchange in job[side]] for side in range(3)]
    rows = {**jobs, "all five": total}
    show(
        "Dollars, by the fake's accounting (target: cordbot ÷ plain ≤ 0.5)",
        ["job", "cordbot", "calls", "plain", "calls", "cordbot ÷ plain", "cordbot uncached", "caching saves"],
        [_comparison(name, *sides) for name, sides in rows.items()],
    )
    print(METHOD)
    ratio = _dollars(total[0]) / RELEASED_DOLLARS
    show(
        "The five jobs against commit b0eb1dd (target: 0.8)",
        ["then", "ratio"],
        [[f"{RELEASED_DOLLARS}", ratio]],
    )
    show(
        "Where cordbot's dollars go",
        ["job", *PARTS, "output alone ÷ plain"],
        [_breakdown(name, cordbot, plain) for name, (cordbot, _, plain) in rows.items()],
    )
    cordbot, _, plain = jobs["1 decision"]
    paths = {"cordbot": critical_path(cordbot), "plain": critical_path(plain)}
    show(
        "Model calls on job 1's critical path (target: 4)",
        ["side", "calls", "nodes"],
        [[side, len(path), " → ".join(map(node_of, path))] for side, path in paths.items()],
    )


def critical_path(exchanges):
    """The longest chain of requests of which each needed the reply to the one before."""

    def needs(later, earlier):
        request, (before, reply) = later.request, earlier
        if node_of(request) == node_of(before):
            return request.turn == before.turn + 1
        creates = any(call.input.get("goal") == goal_of(request) for call in reply.calls)
        return creates or (node_of(before) != "#0" and reply.text and reply.text in request.text)

    @cache
    def ending_at(index):
        needed = (at for at, earlier in enumerate(answered) if needs(answered[index], earlier))
        return [*max(map(ending_at, needed), key=len, default=[]), answered[index].request]

    answered = [exchange for exchange in exchanges if isinstance(exchange.reply, Reply)]
    return max(map(ending_at, range(len(answered))), key=len)


async def _three_ways(play):
    """Cordbot's exchanges, the same without caching, and the plain ones."""
    clock = Clock(acting.A_FRIDAY)
    with TemporaryDirectory() as folder:
        async with FakeSlack(clock) as slack, FakeModel(clock=clock) as model:
            office = Office(slack, model, f"sqlite:///{folder}/cord.db")
            try:
                await play(office, Path(folder))
                [newest, *_] = await office.database.read(runs.newest)
                tree = await office.engine.view(newest.id)
            finally:
                await office.close()
            real = model.script.exchanges
            return real, *[await replay(model, real, tree, plainly) for plainly in (False, True)]


def _dollars(exchanges):
    return sum(exchange.request.dollars for exchange in exchanges)


def _comparison(name, *sides):
    cordbot, uncached, plain = map(_dollars, sides)
    calls = [sum(bool(exchange.request.dollars) for exchange in side) for side in sides]
    ratio, saving = cordbot / plain, f"{1 - cordbot / uncached:.0%}"
    return [name, f"{cordbot:.3f}", calls[0], f"{plain:.3f}", calls[2], ratio, f"{uncached:.3f}", saving]


def _breakdown(name, cordbot, plain):
    billed = [exchange.request for exchange in cordbot if exchange.request.dollars]
    parts = [
        sum(Usage(*[0] * at, astuple(request.usage)[at]).dollars(request.model) for request in billed)
        for at in range(len(PARTS))
    ]
    return [name, *(f"{part:.3f}" for part in parts), parts[-1] / _dollars(plain)]
