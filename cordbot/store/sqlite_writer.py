"""Commits SQLite's commands in batches. They run on the event loop, and only the flush on a thread.

A command has several short statements, and sending each to aiosqlite's thread costs more than running it.
"""

import asyncio
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine

from cordbot.store.database import Transaction
from cordbot.store.sqlite_errors import LOCK_WAIT_SECONDS, error_code, is_fault

T = TypeVar("T")
# How long waiting commands may keep the event loop before they are committed together.
BATCH_SECONDS = 0.005


@dataclass
class _Command:
    work: Callable[[Transaction], Any]
    future: "asyncio.Future[Any]"
    transaction: Transaction | None = None
    result: Any = None
    error: Exception | None = None


class Writer:
    def __init__(self, engine: Engine, committed: Callable[[Transaction], None]) -> None:
        self._engine, self._committed = engine, committed
        self._connection: Connection | None = None
        self._waiting: deque[_Command] = deque()
        self._draining: asyncio.Task[None] | None = None
        self._flusher = ThreadPoolExecutor(1, "sqlite-flush")
        # Whoever writes in this process holds this, so that writers queue in order and never poll.
        self.turn = asyncio.Lock()

    def submit(self, work: Callable[[Transaction], T]) -> "asyncio.Future[T]":
        command = _Command(work, asyncio.get_running_loop().create_future())
        self._waiting.append(command)
        self._draining = self._draining or asyncio.create_task(self._drain())
        return command.future

    async def close(self) -> None:
        if self._draining:
            await asyncio.shield(self._draining)
        self._flusher.shutdown()
        if self._connection:
            self._connection.close()

    async def _drain(self) -> None:
        try:
            while self._waiting:
                batch: list[_Command] = []
                try:
                    async with self.turn:
                        await self._commit_some(batch)
                except Exception as error:
                    # If the transaction could not begin, all who wait for it have waited long enough.
                    batch = batch or [self._waiting.popleft() for _ in range(len(self._waiting))]
                    for command in batch:
                        _fail(command, error)
                for command in batch:
                    self._finish(command)
                if self._waiting:
                    await asyncio.sleep(0)  # Those who waited for this commit go before the next.
        finally:
            self._draining = None

    async def _commit_some(self, batch: list[_Command]) -> None:
        connection = self._connection = self._connection or self._connect()
        driver = connection.connection.driver_connection
        assert driver
        await _begin(driver)
        try:
            until = time.perf_counter() + BATCH_SECONDS
            while self._waiting and (not batch or time.perf_counter() < until):
                batch.append(self._waiting.popleft())
                _run(batch[-1], connection, driver)
                if not self._waiting:
                    await asyncio.sleep(0)  # A job that it started can share its commit.
            await asyncio.get_running_loop().run_in_executor(self._flusher, driver.commit)
        except Exception:
            driver.rollback()
            raise

    def _connect(self) -> Connection:
        connection = self._engine.connect()
        # SQLAlchemy's transaction stays open for good. The real ones are begun and ended on the driver.
        connection.exec_driver_sql("PRAGMA busy_timeout=0")
        return connection

    def _finish(self, command: _Command) -> None:
        if command.error is None and command.transaction:
            self._committed(command.transaction)
        if command.future.cancelled():
            return
        if isinstance(command.error, StopIteration):  # A future refuses to hold one.
            error = RuntimeError("a command raised StopIteration")
            error.__cause__ = command.error
            command.future.set_exception(error)
        elif command.error:
            command.future.set_exception(command.error)
        else:
            command.future.set_result(command.result)


async def _begin(driver: sqlite3.Connection) -> None:
    """Waits for another process's lock without blocking the event loop, as SQLite's own waiting would."""
    give_up = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            driver.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            await asyncio.sleep(0.002)
        else:
            return


def _run(command: _Command, connection: Connection, driver: sqlite3.Connection) -> None:
    """A savepoint keeps a command's failure from the others in its commit."""
    command.transaction = Transaction(connection)
    driver.execute("SAVEPOINT command")
    try:
        command.result = command.work(command.transaction)
    except Exception as error:
        if is_fault(error):
            raise
        _fail(command, error)
        driver.execute("ROLLBACK TO command")
    driver.execute("RELEASE command")


def _fail(command: _Command, error: Exception) -> None:
    if command.error is None:
        command.error = error
        if command.transaction:
            command.transaction.rolled_back()
