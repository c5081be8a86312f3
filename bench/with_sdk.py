"""The bare SDK as a contender: the same calls, with no engine and nothing stored."""

import asyncio
from contextlib import asynccontextmanager

import anthropic

from bench.model_process import TEXT
from bench.shapes import CONCURRENCY
from cordbot.agent import prompts
from cordbot.agent.tools.tree_definitions import tree_tools
from cordbot.sandbox.model import FakeModel

MODEL, MAX_TOKENS, SYSTEM, TOOLS = "claude-sonnet-5-6", 8192, prompts.SYSTEM, list(tree_tools())


@asynccontextmanager
async def sdk(model_url):
    """Yields a function that runs a shape to its end."""
    http = anthropic.DefaultAioHttpClient()
    async with anthropic.AsyncAnthropic(
        base_url=model_url, api_key=FakeModel.api_key, http_client=http
    ) as client:
        slots = asyncio.Semaphore(CONCURRENCY)

        async def work(goal, inputs):
            messages = [{"role": "user", "content": "\n".join([goal, *[await each for each in inputs]])}]
            async with slots:
                stream = await client.messages.create(
                    model=MODEL,
                    max_tokens=MAX_TOKENS,
                    system=SYSTEM,
                    tools=TOOLS,
                    messages=messages,
                    stream=True,
                )
                text = "".join(
                    [event.delta.text async for event in stream if event.type == "content_block_delta"]
                )
            assert text == TEXT
            return text

        async def once(shape):
            results = []
            for goal, needs in shape.nodes:
                results.append(asyncio.ensure_future(work(goal, [results[each] for each in needs])))
            await asyncio.gather(*results)

        yield lambda shape: asyncio.gather(*(once(shape) for _ in range(shape.runs)))
