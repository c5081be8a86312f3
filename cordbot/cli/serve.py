"""`cordbot serve`."""

import typer

from cordbot.cli.running import execute

commands = typer.Typer()


@commands.command()
def serve() -> None:
    """Run the Slack bot: in Socket Mode when SLACK_APP_TOKEN is set, else over HTTP at /slack/events."""
    from cordbot.operating.service import until_stopped
    from cordbot.serve import serving

    execute(until_stopped(serving))
