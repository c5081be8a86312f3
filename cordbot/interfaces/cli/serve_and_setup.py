"""`cordbot serve`, `worker`, `demo`, `setup` and `doctor`."""

from typing import TYPE_CHECKING, Annotated

import typer

from cordbot.tree.text import printable_line

if TYPE_CHECKING:
    from cordbot.ops.platform import Platform

_MARKS = {True: ("ok  ", "green"), False: ("FAIL", "red"), None: ("skip", "yellow")}


async def serve() -> None:
    """Run the Slack bot: in Socket Mode when SLACK_APP_TOKEN is set, else over HTTP at /slack/events."""
    from cordbot.ops.serve import serving, until_stopped

    await until_stopped(serving, _chat_platform())


async def worker() -> None:
    """Run agents only, beside `cordbot serve` on the same Postgres database."""
    from cordbot.ops.serve import until_stopped, working

    await until_stopped(working, _chat_platform())


async def demo(
    port: Annotated[int, typer.Option(help="The page's port; 0 takes any free one.", min=0, max=65535)] = 0,
    no_open: Annotated[bool, typer.Option("--no-open", help="Print the URL, and open no browser.")] = False,
) -> None:
    """Try the bot in a local stand-in for Slack. Uses Claude if ANTHROPIC_API_KEY is set, else a script."""
    import asyncio
    import contextlib
    import logging
    import signal
    import threading
    import webbrowser

    from cordbot.interfaces.demo import running_demo
    from cordbot.ops import logs
    from cordbot.settings import load_settings

    logs.configure(logging.WARNING)
    stop = asyncio.Event()
    with contextlib.suppress(NotImplementedError):  # Windows has only Ctrl-C.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with running_demo(load_settings(), port) as page:
        url = f"{page.slack.url}/"
        typer.echo(f"The Cord demo is at {url}\n{page.about['notice']}\nCtrl-C stops it; nothing is kept.")
        if not no_open:  # A terminal's browser would not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        await stop.wait()


async def setup(
    http: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Take events at this public https address, not over a socket."),
    ] = None,
) -> None:
    """Create the Slack app, then check its tokens and your Anthropic key and save them in .env."""
    from cordbot.interfaces.cli.setup import set_up

    _silence_log()
    await set_up(http)


async def doctor(
    live: Annotated[
        bool, typer.Option("--live", help="Then try real Slack and a small run, for about 5 cents.")
    ] = False,
    admin: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Whose DM --live uses. By default, the first admin in cord.toml."),
    ] = None,
) -> int:
    """Check every setting, scope and connection, and name each fix. Makes one tiny call to each model.

    Exits with 1 if any check fails.
    """
    from cordbot.findings import Finding
    from cordbot.interfaces.cli.doctor import examine
    from cordbot.ops.logs import redactor

    _silence_log()
    findings, redact = await examine(), redactor()
    if live:
        from cordbot.interfaces.cli.live_doctor import examine_live, versions

        if any(finding.ok is False for finding in findings):
            findings.append(Finding("live", None, "It runs once the rest is fixed."))
        else:
            findings += await examine_live(admin, lambda said: typer.echo(printable_line(said), err=True))
        typer.echo(versions())
    width = max(len(finding.subject) for finding in findings)
    for finding in findings:
        text = printable_line(" ".join(redact(finding.text).split()))
        typer.echo(f"{typer.style(*_MARKS[finding.ok])}  {finding.subject:<{width}}  {text}")
    failed = sum(finding.ok is False for finding in findings)
    typer.echo(f"\n{failed} to fix." if failed else "\nAll is well.")
    return 1 if failed else 0


def _chat_platform() -> "type[Platform]":
    """This is the one place where the chat platform is chosen."""
    from cordbot.interfaces.slack.platform import Slack

    return Slack


def _silence_log() -> None:
    """Silences the log, for the commands that explain each failure themselves."""
    import logging

    from cordbot.ops import logs

    logs.configure(logging.CRITICAL)
