"""Nodes a second beside LangGraph and the bare SDK, and time against the critical path."""

import gc
import statistics
import time

from bench import shapes
from bench.model_process import model_process
from bench.table import show
from bench.with_cord import cord
from bench.with_langgraph import APIS, langgraph
from bench.with_sdk import sdk

REPEATS = 3
# One run of a slow contender is long enough to be steady.
ENOUGH_SECONDS = 6


async def seconds(contender, shape, timer=time.perf_counter):
    """The median of a few runs, after a small one that opens connections and fills caches."""
    async with contender as run:
        await run(shapes.fan_out(shapes.CONCURRENCY))
        times = []
        while len(times) < REPEATS and sum(times) < ENOUGH_SECONDS:
            gc.collect()
            began = timer()
            await run(shape)
            times.append(timer() - began)
        return statistics.median(times)


async def rate(contender, shape):
    return shape.size / await seconds(contender, shape)


async def best_langgraph(url, shape, **options):
    return max([await rate(langgraph(url, api, **options), shape) for api in APIS])


async def streamed():
    rows = []
    async with model_process() as model:
        url = model.url
        for shape in shapes.STANDARD:
            ours, theirs = await rate(cord(url), shape), await best_langgraph(url, shape)
            bare, unstreamed = await rate(sdk(url), shape), await best_langgraph(url, shape, streaming=False)
            others = (figure for each in (theirs, unstreamed, bare) for figure in (each, ours / each))
            rows.append((shape.name, ours, *others))
    columns = (
        "shape",
        "cordbot",
        "LangGraph",
        "ratio (≥ 3)",
        "LangGraph, not streaming",
        "ratio (≥ 2)",
        "bare SDK",
        "ratio (≥ 0.7)",
    )
    show("Nodes a second, each streaming 2,000 characters in 100 deltas", columns, rows)


async def engines():
    rows = []
    for shape in shapes.STANDARD:
        ours = await rate(cord(None, calls_model=False), shape)
        theirs = await best_langgraph(None, shape, calls_model=False)
        waiting = await best_langgraph(None, shape, calls_model=False, durability="sync")
        rows.append((shape.name, ours, theirs, ours / theirs, waiting, ours / waiting))
    columns = "shape", "cordbot", "LangGraph", "ratio (≥ 2)", 'LangGraph, `durability="sync"`', "ratio"
    show("Nodes a second, calling no model", columns, rows)
    await _profile_of_a_chain(allowed=1000 / (2 * rows[0][2]))


async def _profile_of_a_chain(allowed):
    """Nothing in a chain overlaps, so whatever time the event loop does not use, it waits for a commit."""
    shape = shapes.STANDARD[0]
    whole, working = [
        1000 * await seconds(cord(None, calls_model=False), shape, timer) / shape.size
        for timer in (time.perf_counter, time.thread_time)
    ]
    columns = "in all", "in Python", "waiting for its commit", "what twice LangGraph allows"
    show("Milliseconds a node of that chain", columns, [(whole, working, whole - working, allowed)])


async def critical_path():
    async with model_process() as model:
        url = model.url
        contenders = {"cordbot": cord(url)} | {f"LangGraph, {api}": langgraph(url, api) for api in APIS}
        rows = [
            (name, f"{await seconds(contender, shapes.UNEVEN) / shapes.CRITICAL_PATH:.3f}")
            for name, contender in contenders.items()
        ]
    show("An uneven graph with a 10 s critical path", ("contender", "time ÷ critical path (≤ 1.02)"), rows)
