"""Runs `serve` or `worker` until it is told to stop."""

import asyncio
import gc
import signal
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from cordbot import logs
from cordbot.clock import Clock
from cordbot.settings import Config, Settings, load_config, load_settings

Service = Callable[[Settings, Config, Clock], AbstractAsyncContextManager[object]]


async def until_stopped(service: Service) -> None:
    logs.configure()
    settings, stop = load_settings(), asyncio.Event()
    for each in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(each, stop.set)
    async with service(settings, load_config(settings), Clock()):
        # Otherwise each full collection walks all that was imported, and holds up whoever is waiting.
        gc.freeze()
        await stop.wait()
