"""What `cordbot run` and `cordbot mcp` share: this process begins or resumes one run, and works it alone."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cordbot.tree.model import Run

if TYPE_CHECKING:
    from cordbot.ops.wiring import Core

Goal = Annotated[str | None, typer.Argument(help="What you want done, in quotes.", show_default=False)]
Files = Annotated[
    list[Path] | None,
    typer.Option(help="A plan or other material. Repeat for more.", exists=True, dir_okay=False),
]
Resume = Annotated[str | None, typer.Option(help="Go on with an unfinished run.", metavar="RUN")]
Budget = Annotated[float | None, typer.Option(help="Dollars this run may spend.", min=0.01, max=10_000)]


@asynccontextmanager
async def held(
    command: str, goal: Goal, files: Files, resume: Resume, budget: Budget
) -> AsyncIterator[tuple["Core", Run]]:
    if resume is not None and (goal or files or budget):
        raise typer.BadParameter("--resume takes no goal, file or budget.")
    if resume is None and goal is None and not files:
        raise typer.BadParameter("Give a goal, --file PLAN or --resume RUN.")
    import asyncio
    import logging

    from cordbot.clock import Clock
    from cordbot.engine.starting import NewRun
    from cordbot.interfaces.cli import requests
    from cordbot.ops import logs
    from cordbot.ops.wiring import open_core
    from cordbot.settings import TERMINAL, load_config, load_settings

    logs.configure(logging.ERROR)
    settings = load_settings()
    config = load_config(settings)
    new_or_id: NewRun | str
    if resume is None:
        new = await requests.new_run(goal, files or [], budget)
        new_or_id = replace(new, instructions=config.channel(TERMINAL).instructions)
    else:
        new_or_id = resume
    async with open_core(settings, config, Clock()) as core:
        run = await requests.begin(core.engine, new_or_id)
        taken = f"Run {run.id} is being worked by another `cordbot run` or `cordbot mcp`."
        try:
            async with core.engine.database.exclusively(run.owner, taken):
                yield core, run
        except asyncio.CancelledError:
            way_on = f"cordbot {command} --resume {run.id}"
            typer.echo(f"Interrupted. Nothing is lost: go on with `{way_on}`.", err=True)
            raise
