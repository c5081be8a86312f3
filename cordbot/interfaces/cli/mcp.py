"""`cordbot mcp`."""

import os
from dataclasses import replace
from typing import Annotated

import typer

from cordbot.interfaces.cli.one_run import Budget, Files, Goal, Resume, held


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

    from cordbot.agent.external_agents.step import definitions
    from cordbot.interfaces.cli.requests import AnyoneNamed
    from cordbot.interfaces.mcp.server import root_server
    from cordbot.interfaces.mcp.session import McpSession

    async with held("mcp", goal, file, resume, budget) as (core, run):
        seat = McpSession(core.engine, run.id, core.delegate, wait)
        await seat.take()
        typer.echo(f"Run {run.id}", err=True)
        async with replace(core, delegate=seat.delegate).working(run.owner, AnyoneNamed()) as agent:
            await stdio.serve(root_server(core.engine, seat, lambda: definitions(agent.context, run)))
