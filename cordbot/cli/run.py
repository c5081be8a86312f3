"""`cordbot run`."""

import typer

from cordbot.cli.one_run import Budget, Files, Goal, Resume, Wanted, held
from cordbot.cli.running import execute

commands = typer.Typer()


@commands.command()
def run(goal: Goal = None, file: Files = None, resume: Resume = None, budget: Budget = None) -> None:
    """Run a goal here, without Slack. Questions are answered on stdin; only the result goes to stdout."""
    raise typer.Exit(execute(_run(Wanted(goal, file, resume, budget))))


async def _run(wanted: Wanted) -> int:
    from cordbot.terminal import requests, session
    from cordbot.tree import budget

    async with held(wanted) as (core, run_id, owner), core.working(owner, requests.AnyoneNamed()):
        await core.engine.change(run_id, budget.supply, "outage")  # Its cause may have been fixed.
        return await session.follow(core.engine, run_id)
