"""LangGraph as a contender, through both of its APIs, with its SQLite checkpointer.

Its default durability, "async", starts a step before the last is saved; "sync" waits, as cordbot does.
"""

import asyncio
import operator
import tempfile
import uuid
from contextlib import asynccontextmanager
from typing import Annotated, TypedDict

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from bench.model_process import TEXT
from bench.shapes import CONCURRENCY
from bench.with_sdk import MAX_TOKENS, MODEL, SYSTEM, TOOLS
from cordbot.sandbox.model import FakeModel


@asynccontextmanager
async def langgraph(model_url, api, calls_model=True, streaming=True, durability="async"):
    """Yields a function that runs a shape to its end."""
    chat = ChatAnthropic(
        model=MODEL, base_url=model_url, api_key=FakeModel.api_key, max_tokens=MAX_TOKENS, streaming=streaming
    ).bind_tools(TOOLS)
    slots = asyncio.Semaphore(CONCURRENCY)

    async def work(goal, inputs):
        if not calls_model:
            return TEXT
        async with slots:
            reply = await chat.ainvoke([SystemMessage(SYSTEM), HumanMessage("\n".join([goal, *inputs]))])
        assert reply.text == TEXT
        return reply.text

    with tempfile.TemporaryDirectory() as folder:
        async with AsyncSqliteSaver.from_conn_string(f"{folder}/checkpoints.db") as saver:
            await saver.setup()
            graphs = {}

            async def run(shape):
                graph = graphs.get(shape) or graphs.setdefault(shape, APIS[api](shape, work, saver))
                configs = [
                    {"thread_id": uuid.uuid4().hex, "recursion_limit": 100_000} for _ in range(shape.runs)
                ]
                await asyncio.gather(
                    *(graph.ainvoke({"done": 0}, config, durability=durability) for config in configs)
                )

            yield run


def _functional(shape, work, saver):
    step = task(work)

    @entrypoint(checkpointer=saver)
    async def workflow(_):
        results = []

        async def node(goal, needs):
            return await step(goal, [await results[each] for each in needs])

        results.extend(asyncio.ensure_future(node(goal, needs)) for goal, needs in shape.nodes)
        return (await asyncio.gather(*results))[-1]

    return workflow


class _State(TypedDict, total=False):
    done: Annotated[int, operator.add]
    # Only the latest result, which keeps its checkpoints small.
    latest: Annotated[str, lambda _, new: new]


def _state_graph(shape, work, saver):
    graph = StateGraph(_State)

    def node(goal, needs):
        async def run(state):
            return {
                "done": 1,
                "latest": await work(goal or state["goal"], [state["latest"]] if needs else []),
            }

        return run

    if not any(needs for _, needs in shape.nodes):
        graph.add_node("part", node(None, ()))
        graph.add_conditional_edges(
            START, lambda _: [Send("part", {"goal": goal}) for goal, _ in shape.nodes]
        )
        return graph.compile(checkpointer=saver)
    for number, (goal, needs) in enumerate(shape.nodes):
        graph.add_node(f"n{number}", node(goal, needs))
        sources = [f"n{each}" for each in needs] or [START]
        graph.add_edge(sources if len(sources) > 1 else sources[0], f"n{number}")
    return graph.compile(checkpointer=saver)


APIS = {"functional": _functional, "StateGraph": _state_graph}
