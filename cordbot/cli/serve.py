"""`cordbot serve`."""

import typer

from cordbot.cli.running import execute

commands = typer.Typer()


@commands.command()
def serve() -> None:
    """Run the Slack bot: in Socket Mode when SLACK_APP_TOKEN is set, else over HTTP at /slack/events."""
    execute(_serve())


async def _serve() -> None:
    import asyncio
    import signal

    import structlog

    from cordbot import logs
    from cordbot.clock import Clock
    from cordbot.serve import serving
    from cordbot.settings import load_config, load_settings

    logs.configure()
    settings, stop = load_settings(), asyncio.Event()
    for each in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(each, stop.set)
    async with serving(settings, load_config(settings), Clock()) as bot:
        mode = "socket" if settings.slack_app_token else "http"
        structlog.get_logger().info("serving", workspace=bot.installation.url, mode=mode, port=bot.port)
        await stop.wait()
