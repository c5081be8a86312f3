"""`cordbot backup`, `restore`, `migrate`, `delete` and `forget`."""

from pathlib import Path
from typing import Annotated

import typer

from cordbot.interfaces.cli.records import RunId
from cordbot.tree.text import printable_line

_ROWS = {
    "schedules": "schedules and triggers",
    "memories": "notes in memory",
    "inbox": "kept requests",
    "api_tokens": "API tokens",
    "sign_ins": "sign-in records",
    "playbooks": "playbooks",
    "availability": "away and working hours",
}
_OUT_OF_REACH = """This cannot reach:
  - Slack's own copies: their messages and files, and what Cord has posted.
  - Paraphrases in agents' work, and what is inside other people's files. `cordbot delete RUN` removes those.
  - Backups, logs, and what the model's provider and your tools keep."""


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


async def forget(
    user: Annotated[str, typer.Argument(metavar="USER", help="Their member ID, from their Slack profile.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be erased.")] = False,
    names: Annotated[
        list[str] | None, typer.Option("--name", help="Another name that they go by. Repeat it for more.")
    ] = None,
) -> None:
    """Erase one person's name and words for good. Their verdicts stand, under "a former member"."""
    import logging

    from cordbot.ops import database_admin, logs

    logs.configure(logging.ERROR)
    data = await database_admin.find_person(user, names or ())
    known_as = printable_line(", ".join(sorted(data.subject.names)))
    own = [each.run for each in data.runs if each.goal is not None]
    found = {
        "runs that they started": " ".join(own),
        "other runs that name or quote them": " ".join(each.run for each in data.runs if each.goal is None),
        "files": len({digest for each in data.runs for digest in each.files.values()}),
        **{label: len(data.rows.get(table, ())) for table, label in _ROWS.items()},
    }
    if not dry_run:
        erased = await database_admin.forget_person(data)
        found |= {
            "stopped, as their goal is gone": " ".join(erased.stopped),
            "conversations that start again": " ".join(erased.restarted),
            "still waiting on them, so press Reassign": " ".join(erased.to_reassign),
        }
    typer.echo(f"{'Would erase' if dry_run else 'Erased'} {data.subject.id} ({known_as or 'no known name'}).")
    typer.echo("".join(f"  {label}: {value}\n" for label, value in found.items() if value), nl=False)
    typer.echo(_OUT_OF_REACH)
