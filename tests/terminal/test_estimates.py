"""A cost that includes a cut call is marked wherever the commands show it."""

import asyncio
import json

from cordbot.sandbox.model import Fault
from cordbot.sandbox.script import in_turn
from tests.processes import cordbot
from tests.protocol.team import LEGAL


async def test_only_estimated_costs_are_marked(team, env):
    exact = await team.run({"Cut": in_turn(Fault.cut(), "Done.")}, goal="Whole", requester=LEGAL)
    cut = await team.run(goal="Cut")
    await exact.finished()
    await cut.finished(hurry=1)
    commands = (
        ("runs",),
        ("spend",),
        ("show", cut.id),
        ("export", cut.id, "--format", "md"),
        ("export", cut.id, "--format", "json"),
    )
    runs, spend, shown, log, state = await asyncio.gather(*(cordbot(*each, env=env) for each in commands))
    assert [line.split()[-1] for line in runs.out.splitlines() if "~$" in line] == ["Cut"]
    assert spend.out.startswith("~$")
    assert {line.split()[-1] for line in spend.out.splitlines()[1:] if "~$" in line} == {
        "requester",
        "(terminal)",
    }
    assert "about $" in shown.out and "Cost: about $" in log.out
    assert json.loads(state.out)["costIsEstimate"] is True
