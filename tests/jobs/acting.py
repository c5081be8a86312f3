"""How the model and the people behave in the five jobs. `bench.bill` prices these same runs."""

import re
from dataclasses import replace
from itertools import cycle, islice
from typing import NamedTuple

from cordbot.sandbox.model import Fault, ModelRequest, Reply
from cordbot.sandbox.script import goal_of, node_of
from cordbot.store import runs
from tests.slack.times import at

A_FRIDAY = at("2027-03-19 09:00")  # Nine days before the clocks change.
HOUR = 3_600
# In characters, of which the fake counts four to a token.
THINKING, BRIEF, RESULT, ANSWER = 800, 600, 2_000, 4_000
_FILLER = "This sentence stands for the evidence and the caveats that a real text would have. "


def filled(text, length):
    return f"{text}\n\n{''.join(islice(cycle(_FILLER), max(0, length - len(text) - 2)))}".strip()


class Exchange(NamedTuple):
    request: ModelRequest
    reply: Reply | Fault


class AtLength:
    """A script whose thinking, briefs and results are filled out to the lengths of real ones."""

    def __init__(self, script, answer_from=()):
        """`answer_from` is how the goals begin of the nodes that write for the requester, as a root does."""
        self.script, self.answer_from, self.exchanges = script, answer_from, []

    async def __call__(self, request):
        reply = await self.script(request)
        if not isinstance(reply, Fault):
            reply = Reply(reply) if isinstance(reply, str) else reply
            is_answer = node_of(request) == "#0" or goal_of(request).startswith(self.answer_from)
            reply = replace(
                reply,
                thinking=filled("", THINKING),
                text=reply.text and filled(reply.text, ANSWER if is_answer else RESULT),
                calls=[*map(_briefed, reply.calls)],
            )
        self.exchanges.append(Exchange(request, reply))
        return reply


def _briefed(call):
    if "prompt" not in call.input:
        return call
    return replace(call, input=call.input | {"prompt": filled(call.input["prompt"], BRIEF)})


def results_in(text):
    """What each result that an agent was given begins with, by its node's goal or question."""
    return dict(re.findall(r"<result [^>]*>\n(?:Goal|Question): (.*)\n(?:.+\n)*\n(.*)", text))


def ids_in(text):
    return dict(re.findall(r"([\w-]+) \(id (\w+)", text))


def requests_of(office, goal):
    return [request for request in office.model.requests if goal_of(request).startswith(goal)]


async def agents_rest(office):
    [newest, *_] = await office.database.read(runs.newest)
    while (await office.engine.view(newest.id)).working:
        await office.clock.sleep(0.01)
    await office.settled()


async def an_hour_passes(office):
    """People take that long over anything, which is longer than the prompt cache lasts."""
    await agents_rest(office)
    office.clock.advance(HOUR)
