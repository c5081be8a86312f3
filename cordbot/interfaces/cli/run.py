"""`cordbot run` and `cordbot mcp`. Each starts or resumes one run, and works it in this process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cordbot.errors import Refused

Goal = Annotated[str | None, typer.Argument(help="What you want done, in quotes.", show_default=False)]
Files = Annotated[
    list[Path] | None,
    typer.Option(help="A plan or other material. Repeat for more.", exists=True, dir_okay=False),
]
Resume = Annotated[str | None, typer.Option(help="Go on with an unfinished run.", metavar="RUN")]
Budget = Annotated[float | None, typer.Option(help="Dollars this run may spend.", min=0.01, max=10_000)]


async def run(goal: Goal = None, file: Files = None, resume: Resume = None, budget: Budget = None) -> int:
    """Run a goal here, without Slack. Questions are answered on stdin; only the result goes to stdout."""
    _prepare(goal, file, resume, budget)
    from cordbot.api import Cord
    from cordbot.interfaces.cli.follow import follow

    async with Cord() as cord:
        handle = await (
            cord.start(goal, files=file or (), budget=budget) if resume is None else cord.resume(resume)
        )
        with _saying_how_to_resume("run", handle.id):
            return await follow(handle)


async def mcp(
    goal: Goal = None,
    file: Files = None,
    resume: Resume = None,
    budget: Budget = None,
    wait: Annotated[
        float,
        typer.Option(help="Seconds before a waiting call returns to be made again.", min=0, max=3600),
    ] = 45,
) -> None:
    """Serve the tree tools over stdio to an MCP client, which works the root of a run.

    Inside a command that Cord started, give no arguments: it serves that command's node.
    """
    from cordbot.interfaces.mcp import stdio
    from cordbot.settings import TOKEN_VARIABLE, URL_VARIABLE

    if url := os.environ.get(URL_VARIABLE):
        if goal or file or resume:
            raise typer.BadParameter("This command works one node, so it can take no other goal or run.")
        await stdio.relay(url, os.environ.get(TOKEN_VARIABLE, ""))
        return

    _prepare(goal, file, resume, budget)
    from cordbot.clock import Clock
    from cordbot.interfaces.mcp.server import root_server
    from cordbot.ops.wiring import open_core
    from cordbot.services.local import LocalWorkspace, open_local_runs
    from cordbot.services.mcp_session import McpSession
    from cordbot.settings import load_config, load_settings

    settings = load_settings()
    config = load_config(settings)
    async with open_core(settings, config, Clock()) as core, open_local_runs(core.engine, config) as local:
        if resume is not None:
            await local.take_over(resume)
        run_id = resume or await local.start(goal, file or (), budget)
        # The client has the root before any agent is at work, so that no model is given it.
        session = McpSession(local, run_id, core.delegate, wait)
        await session.take()
        typer.echo(f"Run {run_id}", err=True)
        with _saying_how_to_resume("mcp", run_id):
            async with replace(core, delegate=session.delegate).working(
                local.owner, LocalWorkspace(), memory=local.services.recall
            ) as agent:
                await stdio.serve(root_server(session, agent))


def _prepare(goal: Goal, files: Files, resume: Resume, budget: Budget) -> None:
    """Checks the arguments before anything slow is imported, and then sets up the log."""
    if resume is not None and (goal or files or budget):
        raise typer.BadParameter("--resume takes no goal, file or budget.")
    if resume is None and goal is None and not files:
        raise typer.BadParameter("Give a goal, --file PLAN or --resume RUN.")
    if goal and Path(goal).suffix and os.path.isfile(goal):  # noqa: PTH113 - a Path refuses a long goal.
        raise Refused(f"{goal} is a file, not a goal. Put --file before each file.")
    import logging

    from cordbot.ops import logs

    logs.configure(logging.ERROR)


@contextmanager
def _saying_how_to_resume(command: str, run_id: str) -> Iterator[None]:
    from asyncio import CancelledError

    try:
        yield
    except CancelledError:
        typer.echo(
            f"Interrupted. Nothing is lost: go on with `cordbot {command} --resume {run_id}`.", err=True
        )
        raise
