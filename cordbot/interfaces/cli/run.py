"""`cordbot run`."""

from cordbot.interfaces.cli.one_run import Budget, Files, Goal, Resume, held


async def run(goal: Goal = None, file: Files = None, resume: Resume = None, budget: Budget = None) -> int:
    """Run a goal here, without Slack. Questions are answered on stdin; only the result goes to stdout."""
    from cordbot.interfaces.cli import requests, session
    from cordbot.tree.budget import supply

    async with (
        held("run", goal, file, resume, budget) as (core, run),
        core.working(run.owner, requests.AnyoneNamed()),
    ):
        await core.engine.change(run.id, supply, "outage")  # Its cause may have been fixed.
        return await session.follow(core.engine, run.id)
