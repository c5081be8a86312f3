"""Requests that arrive while one person's long calls hold every slot."""

from cordbot.sandbox.model import Reply
from cordbot.sandbox.script import goal_of, spawn, wait_for
from tests.protocol.team import LEGAL
from tests.store.counter import eventually

LIMIT = 16


async def test_a_colleague_is_answered_while_one_person_fills_every_slot_and_wants_more(team, model, clock):
    def calls(start):
        return sum(goal_of(request).startswith(start) for request in model.requests)

    long_call = Reply("Done at last.", delay=480)
    await team.boot(max_agents=LIMIT, run_budget_usd=100, person_daily_budget_usd=500, daily_budget_usd=500)
    plan = (*(spawn(f"Part {n}") for n in range(LIMIT + 3)), wait_for())
    script = {"Root": plan, "Part": long_call, "More": long_call, "Quick": (spawn("Step"), wait_for())}
    wide = await team.run(script)
    await eventually(lambda: calls("Part") == LIMIT)
    more = [await team.run(goal=f"More {n}") for n in range(3)]
    await eventually(lambda: calls("More") == 1)

    quick = await team.run(goal="Quick", requester=LEGAL)
    assert (await quick.finished()).root.status == "complete"
    assert (calls("Part"), calls("More")) == (LIMIT, 1)

    for run in (wide, *more):
        assert (await run.finished(hurry=480)).root.status == "complete"
