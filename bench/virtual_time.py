"""An event loop on which only waiting takes time, so that figures do not depend on the machine."""

import asyncio
import selectors
import threading
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import aiosqlite

from cordbot.clock import Clock


def _another_thread_runs():
    """Linux can tell of the threads that libraries start behind the loop's back."""
    own = str(threading.get_native_id())
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):
            if thread.name != own and (thread / "stat").read_text().rpartition(") ")[2][0] in "RD":
                return True
    return False


class _Selector(selectors.DefaultSelector):
    """Jumps to the next timer once no socket is ready and no thread is at work."""

    def __init__(self):
        super().__init__()
        self.now, self.in_threads = 0.0, 0

    def select(self, timeout=None):
        if self.in_threads or not timeout:
            return super().select(0 if timeout == 0 else 0.05)
        if _another_thread_runs():
            return super().select(0.001)
        if not (ready := super().select(0)):
            self.now += timeout + 1e-6  # Seconds since the epoch are no finer than this.
        return ready


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.selector = _Selector()
        super().__init__(self.selector)

    def time(self):
        return self.selector.now

    def run_in_executor(self, executor, func, *args):
        return self.without_time_passing(super().run_in_executor(executor, func, *args))

    def without_time_passing(self, work):
        def done(_):
            self.selector.in_threads -= 1

        self.selector.in_threads += 1
        future = asyncio.ensure_future(work, loop=self)
        future.add_done_callback(done)
        return future


class LoopClock(Clock):
    def __init__(self, start):
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._offset = start - self._loop.time()

    def now(self):
        return self._loop.time() + self._offset


async def in_virtual_time(function, *arguments):
    """Returns what the coroutine function does. Its clock must be a `LoopClock`."""

    def counted(name):
        original = getattr(aiosqlite.Connection, name)

        async def method(*args, **kwargs):
            loop, work = asyncio.get_running_loop(), original(*args, **kwargs)
            return await (loop.without_time_passing(work) if isinstance(loop, _Loop) else work)

        return patch.object(aiosqlite.Connection, name, method)

    def run():
        # aiosqlite has threads of its own, which the loop cannot see.
        with counted("_connect"), counted("_execute"), asyncio.Runner(loop_factory=_Loop) as runner:
            return runner.run(function(*arguments))

    return await asyncio.to_thread(run)
