"""Lines from stdin, without blocking the agents."""

import asyncio
import threading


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
