"""`cordbot runs`, `show`, `export` and `spend`. They only read, so they work while the bot runs."""

import json
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cordbot.interfaces.keyboard import goes_to_a_terminal
from cordbot.tree.text import printable, printable_line

if TYPE_CHECKING:
    from cordbot.records import Hit, RunSummary
    from cordbot.services.operator_reads import Archive
    from cordbot.spend_report import Grouping, SpendReport, Total

RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, from `cordbot runs`.")]
SCREENFUL = 50
SPEND_DAYS = 30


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


async def search(
    words: Annotated[list[str], typer.Argument(help="What to look for.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON array.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=30, help="At most this many.")] = 10,
) -> None:
    """Search goals, results, answers, approvals and notes, best match first."""
    async with _archive() as archive:
        hits = (await archive.search(" ".join(words)))[:limit]
    if as_json:
        typer.echo(json.dumps([_hit_json(hit) for hit in hits]))
    else:
        typer.echo("\n\n".join(map(_hit_lines, hits)) or "Nothing matches.")


def _hit_json(hit: "Hit") -> dict[str, Any]:
    said, place = hit.memory, hit.run and hit.run.place
    message = f"/p{hit.thread.replace('.', '')}" if hit.thread else ""
    return {
        "run": hit.run and hit.run.id,
        "node": said.node,
        "kind": said.kind,
        "person": {"id": said.by.id, "name": said.by.name} if said.by.id else None,
        "at": datetime.fromtimestamp(said.at, UTC).isoformat(timespec="seconds"),
        "about": said.subject,
        "text": said.text,
        "changed": said.changed,
        "link": f"https://slack.com/archives/{hit.conversation}{message}" if place or not hit.run else None,
    }


def _hit_lines(hit: "Hit") -> str:
    said = hit.memory
    heading = [
        f"{datetime.fromtimestamp(said.at, UTC).astimezone():%Y-%m-%d}",
        f"{said.kind} by {said.by.name}" if said.by.id else said.kind,
        "(later changed)" if said.changed else "",
        f"run {hit.run.id} #{said.node}" if hit.run else "",
        _hit_json(hit)["link"],
    ]
    body = (f"  {each}" for each in (said.subject[:100], hit.excerpt(300)) if each)
    return "\n".join(map(printable_line, ("  ".join(filter(None, heading)), *body)))


async def show(
    run: RunId, node: Annotated[str | None, typer.Argument(help="One node in full, such as 3.")] = None
) -> None:
    """Show a run's tree and its result, or one node."""
    from cordbot.interfaces.cli import views

    async with _archive() as archive:
        tree, events = await archive.run(run)
    views.console().print(views.run_view(tree, events) if node is None else views.node_view(tree, node))


async def export(
    run: Annotated[str | None, typer.Argument(metavar="RUN", help="A run's id, from `cordbot runs`.")] = None,
    as_format: Annotated[
        Literal["json", "md", "mermaid"],
        typer.Option("--format", case_sensitive=False, help="The state, a decision log, or a diagram."),
    ] = "json",
    file: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print this file of the run instead.")
    ] = None,
    person: Annotated[
        str | None, typer.Option(metavar="USER", help="Print all that is held of this member ID, as JSON.")
    ] = None,
) -> None:
    """Print a run as JSON, Markdown or Mermaid, or one person's data."""
    from cordbot.interfaces.exports import FORMATS

    if person and not (run or file) and as_format == "json":
        from cordbot.ops.database_admin import find_person

        typer.echo(json.dumps((await find_person(person)).as_json(), indent=2))
        return
    if run is None or person is not None:
        raise typer.BadParameter("Give a RUN, or else only --person USER.")
    async with _archive() as archive:
        if file is None:
            typer.echo(FORMATS[as_format](*await archive.run(run)))
            return
        data = (await archive.file(run, file)).data
    typer.echo(printable(data.decode(errors="replace")) if goes_to_a_terminal() else data, nl=False)


async def spend(
    days: Annotated[
        int | None,
        typer.Option(min=1, max=36_500, help=f"UTC days, counting today. {SPEND_DAYS} by default."),
    ] = None,
    month: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", help="A calendar month instead, or `this` or `last`.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a row a month, person and channel.")] = False,
) -> None:
    """Show what was spent, by person and by channel."""
    from cordbot.spend_report import Period

    if (days and month is not None) or (as_json and as_csv):
        raise typer.BadParameter("Give at most one of --days and --month, and one of --json and --csv.")
    now = time.time()
    period = Period.days_until(now, days or SPEND_DAYS) if month is None else Period.month(month, now)
    async with _archive() as archive:
        report = await archive.spend(period)
    if as_csv:
        text = report.as_csv()
        typer.echo(printable(text) if goes_to_a_terminal() else text.encode(), nl=False)
    else:
        typer.echo(spend_json(report) if as_json else spend_table(report, is_month=month is not None))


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


def spend_json(report: "SpendReport") -> str:
    def estimate(total: "Total") -> dict[str, bool]:
        return {"costIsEstimate": True} if total.is_estimate else {}

    def listed(grouping: "Grouping") -> list[dict[str, Any]]:
        return [
            {grouping: total.key or None, "cost": total.dollars}
            | ({"name": report.names[total.key]} if total.key in report.names else {})
            | estimate(total)
            for total in report.by(grouping)
        ]

    span = {"since": report.period.first.isoformat(), "until": report.period.last.isoformat()}
    totals = {"people": listed("person"), "channels": listed("channel"), "months": listed("month")}
    return json.dumps({**span, "total": report.total.dollars, **totals, **estimate(report.total)})


def spend_table(report: "SpendReport", is_month: bool) -> str:
    when = f"in {report.period.first:%B %Y}" if is_month else f"since {report.period.first}"
    lines = [f"{_cost(report.total.dollars, report.total.is_estimate)} {when} (UTC)"]
    groupings: list[Grouping] = ["person", "channel"]
    if len(report.by("month")) > 1:
        groupings.append("month")
    for grouping in groupings if report.rows else ():
        lines.append(f"\n{'COST':>10}  {grouping.upper()}")
        for total in report.by(grouping):
            name = report.names.get(total.key, total.key)
            label = name if name == total.key else f"{name}  {total.key}"
            lines.append(
                f"{_cost(total.dollars, total.is_estimate):>10}  {printable_line(label or '(terminal)')}"
            )
    return "\n".join(lines)
