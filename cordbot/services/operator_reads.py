"""Reads every run in the database, for an operator. Whoever can open the database may see all of it."""

import time
from dataclasses import dataclass

from sqlalchemy import Connection

from cordbot.records import File, Hit, RunSummary, check_listed
from cordbot.services.memory import index_older_runs
from cordbot.spend_report import Period, SpendReport
from cordbot.store import files, runs, spending, trees
from cordbot.store.database import Database
from cordbot.store.search import Query, for_reading, search
from cordbot.tree.model import Event
from cordbot.tree.tree import Tree


@dataclass(frozen=True)
class Archive:
    database: Database

    async def newest(self, limit: int | None = None) -> list[RunSummary]:
        return await self.database.read(lambda connection: runs.newest(connection, limit=limit))

    async def run(self, run_id: str) -> tuple[Tree, list[Event]]:
        """Returns the tree and its events, both as of one moment."""

        def read(connection: Connection) -> tuple[Tree, list[Event]]:
            tree = trees.newer(connection, run_id, 0).for_reading().onto(None).tree
            tree.now = time.time()
            return tree, trees.history(connection, run_id)

        return await self.database.read(read)

    async def search(self, words: str) -> list[Hit]:
        """Indexes any older runs first, so that nothing is missed."""
        while await index_older_runs(self.database):
            pass
        return for_reading(
            await self.database.read(lambda connection: search(connection, Query(words))), words
        )

    async def events(self, run_id: str) -> list[Event]:
        return await self.database.read(lambda connection: trees.history(connection, run_id))

    async def file(self, run_id: str, name: str) -> File:
        def read(connection: Connection) -> File:
            check_listed(name, trees.newer(connection, run_id, 0).run.files)
            stored = files.load(connection, run_id, name)
            assert stored
            return stored

        return await self.database.read(read)

    async def spend(self, period: Period) -> SpendReport:
        return await self.database.read(lambda connection: spending.report(connection, period))
