import asyncio
import json

import pytest

from cordbot.sandbox.model import Fault
from cordbot.sandbox.script import Latch, ask, in_turn, spawn, wait_for
from tests.databases import SERVER, sql
from tests.operating.probing import answers, get, metrics

MODEL = "claude-sonnet-5-6"


@pytest.mark.stores
async def test_the_metrics_follow_a_run_and_name_nobody(office, slack, model):
    slow, limited = Latch(), slack.faults.fail("chat.postMessage", 429, retry_after=0)
    plan = spawn("Slow"), ask("Sure?", "Yes", "No"), wait_for()
    card = await office.run(*plan, then={"Slow": in_turn(Fault(529, retry_after=0.01), slow)})
    question = await office.reply(card, "Sure?", "Yes")
    await slow.entered.wait()
    port = office.port

    during = await metrics(port)
    assert during["cord_runs waiting"] == during["cord_open_questions"] == during["cord_jobs"] == 1
    assert during["cord_runs complete"] == 0
    assert during["cord_model_calls_in_flight"] == during[f"cord_model_failures_total passing {MODEL}"] == 1
    assert limited.times == 0
    assert (
        during["cord_slack_rate_limited_total"] == during["cord_slack_calls_total chat.postMessage 429"] == 1
    )

    slack.faults.fail("chat.postMessage", 503, times=1_000)
    await slack.click(office.requester, question, "Yes")
    slow.release()
    await metrics(port, until=lambda found: found["cord_runs complete"] and found["cord_outbox_backlog"])
    office.clock.advance(100)
    await metrics(port, until=lambda found: found["cord_outbox_oldest_seconds"] >= 100)
    slack.faults.pending.clear()
    await office.final(card, hurry=1)

    after = await metrics(
        port, until=lambda found: office.clock.advance(1) or not found["cord_outbox_backlog"]
    )
    assert (after["cord_runs complete"], after["cord_runs waiting"]) == (1, 0)
    assert after["cord_outbox_oldest_seconds"] == after["cord_open_questions"] == after["cord_jobs"] == 0
    assert after[f"cord_model_calls_total {MODEL}"] == len(model.requests) == 4
    assert after[f"cord_model_call_seconds_count {MODEL}"] == 3
    assert after["cord_spent_today_dollars"] == pytest.approx(model.dollars)
    _, text = await get(port, "/metrics")
    assert not [each for each in (office.requester.id, office.eng.id, "launch", "xoxb") if each in text]


async def test_it_is_not_ready_while_the_socket_is_down(office, slack):
    await office.open()
    port = office.port
    assert json.loads(await answers(port, "/readyz", 200)) == {"ready": True, "reasons": []}

    slack.faults.outage = True
    slack.drop_socket()
    await office.until(lambda: not office.platform.connected, hurry=1)
    assert json.loads(await answers(port, "/readyz", 503))["reasons"] == ["The socket to Slack is down."]
    assert (await get(port, "/healthz"))[0] == 200

    slack.faults.outage = False
    await office.until(lambda: office.platform.connected, hurry=1)
    await answers(port, "/readyz", 200)


@pytest.mark.stores("postgres")
async def test_it_is_not_ready_while_the_database_is_away(office, database_url):
    await office.open()
    port, name = office.port, database_url.rpartition("/")[2]
    await sql(SERVER, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    await sql(SERVER, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")

    unready, figures = await asyncio.gather(answers(port, "/readyz", 503), metrics(port))
    assert json.loads(unready)["reasons"] == ["The database does not answer."]
    assert figures["cord_database_up"] == 0 and "cord_jobs" not in figures
    # Nobody can tell now whether the API has a token.
    assert (await get(port, "/metrics", **{"X-Forwarded-For": "203.0.113.7"}))[0] == 403

    await sql(SERVER, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    await answers(port, "/readyz", 200)
    assert "Result of Plan the launch" in (await office.final(await office.run())).plain


async def test_in_http_mode_the_metrics_are_not_served_through_the_public_proxy(office):
    office.mode = "http"
    await office.open()
    port, proxied = office.port, {"X-Forwarded-For": "203.0.113.7"}
    assert (await get(port, "/metrics", **proxied))[0] == 403
    assert (await get(port, "/metrics"))[0] == (await get(port, "/readyz", **proxied))[0] == 200
