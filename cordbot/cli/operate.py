"""`cordbot setup`, `doctor` and `worker`."""

from typing import Annotated

import typer

from cordbot.cli.running import execute

commands = typer.Typer()
_MARKS = {True: ("ok  ", "green"), False: ("FAIL", "red"), None: ("skip", "yellow")}


@commands.command()
def setup(
    http: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Take events at this public https address, not over a socket."),
    ] = None,
) -> None:
    """Create the Slack app, then check its tokens and your Anthropic key and save them in .env."""
    from cordbot.operating.setup import set_up

    _quieten()
    execute(set_up(http))


@commands.command()
def doctor() -> None:
    """Check every setting, scope and connection, and name each fix. Makes one tiny call to each model.

    Exits with 1 if any check fails.
    """
    from cordbot.operating.doctor import examine
    from cordbot.operating.redaction import redactor

    _quieten()
    findings, redact = execute(examine()), redactor()
    width = max(len(finding.subject) for finding in findings)
    for finding in findings:
        text = "".join(filter(str.isprintable, " ".join(redact(finding.text).split())))
        typer.echo(f"{typer.style(*_MARKS[finding.ok])}  {finding.subject:<{width}}  {text}")
    failed = sum(finding.ok is False for finding in findings)
    typer.echo(f"\n{failed} to fix." if failed else "\nAll is well.")
    raise typer.Exit(1 if failed else 0)


@commands.command()
def worker() -> None:
    """Run agents only, beside `cordbot serve` on the same Postgres database."""
    from cordbot.operating.service import until_stopped
    from cordbot.serve import working

    execute(until_stopped(working))


def _quieten() -> None:
    """These commands explain each failure themselves."""
    import logging

    from cordbot import logs

    logs.configure(logging.CRITICAL)
