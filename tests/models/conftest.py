import dataclasses

import pytest

from cordbot.agent.providers import ModelRequest, Price, Text
from cordbot.agent.providers.claude import Claude
from cordbot.agent.providers.openai_compatible import OpenAICompatible
from cordbot.sandbox.model import FakeModel

TOOLS = [
    {"name": "lookup", "description": "Look something up.", "input_schema": {"type": "object"}},
    {"type": "web_search_20260318", "name": "web_search"},
    {"type": "web_fetch_20260318", "name": "web_fetch"},
    {"type": "code_execution_20260521", "name": "code_execution"},
]


class Conversation:
    """The least an agent loop does: append, call, append."""

    def __init__(self, provider, model):
        self.provider = provider
        self.request = ModelRequest(model, "Be brief. " * 300, TOOLS, [], 4000)
        self.starts = 0

    async def say(self, *parts, results=(), **changes):
        parts = [Text(part) if isinstance(part, str) else part for part in parts]
        messages = [*self.request.messages, *self.provider.user_messages(results, parts)]
        request = dataclasses.replace(self.request, messages=messages, **changes)
        response = await self.provider.call(request, self._started)
        self.request.messages[:] = [*messages, response.message]
        return response

    def _started(self):
        self.starts += 1


@pytest.fixture
async def model(clock):
    async with FakeModel(clock=clock) as model:
        yield model


@pytest.fixture(params=["claude", "openai"])
def dialect(request):
    return request.param


@pytest.fixture
async def begin(model, dialect):
    providers = []

    def begin(api_key=model.api_key, **options):
        if dialect == "claude":
            providers.append(Claude(api_key, model.url, **options))
            return Conversation(providers[-1], "claude-sonnet-5-6")
        prices = {"local-model": Price(1, 2, 1_000_000)}
        providers.append(OpenAICompatible(api_key, f"{model.url}/v1", prices, **options))
        return Conversation(providers[-1], "local-model")

    yield begin
    for provider in providers:
        await provider.close()


@pytest.fixture
def chat(begin):
    return begin()
