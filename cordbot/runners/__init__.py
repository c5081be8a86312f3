"""What runs jobs: tasks in this process, or a queue shared by many."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from cordbot.engine.engine import Runner
from cordbot.store.database import Database
from cordbot.tree.model import Job

Work = Callable[[Job], Awaitable[None]]


class WorkingRunner(Runner, Protocol):
    def working(self, owner: str, work: Work) -> AbstractAsyncContextManager[None]:
        """Work the owner's jobs. Those cut off by leaving stay in the database."""


def runner_for(database: Database, shared: bool, max_calls: int) -> WorkingRunner:
    from cordbot.runners.embedded import EmbeddedRunner

    return EmbeddedRunner(database)
