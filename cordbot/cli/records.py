"""`cordbot runs`, `show` and `export`. They only read, so they work while the bot runs."""

from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from cordbot.cli.running import execute

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from cordbot.tree.tree import Tree

T = TypeVar("T")
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, from `cordbot runs`.")]
commands = typer.Typer()


class Format(StrEnum):
    JSON = "json"
    MD = "md"
    MERMAID = "mermaid"


@commands.command()
def runs(
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON array.")] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="At most this many. [default: 50; all in JSON]")
    ] = None,
) -> None:
    """List runs, newest first."""
    from cordbot.store import runs as stored
    from cordbot.terminal import listing

    most = limit or (None if as_json else listing.SCREENFUL)
    found = execute(_read(lambda connection: stored.newest(connection, limit=most)))
    typer.echo(listing.as_json(found) if as_json else listing.as_table(found, cut=len(found) == most))


@commands.command()
def show(
    run: RunId, node: Annotated[str | None, typer.Argument(help="One node in full, such as 3.")] = None
) -> None:
    """Show a run's tree and its result, or one node."""
    from cordbot.terminal import views

    views.console().print(execute(_read(lambda connection: views.shown(_tree(connection, run), node))))


@commands.command()
def export(
    run: RunId,
    as_format: Annotated[
        Format,
        typer.Option("--format", case_sensitive=False, help="The state, a decision log, or a diagram."),
    ] = Format.JSON,
    file: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print this file of the run instead.")
    ] = None,
) -> None:
    """Print a run as JSON, Markdown or Mermaid."""
    if file is not None:
        typer.echo(execute(_read(lambda connection: _file(connection, run, file))), nl=False)
        return
    from cordbot.store.trees import history
    from cordbot.terminal import exports

    tree, events = execute(_read(lambda connection: (_tree(connection, run), history(connection, run))))
    typer.echo(exports.FORMATS[as_format](tree, events))


def _tree(connection: "Connection", run_id: str) -> "Tree":
    import time

    from cordbot.store import trees

    tree = trees.newer(connection, run_id, 0).onto(None).tree
    tree.now = time.time()
    return tree


def _file(connection: "Connection", run_id: str, name: str) -> bytes:
    from cordbot.store import files
    from cordbot.tree.model import Refused

    names = _tree(connection, run_id).run.files
    if stored := files.load(connection, run_id, name):
        return stored.data
    raise Refused(f"Run {run_id} has no file {name!r}. Its files: {', '.join(map(repr, names)) or 'none'}.")


async def _read(work: "Callable[[Connection], T]") -> T:
    from cordbot.settings import load_settings
    from cordbot.store.database import opened

    async with opened(load_settings().cord_database_url.get_secret_value()) as database:
        return await database.read(work)
