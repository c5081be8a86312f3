"""A second chat platform, served by the same `serving` as Slack."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from cordbot.ops.serve import serving
from cordbot.sandbox.script import ask, wait_for
from cordbot.settings import Config, Settings
from tests.operating.probing import answers, metrics
from tests.platforms.webhook import Webhook

TOKEN = "a-shared-secret"


class Chat:
    """The far end of the webhook."""

    def __init__(self, settings, clock):
        self.settings, self.clock = settings, clock
        self.shown, self.failures, self.port = asyncio.Queue(), 0, None

    @asynccontextmanager
    async def served(self):
        async with serving(self.settings, Config(), self.clock, Webhook) as running:
            self.port = running.port
            yield

    async def say(self, text, message_id, user="requester", token=TOKEN):
        message = {"id": message_id, "room": "launch", "user": user, "text": text}
        url = f"http://127.0.0.1:{self.port}/webhook"
        async with aiohttp.request("POST", url, json=message, headers={"Token": token}) as response:
            return response.status, await response.text()

    async def take(self, request):
        assert request.headers["Token"] == TOKEN
        if self.failures:
            self.failures -= 1
            raise web.HTTPServiceUnavailable()
        self.shown.put_nowait((await request.json())["text"])
        return web.Response()


@pytest.fixture
async def chat(model, database_url, clock, monkeypatch):
    env = model.env() | {"CORD_DATABASE_URL": database_url, "CORD_PORT": "0", "CORD_HOST": "127.0.0.1"}
    chat = Chat(Settings(**{name.lower(): value for name, value in env.items()}), clock)
    app = web.Application()
    app.router.add_post("/", chat.take)
    async with TestServer(app) as server:
        monkeypatch.setenv("WEBHOOK_URL", str(server.make_url("/")))
        monkeypatch.setenv("WEBHOOK_TOKEN", TOKEN)
        yield chat
    assert model.refusals == []


@pytest.mark.stores
async def test_a_question_is_asked_outlasts_a_restart_and_its_answer_leads_to_the_final(chat, model):
    model.script.by_goal = {"Plan": [(ask("Which day?", "Monday", "Friday"), wait_for()), "It is planned."]}
    chat.failures = 1
    async with chat.served():
        for _ in range(2):
            assert await chat.say("Plan the launch", message_id=1) == (200, "")
        question = await chat.shown.get()
    assert question.startswith("Which day?\n1. Monday\n2. Friday\n")
    question_id = question.split()[-1]

    async with chat.served():
        status, why = await chat.say(f"{question_id} 1", message_id=2, user="passer-by")
        assert status == 422 and "Only they can answer it" in why
        assert await chat.say(f"{question_id} 2", message_id=3) == (200, "")
        assert await chat.shown.get() == "It is planned."

    assert chat.shown.empty()
    [_, told] = model.requests
    assert "Friday" in str(told.body["messages"][-1])


@pytest.mark.stores
async def test_an_unanswered_question_gets_three_reminders_and_then_its_requester_is_told(chat, model, clock):
    model.script.by_goal = {"Plan": [(ask("Which day?", "Monday", "Friday"), wait_for()), "It is planned."]}
    today = datetime.fromtimestamp(clock.now(), UTC).replace(hour=10, minute=0)
    monday = today + timedelta(days=14 - today.weekday())
    async with chat.served():
        await chat.say("Plan the launch", message_id=1)
        question, shown = await chat.shown.get(), []
        for day in range(4):
            clock.advance((monday + timedelta(days=day)).timestamp() - clock.now())
            shown.append(await chat.shown.get())
    told = "Your run still waits on requester. 3 reminders went unanswered."
    assert shown == [f"Waiting for you:\n\n{question}"] * 3 + [told]


async def test_it_gets_health_and_metrics_under_its_own_name(chat):
    async with chat.served():
        await answers(chat.port, "/readyz", 200)
        found = await metrics(chat.port)
    assert found["cord_webhook_connected"] == 1
    assert not [name for name in found if "slack" in name]


async def test_a_wrong_token_and_an_unknown_question_start_nothing(chat, model):
    async with chat.served():
        assert (await chat.say("Plan", message_id=1, token="mistyped"))[0] == 401
        assert (await chat.say("abc123/1/0 Yes", message_id=2))[0] == 422
    assert not model.requests


@pytest.mark.parametrize("part", ["lanes", "listen"])
async def test_a_mistake_in_a_platforms_background_work_ends_serve_with_that_error(chat, part):
    async def listen(_):
        raise NameError("a typo")

    def lanes(_):
        raise NameError("a typo")

    mistaken = type("Mistaken", (Webhook,), {part: {"lanes": lanes, "listen": listen}[part]})
    with pytest.raises(NameError, match="a typo"):
        async with serving(chat.settings, Config(), chat.clock, mistaken):
            await asyncio.Event().wait()
