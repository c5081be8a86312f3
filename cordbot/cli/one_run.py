"""What `cordbot run` and `cordbot mcp` share: this process begins or resumes one run, and works it alone."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from cordbot.app import Core

Goal = Annotated[str | None, typer.Argument(help="What you want done.", show_default=False)]
Files = Annotated[
    list[Path] | None,
    typer.Option(help="A plan or other material. Repeat for more.", exists=True, dir_okay=False),
]
Resume = Annotated[str | None, typer.Option(help="Go on with an unfinished run.", metavar="RUN")]
Budget = Annotated[float | None, typer.Option(help="Dollars this run may spend.", min=0.01, max=10_000)]


@dataclass(frozen=True)
class Wanted:
    goal: str | None
    files: list[Path] | None
    resume: str | None
    budget: float | None

    def __post_init__(self) -> None:
        if self.resume and (self.goal or self.files or self.budget):
            raise typer.BadParameter("--resume takes no goal, file or budget.")


@asynccontextmanager
async def held(wanted: Wanted) -> AsyncIterator[tuple["Core", str, str]]:
    """The core, and the run's id and owner."""
    import logging

    from cordbot import logs
    from cordbot.app import open_core
    from cordbot.clock import Clock
    from cordbot.connectors.config import TERMINAL
    from cordbot.settings import load_config, load_settings
    from cordbot.terminal import requests

    logs.configure(logging.ERROR)
    settings = load_settings()
    config = load_config(settings)
    which = wanted.resume or replace(
        await requests.new_run(wanted.goal, wanted.files or [], wanted.budget),
        instructions=config.channel(TERMINAL).instructions,
    )
    async with open_core(settings, config, Clock()) as core:
        run_id, owner = await requests.begin(core.engine, which)
        taken = f"Run {run_id} is being worked by another `cordbot run` or `cordbot mcp`."
        async with core.engine.database.exclusively(owner, taken):
            yield core, run_id, owner
