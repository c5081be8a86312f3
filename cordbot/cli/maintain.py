"""`cordbot backup`, `restore`, `migrate`, `delete` and `spend`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cordbot.cli.records import RunId
from cordbot.cli.running import execute

commands = typer.Typer()


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.", readable=False)]) -> None:
    """Save the whole database in one file. Cord may be running."""
    from cordbot.store.backups import back_up

    async def main() -> None:
        await back_up(_database_url(), file)

    execute(main())
    typer.echo(f"Saved a backup in {file}.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(help="From `cordbot backup`.", exists=True, dir_okay=False)],
) -> None:
    """Replace the database with a backup, keeping the old data in a file. Stop Cord first."""
    from cordbot.store import backups

    async def main() -> Path | None:
        return await backups.restore(_database_url(), file)

    kept = execute(main())
    typer.echo(f"Restored {file}." + (f" The data it replaced is in {kept}." if kept else ""))


@commands.command()
def migrate(to: Annotated[str, typer.Option(metavar="URL", help="An empty Postgres database.")]) -> None:
    """Copy this SQLite installation to Postgres, unfinished runs included. Stop Cord first."""
    from cordbot.store.backups import move_to_postgres

    async def main() -> None:
        await move_to_postgres(_database_url(), to)

    execute(main())
    typer.echo(
        "Copied everything. Set CORD_DATABASE_URL to that URL and start Cord. The SQLite file is kept."
    )


@commands.command()
def delete(run: RunId) -> None:
    """Delete a run with its conversations and files, stopping it first. Messages in Slack stay."""
    execute(_delete(run))
    typer.echo(f"Deleted run {run}.")


@commands.command()
def spend(
    days: Annotated[int, typer.Option(min=1, max=36_500, help="UTC days, counting today.")] = 30,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object.")] = False,
) -> None:
    """Show what was spent, by person and by channel."""
    import json

    report = execute(_spend(days))
    if as_json:
        typer.echo(json.dumps(report))
        return
    typer.echo(f"${report['total']:,.2f} since {report['since']} (UTC)")
    for heading, key in (("person", "people"), ("channel", "channels")):
        if report[key]:
            typer.echo(f"\n{'COST':>10}  {heading.upper()}")
        for row in report[key]:
            name = "".join(filter(str.isprintable, row[heading] or "(terminal)"))
            typer.echo(f"{'$' + format(row['cost'], ',.2f'):>10}  {name}")


def _database_url() -> str:
    from cordbot.settings import load_settings

    return load_settings().cord_database_url.get_secret_value()


async def _delete(run_id: str) -> None:
    from cordbot.clock import Clock
    from cordbot.engine.engine import Engine, Policy
    from cordbot.runners import runner_for
    from cordbot.runners.retention import delete_run
    from cordbot.store.database import opened
    from cordbot.tree.model import Limits

    starts_nothing = Policy(Limits(0, 0, 0), 0, 0, 0, 0)
    async with opened(_database_url()) as database:
        runner = runner_for(database, shared=True, max_calls=0)
        await delete_run(Engine(database, runner, Clock(), starts_nothing), run_id)


async def _spend(days: int) -> dict[str, Any]:
    import time

    from cordbot.store.database import opened
    from cordbot.store.spend_report import spend_report

    async with opened(_database_url()) as database:
        return await database.read(lambda connection: spend_report(connection, days, time.time()))
