"""`cordbot runs`, `show`, `export` and `spend`. They only read, so they work while the bot runs."""

import json
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from cordbot.interfaces.keyboard import goes_to_a_terminal
from cordbot.tree.text import printable

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from cordbot.tree.model import Event
    from cordbot.tree.tree import Tree

T = TypeVar("T")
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
    from cordbot.interfaces.cli import listing
    from cordbot.store.runs import newest

    if as_json:
        typer.echo(listing.as_json(await _read(lambda connection: newest(connection, limit=limit))))
        return
    most = limit or SCREENFUL
    found = await _read(lambda connection: newest(connection, limit=most + 1))
    typer.echo(listing.as_table(found[:most]))
    if len(found) > most:
        typer.echo("For older runs, raise --limit.")


async def show(
    run: RunId, node: Annotated[str | None, typer.Argument(help="One node in full, such as 3.")] = None
) -> None:
    """Show a run's tree and its result, or one node."""
    from cordbot.interfaces.cli import views

    tree, events = await _read(lambda connection: _record(connection, run))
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
    if file is None:
        from cordbot.interfaces.cli.exports import FORMATS

        typer.echo(FORMATS[as_format](*await _read(lambda connection: _record(connection, run))))
        return
    data = await _read(lambda connection: _file(connection, run, file))
    typer.echo(printable(data.decode(errors="replace")) if goes_to_a_terminal() else data, nl=False)


async def spend(
    days: Annotated[int, typer.Option(min=1, max=36_500, help="UTC days, counting today.")] = 30,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object.")] = False,
) -> None:
    """Show what was spent, by person and by channel."""
    from cordbot.interfaces.cli import listing
    from cordbot.store.spending import spend_report

    report = await _read(lambda connection: spend_report(connection, days, time.time()))
    typer.echo(json.dumps(report) if as_json else listing.spend_table(report))


def database_url() -> str:
    from cordbot.settings import load_settings

    return load_settings().cord_database_url.get_secret_value()


async def _read(work: "Callable[[Connection], T]") -> T:
    from cordbot.store.opening import opened

    async with opened(database_url()) as database:
        return await database.read(work)


def _record(connection: "Connection", run_id: str) -> "tuple[Tree, list[Event]]":
    from cordbot.store import trees

    tree = trees.newer(connection, run_id, 0).onto(None).tree
    tree.now = time.time()
    return tree, trees.history(connection, run_id)


def _file(connection: "Connection", run_id: str, name: str) -> bytes:
    from cordbot.records import check_listed
    from cordbot.store import files, trees

    check_listed(name, trees.newer(connection, run_id, 0).run.files)
    stored = files.load(connection, run_id, name)
    assert stored
    return stored.data
