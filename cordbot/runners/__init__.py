"""What runs jobs: tasks in this process, or a queue shared by many."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from cordbot.engine.engine import Runner
from cordbot.runners.embedded import EmbeddedRunner
from cordbot.runners.jobs import Work
from cordbot.store.database import Database


class WorkingRunner(Runner, Protocol):
    def working(self, owner: str, work: Work) -> AbstractAsyncContextManager[None]:
        """Work the owner's jobs. Those cut off by leaving stay in the database."""


def runner_for(database: Database, shared: bool, max_calls: int) -> WorkingRunner:
    if not (shared and database.shared):
        return EmbeddedRunner(database)
    from cordbot.runners.postgres import PostgresRunner
    from cordbot.store.postgres import Postgres

    assert isinstance(database, Postgres)
    return PostgresRunner(database, max_calls)
