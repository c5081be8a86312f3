"""`cordbot serve` as its operators run it."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest

from cordbot.errors import UserError
from cordbot.interfaces.slack.manifests import EVENTS_PATH
from cordbot.interfaces.slack.platform import Slack
from cordbot.ops.serve import serving
from cordbot.sandbox import rest_or_graphql_demo
from cordbot.sandbox.script import Latch, ask, goal_of, in_turn, spawn, wait_for
from cordbot.settings import Config
from tests.processes import started
from tests.slack.test_decision import decide


@asynccontextmanager
async def served(office):
    if office.mode == "http":
        with socket.create_server(("127.0.0.1", 0)) as free:
            office.settings["CORD_PORT"] = str(free.getsockname()[1])
        office.slack.deliver_to(f"http://127.0.0.1:{office.settings['CORD_PORT']}{EVENTS_PATH}")
    async with started("serve", env=office.env) as process:
        await office.slack.connected(60)
        yield process


@pytest.mark.parametrize("mode", ["socket", "http"])
async def test_the_decision_passes_in_both_modes_and_sigterm_exits_cleanly(office, mode):
    office.mode, office.model.script = mode, rest_or_graphql_demo.script()
    async with served(office) as process:
        await decide(office)
        process.terminate()
        assert await asyncio.wait_for(process.wait(), 10) == 0
        logged = (await process.stderr.read()).decode()
    assert "serving" in logged and "Traceback" not in logged and office.slack.bot_token not in logged


async def test_after_sigkill_the_old_buttons_work_and_no_finished_call_is_repeated(office, slack, model):
    slow, asking = Latch(), Latch((ask("Sure?", "Yes", "No"), wait_for()))
    plan = spawn("Quick"), spawn("Slow"), wait_for(nodes=["#1"])
    model.script.by_goal = {"Plan": [plan, asking], "Slow": in_turn(slow, "Done at last.")}
    async with served(office) as process:
        # The result lands, and the bot dies before it hears so.
        slack.faults.fail("chat.postMessage", "hang", when=lambda args: "#1 Quick" in args["text"])
        await slack.command(office.requester, office.eng, "Plan")
        card = await office.until(lambda: slack.messages(office.eng), first=True)
        await office.reply(card, "Result of Quick")
        asking.release()
        question = await office.reply(card, "Sure?", "Yes")
        await slow.entered.wait()
        process.kill()
    await slack.until(lambda: not slack.delivery.connections)

    await office.open()
    assert (await slack.click(office.requester, question, "Yes")).ok
    await office.final(card)

    assert sorted(map(goal_of, model.requests)) == ["Plan", "Plan", "Plan", "Quick", "Slow", "Slow"]
    assert len(office.finals(card)) == len(office.replies(card, "Result of Quick")) == 1
    assert slack.messages(office.eng) == [card]


async def test_socket_mode_takes_nothing_over_http(office, slack):
    await office.open()
    slack.deliver_to(f"http://127.0.0.1:{office.port}{EVENTS_PATH}")
    assert (await slack.command(office.requester, office.eng, "Plan")).error == "http_404"


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"SLACK_BOT_TOKEN": None}, "SLACK_BOT_TOKEN is not set"),
        ({"SLACK_APP_TOKEN": None}, "or SLACK_SIGNING_SECRET"),
        ({"SLACK_APP_TOKEN": " "}, "or SLACK_SIGNING_SECRET"),
        ({"SLACK_APP_TOKEN": None, "SLACK_SIGNING_SECRET": " "}, "or SLACK_SIGNING_SECRET"),
        ({"SLACK_BOT_TOKEN": "xoxb-wrong"}, "Slack refuses SLACK_BOT_TOKEN"),
        ({"SLACK_APP_TOKEN": "xapp-wrong"}, "Slack refuses SLACK_APP_TOKEN"),
    ],
)
async def test_a_missing_or_wrong_token_is_named(office, slack, wrong, message):
    office.settings |= wrong
    with pytest.raises(UserError, match=message):
        await office.open()
    slack.calls.clear()


async def test_a_second_serve_on_one_sqlite_file_is_refused(office):
    await office.open()
    if office.database.shared:
        pytest.skip("Postgres takes many.")
    with pytest.raises(UserError, match="Another `cordbot serve`"):
        async with serving(office.bot.settings, Config(), office.clock, Slack):
            pass
