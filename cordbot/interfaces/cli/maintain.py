"""`cordbot backup`, `restore`, `migrate` and `delete`."""

from pathlib import Path
from typing import Annotated

import typer

from cordbot.interfaces.cli.records import RunId


async def backup(
    file: Annotated[Path, typer.Argument(help="A new file.", readable=False, dir_okay=False)],
) -> None:
    """Save the whole database in one file. Cord may be running."""
    from cordbot.ops.database_admin import back_up

    await back_up(file)
    typer.echo(f"Saved a backup in {file}.")


async def restore(
    file: Annotated[Path, typer.Argument(help="From `cordbot backup`.", exists=True, dir_okay=False)],
) -> None:
    """Replace the database with a backup, keeping the old data in a file. Stop Cord first."""
    from cordbot.ops import database_admin

    kept = await database_admin.restore(file)
    typer.echo(f"Restored {file}." + (f" The data it replaced is in {kept}." if kept else ""))


async def migrate(
    to: Annotated[str, typer.Option(metavar="URL", help="An empty Postgres database.")],
) -> None:
    """Copy this SQLite installation to Postgres, unfinished runs included. Stop Cord first."""
    from cordbot.ops.database_admin import move_to_postgres

    await move_to_postgres(to)
    typer.echo(
        "Copied everything. Set CORD_DATABASE_URL to that URL and start Cord. The SQLite file is kept."
    )


async def delete(run: RunId) -> None:
    """Delete a run with its conversations and files, stopping it first. Messages in Slack stay."""
    import logging

    from cordbot.ops import logs
    from cordbot.ops.database_admin import delete_run

    logs.configure(logging.ERROR)
    heirs = await delete_run(run)
    typer.echo(f"Deleted run {run}.")
    if heirs:
        typer.echo(
            f"Also erased what these later runs were given of it: {', '.join(heirs)}. "
            "Their own results stay, and may repeat some of it in other words. Delete them if that matters."
        )
