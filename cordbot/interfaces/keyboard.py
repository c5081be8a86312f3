"""Lines from stdin, without blocking the agents."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future


def is_live() -> bool:
    """Whether a person is typing, as opposed to a pipe or a file."""
    return os.isatty(0)


def discard_typed_ahead() -> None:
    if is_live() and sys.platform != "win32":
        import termios

        termios.tcflush(0, termios.TCIFLUSH)


def read_line() -> "asyncio.Future[str]":
    """The next line, which is empty at the end of input."""

    def read() -> bytes:
        with open(0, "rb", buffering=0, closefd=False) as stdin:  # Unbuffered, to take no line too many.
            return stdin.readline()

    return _on_a_thread(read)


async def lines() -> AsyncIterator[str]:
    # Never closed, which would wait for the read in progress.
    stdin = open(0, "rb", closefd=False)  # noqa: ASYNC230, SIM115
    while line := await _on_a_thread(stdin.readline):
        yield line


def _on_a_thread(read: Callable[[], bytes]) -> "asyncio.Future[str]":
    """A daemon: after Ctrl-C, a pool's thread would keep the program until its line came."""
    line: Future[str] = Future()
    line.set_running_or_notify_cancel()

    def work() -> None:
        try:
            line.set_result(read().decode("utf-8-sig", errors="replace"))
        except OSError:
            line.set_result("")

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(line)


def goes_to_a_terminal() -> bool:
    """Whether stdout does. A file or a pipe is given a result exactly as it is."""
    return os.isatty(1)
