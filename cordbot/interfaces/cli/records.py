"""`cordbot runs`, `show`, `export` and `spend`. They only read, so they work while the bot runs."""

import json
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cordbot.interfaces.keyboard import goes_to_a_terminal
from cordbot.tree.text import printable, printable_line

if TYPE_CHECKING:
    from cordbot.records import RunSummary
    from cordbot.services.operator_reads import Archive

RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, from `cordbot runs`.")]
SCREENFUL = 50


async def runs(
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON array.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=10**9, help=f"At most this many. Without it, {SCREENFUL}, or all in JSON."),
    ] = None,
) -> None:
    """List runs, newest first."""
    shown = limit or SCREENFUL
    async with _archive() as archive:
        found = await archive.newest(limit if as_json else shown + 1)
    typer.echo(runs_json(found) if as_json else runs_table(found[:shown]))
    if len(found) > shown and not as_json:
        typer.echo("For older runs, raise --limit.")


async def show(
    run: RunId, node: Annotated[str | None, typer.Argument(help="One node in full, such as 3.")] = None
) -> None:
    """Show a run's tree and its result, or one node."""
    from cordbot.interfaces.cli import views

    async with _archive() as archive:
        tree, events = await archive.run(run)
    views.console().print(views.run_view(tree, events) if node is None else views.node_view(tree, node))


async def export(
    run: RunId,
    as_format: Annotated[
        Literal["json", "md", "mermaid"],
        typer.Option("--format", case_sensitive=False, help="The state, a decision log, or a diagram."),
    ] = "json",
    file: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print this file of the run instead.")
    ] = None,
) -> None:
    """Print a run as JSON, Markdown or Mermaid."""
    from cordbot.interfaces.cli.exports import FORMATS

    async with _archive() as archive:
        if file is None:
            typer.echo(FORMATS[as_format](*await archive.run(run)))
            return
        data = (await archive.file(run, file)).data
    typer.echo(printable(data.decode(errors="replace")) if goes_to_a_terminal() else data, nl=False)


async def spend(
    days: Annotated[int, typer.Option(min=1, max=36_500, help="UTC days, counting today.")] = 30,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object.")] = False,
) -> None:
    """Show what was spent, by person and by channel."""
    async with _archive() as archive:
        report = await archive.spend(days)
    typer.echo(json.dumps(report) if as_json else spend_table(report))


def _archive() -> "AbstractAsyncContextManager[Archive]":
    from cordbot.ops.database_admin import open_archive

    return open_archive()


def runs_json(runs: "Sequence[RunSummary]") -> str:
    return json.dumps(
        [
            {
                "id": run.id,
                "goal": run.title,
                "status": run.status,
                "requester": run.requester,
                "channel": run.channel,
                "cost": round(run.spent, 6),
                "costIsEstimate": run.cost_is_estimate,
                "createdAt": datetime.fromtimestamp(run.created_at, UTC).isoformat(timespec="seconds"),
            }
            for run in runs
        ]
    )


def _cost(amount: float, is_estimate: bool) -> str:
    return f"{'~' if is_estimate else ''}${amount:,.2f}"


def runs_table(runs: "Sequence[RunSummary]") -> str:
    if not runs:
        return "No runs yet."
    lines = [f"{'RUN':<13} {'STARTED':<17} {'STATUS':<9} {'COST':>7}  GOAL"]
    for run in runs:
        started = datetime.fromtimestamp(run.created_at, UTC).astimezone()
        title, cost = printable_line(run.title[:70]), _cost(run.spent, run.cost_is_estimate)
        lines.append(f"{run.id:<13} {started:%Y-%m-%d %H:%M}  {run.status:<9} {cost:>7}  {title}")
    return "\n".join(lines)


def spend_table(report: dict[str, Any]) -> str:
    lines = [f"{_cost(report['total'], 'costIsEstimate' in report)} since {report['since']} (UTC)"]
    for heading, key in (("person", "people"), ("channel", "channels")):
        if report[key]:
            lines.append(f"\n{'COST':>10}  {heading.upper()}")
        for row in report[key]:
            cost = _cost(row["cost"], "costIsEstimate" in row)
            lines.append(f"{cost:>10}  {printable_line(row[heading] or '(terminal)')}")
    return "\n".join(lines)
