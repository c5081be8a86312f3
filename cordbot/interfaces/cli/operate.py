"""`cordbot serve`, `worker`, `setup` and `doctor`."""

from typing import Annotated

import typer

from cordbot.tree.text import printable_line

_MARKS = {True: ("ok  ", "green"), False: ("FAIL", "red"), None: ("skip", "yellow")}


async def serve() -> None:
    """Run the Slack bot: in Socket Mode when SLACK_APP_TOKEN is set, else over HTTP at /slack/events."""
    from cordbot.ops.serve import serving, until_stopped

    await until_stopped(serving)


async def worker() -> None:
    """Run agents only, beside `cordbot serve` on the same Postgres database."""
    from cordbot.ops.serve import until_stopped, working

    await until_stopped(working)


async def setup(
    http: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Take events at this public https address, not over a socket."),
    ] = None,
) -> None:
    """Create the Slack app, then check its tokens and your Anthropic key and save them in .env."""
    from cordbot.interfaces.cli.setup import set_up

    _quieten()
    await set_up(http)


async def doctor() -> int:
    """Check every setting, scope and connection, and name each fix. Makes one tiny call to each model.

    Exits with 1 if any check fails.
    """
    from cordbot.interfaces.cli.doctor import examine
    from cordbot.ops.logs import redactor

    _quieten()
    findings, redact = await examine(), redactor()
    width = max(len(finding.subject) for finding in findings)
    for finding in findings:
        text = printable_line(" ".join(redact(finding.text).split()))
        typer.echo(f"{typer.style(*_MARKS[finding.ok])}  {finding.subject:<{width}}  {text}")
    failed = sum(finding.ok is False for finding in findings)
    typer.echo(f"\n{failed} to fix." if failed else "\nAll is well.")
    return 1 if failed else 0


def _quieten() -> None:
    """These commands explain each failure themselves."""
    import logging

    from cordbot.ops import logs

    logs.configure(logging.CRITICAL)
