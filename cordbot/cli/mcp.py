"""`cordbot mcp`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from cordbot.cli.running import execute

commands = typer.Typer()


@commands.command()
def mcp(
    goal: Annotated[str | None, typer.Argument(help="What the client is to do.", show_default=False)] = None,
    file: Annotated[
        list[Path] | None,
        typer.Option(help="Material for the run. Repeat for more.", exists=True, dir_okay=False),
    ] = None,
    resume: Annotated[str | None, typer.Option(help="Take the root of this run.", metavar="RUN")] = None,
    budget: Annotated[
        float | None, typer.Option(help="Dollars the other nodes may spend.", min=0.01, max=10_000)
    ] = None,
    wait: Annotated[
        float, typer.Option(help="Seconds before a waiting call returns to be made again.", min=0, max=3600)
    ] = 45,
) -> None:
    """Serve the tree tools over stdio to an MCP client, which works the root of a run.

    Inside a command that Cord started, give no arguments: it serves that command's node.
    """
    from cordbot.outside.config import TOKEN_VARIABLE, URL_VARIABLE

    if resume and (goal or file or budget):
        raise typer.BadParameter("--resume takes no goal, file or budget.")
    if url := os.environ.get(URL_VARIABLE):
        if goal or file or resume:
            raise typer.BadParameter("This command works one node, so it can take no other goal or run.")
        from cordbot.outside.stdio import relay

        execute(relay(url, os.environ.get(TOKEN_VARIABLE, "")))
    elif goal or file or resume:
        execute(_serve_root(goal, file or [], resume, budget, wait))
    else:
        raise typer.BadParameter("Give a goal, or --resume RUN.")


async def _serve_root(
    goal: str | None, files: list[Path], resume: str | None, budget: float | None, wait: float
) -> None:
    import logging
    from dataclasses import replace

    from cordbot import logs
    from cordbot.app import open_core
    from cordbot.clock import Clock
    from cordbot.outside import stdio
    from cordbot.outside.root import root_server
    from cordbot.outside.seat import Seat
    from cordbot.outside.step import definitions
    from cordbot.settings import load_config, load_settings
    from cordbot.terminal import requests

    logs.configure(logging.ERROR)
    settings = load_settings()
    new = None if resume else await requests.new_run(goal, files, budget)
    async with open_core(settings, load_config(settings), Clock()) as core:
        engine, people = core.engine, requests.AnyoneNamed()
        run_id, owner = await requests.begin(engine, new or resume or "")
        async with engine.database.exclusively(owner, f"Run {run_id} is being worked by another process."):
            seat = Seat(engine, run_id, core.delegate, wait)
            await seat.take()
            run = (await engine.view(run_id)).run
            typer.echo(f"Run {run_id}", err=True)
            async with replace(core, delegate=seat.delegate).working(owner, people) as agent:
                await stdio.serve(root_server(engine, seat, lambda: definitions(agent, run)))
