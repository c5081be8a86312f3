import asyncio
import json

import pytest

from cordbot.engine.postgres_runner import DEAD_AFTER
from cordbot.errors import UserError
from cordbot.interfaces.slack.platform import Slack
from cordbot.ops.serve import working
from cordbot.sandbox.model import Fault
from cordbot.sandbox.script import Latch, goal_of, in_turn, spawn, wait_for
from cordbot.settings import Config, Settings
from tests.operating.probing import answers, metrics
from tests.processes import started


async def test_a_worker_on_sqlite_says_what_it_needs(office, tmp_path):
    settings = Settings(**{name.lower(): value for name, value in office.env.items()})
    with pytest.raises(UserError, match=r"needs Postgres.*cordbot migrate"):
        async with working(settings, Config(), office.clock, Slack):
            pass
    assert not (tmp_path / "cord.db").exists()


@pytest.mark.stores("postgres")
async def test_workers_share_a_machine_and_hand_their_jobs_back_on_sigterm(office, model):
    env = {name: value for name, value in office.env.items() if name not in ("CORD_PORT", "SLACK_APP_TOKEN")}
    office.settings["CORD_MAX_AGENTS"], held = "1", Latch()
    await office.run(held, goal="Keep serve busy")
    await held.entered.wait()
    model.script.by_goal["Plan"] = in_turn(Fault(529, retry_after=0.01), held)

    async with started("worker", env=env) as one, started("worker", env=env) as other:
        workers = {json.loads(await each.stderr.readline())["port"]: each for each in (one, other)}
        assert len(workers) == 2
        for port in workers:
            await answers(port, "/readyz", 200)
        card = await office.run(goal="Plan")
        await model.until(lambda: model.open_streams == 2 and len(model.requests) == 3)
        [port] = [port for port in workers if (await metrics(port))["cord_model_calls_in_flight"]]
        busy = workers.pop(port)

        model.script.by_goal["Plan"] = [(spawn("Part"), wait_for())]
        busy.terminate()
        # Sooner than a dead worker's jobs could be taken.
        await model.until(lambda: "Part" in map(goal_of, model.requests), DEAD_AFTER.total_seconds() - 3)
        await office.final(card, hurry=0.1)

        [heir] = workers.values()
        heir.terminate()
        assert await asyncio.gather(busy.wait(), heir.wait()) == [0, 0]
        [failure], [*answered, ended] = [
            list(map(json.loads, (await each.stderr.read()).splitlines())) for each in (busy, heir)
        ]
    assert (failure["event"], failure["node"], failure["run"]) == ("model call failed", 0, ended["run"])
    assert {line["event"] for line in answered} == {"model answered"}
    assert (ended["event"], ended["status"]) == ("run ended", "complete")
