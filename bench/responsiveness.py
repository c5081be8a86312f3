"""How quickly people are answered, beside a bare Bolt app."""

import asyncio
import statistics
import time
from functools import partial

from bench.model_process import module_process
from bench.table import show
from bench.workspace import CHANNELS, cordbot, milliseconds, workspace

BUSY_RUNS = 100
IDLE_CLICKS, BUSY_CLICKS = 60, 300
GAP_SECONDS = 0.05


def p99(samples):
    return statistics.quantiles(samples, n=100, method="inclusive")[-1]


async def acknowledging():
    async with workspace() as (team, folder), team.serving(_bare, folder) as bare:
        slack, person = team.slack, team.person
        async with team.serving(cordbot, folder) as cord:

            async def on_both(act):
                """The same payload goes to each in turn, so that both meet the same load."""
                times = []
                for app in (bare, cord):
                    slack.deliver_to(app.url)
                    await asyncio.sleep(GAP_SECONDS)
                    times.append(await milliseconds(act()))
                return times

            questions = await team.questions(each=(IDLE_CLICKS + BUSY_CLICKS) // CHANNELS)
            idle = [
                await _click_to_request(team, bare, cord, question) for question in questions[:IDLE_CLICKS]
            ]
            for n in range(BUSY_RUNS):
                await slack.command(person, team.channels[n % len(team.channels)], "busy")
            await asyncio.sleep(5)
            clicks = [
                await on_both(partial(slack.click, person, each, "Yes")) for each in questions[IDLE_CLICKS:]
            ]
            commands = [
                await on_both(partial(slack.command, person, team.channels[0], "Hello")) for _ in clicks
            ]

    rows = []
    for name, pairs, statistic in (
        ("ack of a command, 100 runs busy, p99 (≤ 3)", commands, p99),
        ("ack of a click, 100 runs busy, p99 (≤ 3)", clicks, p99),
        ("ack of a command, 100 runs busy, median", commands, statistics.median),
        ("ack of a click, 100 runs busy, median", clicks, statistics.median),
        ("slowest ack (≤ 3,000 ms)", commands + clicks, max),
        ("click to the next model request against the bare ack, idle, median (≤ 2)", idle, statistics.median),
    ):
        theirs, ours = (statistic(side) for side in zip(*pairs, strict=True))
        rows.append((name, ours, theirs, ours / theirs))
    show("Milliseconds, over HTTP", ("measure", "cordbot", "bare Bolt", "ratio"), rows)


def _bare(env):
    return module_process("bench.bare_bolt", env=env)


async def _click_to_request(team, bare, cord, question):
    team.slack.deliver_to(bare.url)
    await asyncio.sleep(4 * GAP_SECONDS)
    theirs = await milliseconds(team.slack.click(team.person, question, "Yes"))
    team.slack.deliver_to(cord.url)
    await asyncio.sleep(GAP_SECONDS)
    clicked = time.monotonic()
    await team.slack.click(team.person, question, "Yes")
    return theirs, 1000 * (await team.model.next_timed_request() - clicked)
