"""`cordbot demo`."""

from typing import Annotated

import typer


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
