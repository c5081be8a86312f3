"""Lines from stdin, without blocking the agents."""

import asyncio
import os
import sys
import threading


def is_live() -> bool:
    """Whether a person is typing, as opposed to a pipe or a file."""
    return os.isatty(0)


def discard_typed_ahead() -> None:
    if is_live() and sys.platform != "win32":
        import termios

        termios.tcflush(0, termios.TCIFLUSH)


def read_line() -> "asyncio.Future[str | None]":
    """The next line, or None at the end of input."""
    loop = asyncio.get_running_loop()
    line: asyncio.Future[str | None] = loop.create_future()

    def read() -> None:
        # Unbuffered, so that the thread holds no lock when the program exits and takes no line too many.
        try:
            with open(0, "rb", buffering=0, closefd=False) as stdin:
                typed = stdin.readline().decode("utf-8-sig", errors="replace")
        except OSError:
            typed = ""
        if not loop.is_closed():
            loop.call_soon_threadsafe(line.set_result, typed or None)

    threading.Thread(target=read, daemon=True).start()
    return line
