"""What the rest of the program needs from a database, whichever it is."""

import asyncio
import contextvars
import logging
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeVar

from sqlalchemy import Connection
from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

from cordbot.errors import StoreError

T = TypeVar("T")
Topic = Literal["runs", "timers", "outbox", "inbox", "jobs", "cancelled"]
# The detail that every listener is given after signals may have been missed.
ANYTHING = ""
SHUTTING_DOWN = "Cord is shutting down."
# This many reads run at once, so that short ones get past the four largest files of a request.
MAX_READS = 6


@dataclass
class Transaction:
    """One command's connection, and what must happen once its fate is known."""

    connection: Connection
    signals: set[tuple[Topic, str]] = field(default_factory=set)
    on_commit: list[Callable[[], object]] = field(default_factory=list)
    on_rollback: list[Callable[[], object]] = field(default_factory=list)

    def signal(self, topic: Topic, detail: str = "") -> None:
        """Tell the topic's listeners, in every process, after the commit."""
        self.signals.add((topic, detail))

    def rolled_back(self) -> None:
        for undo in self.on_rollback:
            undo()


class Database(ABC):
    # Whether several `serve` processes may use it at once.
    shared: bool = False

    def __init__(self) -> None:
        self._listeners: defaultdict[Topic, list[Callable[[str], object]]] = defaultdict(list)
        self._under_way: set[asyncio.Task[Any]] = set()
        self._closing = False
        self._reading, self._writing_bytes = asyncio.Semaphore(MAX_READS), asyncio.Lock()

    @abstractmethod
    async def write(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` in one durable transaction, on the event loop. Cancelling does not stop it.

        A process runs one `work` at a time. After a rollback it may be run again, but it commits only once.
        """

    @abstractmethod
    async def read(self, work: Callable[[Connection], T]) -> T:
        """Run `work` on one snapshot. Other tasks run while it waits for each statement."""

    async def write_bytes(self, work: Callable[[Connection], object]) -> None:
        """Write or delete one chunk of a file. Chunks take turns, so a command waits for one at most."""
        async with self._writing_bytes:
            await self._write_bytes(work)

    async def _write_bytes(self, work: Callable[[Connection], object]) -> None:
        await self.write(lambda transaction: work(transaction.connection))

    @abstractmethod
    def lock(self, transaction: Transaction, name: str) -> None:
        """Keep other transactions that lock `name` waiting until this one ends."""

    @abstractmethod
    def exclusively(self, name: str, if_taken: str) -> AbstractAsyncContextManager[None]:
        """Be the only process that holds `name`, or raise `StoreError(if_taken)`."""

    @abstractmethod
    async def lead(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        """Run `work` while this process holds `name`, until it returns or raises.

        If the lock is lost, `work` is cancelled, and started afresh once the lock is won again.
        """

    @abstractmethod
    async def close(self) -> None: ...

    @contextmanager
    def listening(self, topic: Topic, listener: Callable[[str], object]) -> Iterator[None]:
        self._listeners[topic].append(listener)
        try:
            yield
        finally:
            self._listeners[topic].remove(listener)

    async def _to_the_end(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Cancelling the caller leaves the work running, and `_stop_accepting` waits for it."""
        if self._closing:
            coroutine.close()
            raise StoreError(SHUTTING_DOWN)
        task = asyncio.create_task(coroutine)
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)
        return await asyncio.shield(task)

    async def _stop_accepting(self) -> None:
        self._closing = True
        await asyncio.gather(*self._under_way, return_exceptions=True)

    def _committed(self, transaction: Transaction) -> None:
        for effect in transaction.on_commit:
            _isolated(effect)
        for signal in transaction.signals:
            self._announce(*signal)

    def _announce(self, topic: Topic, detail: str) -> None:
        for listener in tuple(self._listeners[topic]):
            _isolated(partial(listener, detail))


def _isolated(effect: Callable[[], object]) -> None:
    """Log an effect's failure, since the command that it follows has already committed."""
    try:
        # The context is empty so that what the effect wakes does not log under this command's run and node.
        contextvars.Context().run(effect)
    except Exception:
        logging.getLogger(__name__).exception("a listener failed")


async def until_saved(write: Callable[[], Awaitable[T]]) -> T:
    """Repeat a write for as long as the database cannot be used."""
    retrying = AsyncRetrying(retry=retry_if_exception_type(StoreError), wait=wait_exponential(0.25, max=10))
    result: T = await retrying(write)
    return result
