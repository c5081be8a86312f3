"""`cordbot run`."""

from pathlib import Path
from typing import Annotated

import typer

from cordbot.cli.running import execute

commands = typer.Typer()


@commands.command()
def run(
    goal: Annotated[str | None, typer.Argument(help="What you want done.", show_default=False)] = None,
    file: Annotated[
        list[Path] | None,
        typer.Option(help="A plan or other material. Repeat for more.", exists=True, dir_okay=False),
    ] = None,
    resume: Annotated[str | None, typer.Option(help="Go on with an unfinished run.", metavar="RUN")] = None,
    budget: Annotated[
        float | None, typer.Option(help="Dollars this run may spend.", min=0.01, max=10_000)
    ] = None,
) -> None:
    """Run a goal here, without Slack. Questions are answered on stdin; only the result goes to stdout."""
    if resume and (goal or file or budget):
        raise typer.BadParameter("--resume takes no goal, file or budget.")
    raise typer.Exit(execute(_run(goal, file or [], resume, budget)))


async def _run(goal: str | None, files: list[Path], resume: str | None, budget: float | None) -> int:
    import logging

    from cordbot import logs
    from cordbot.app import open_core
    from cordbot.clock import Clock
    from cordbot.settings import load_config, load_settings
    from cordbot.terminal import requests, session
    from cordbot.tree import budget as budget_rules

    logs.configure(logging.ERROR)
    settings = load_settings()
    new = None if resume else await requests.new_run(goal, files, budget)
    async with open_core(settings, load_config(settings), Clock()) as core:
        run_id, owner = await requests.begin(core.engine, new or resume or "")
        taken = f"Run {run_id} is being worked by another `cordbot run`."
        async with (
            core.engine.database.exclusively(owner, taken),
            core.working(owner, requests.AnyoneNamed()),
        ):
            await core.engine.change(run_id, budget_rules.supply, "outage")  # Its cause may have been fixed.
            return await session.follow(core.engine, run_id)
