"""Runs a command against a run: lock it, change its tree, then save and enqueue all that follows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Concatenate, ParamSpec, Protocol, TypeVar

import structlog
from cachetools import LRUCache
from sqlalchemy import Connection

from cordbot.clock import Clock
from cordbot.engine import filled_sheets
from cordbot.engine.announcements import (
    FIRST_REMINDER_SECONDS,
    QUIET_SECONDS,
    announcements,
    newly_owed,
    owed_by_a_deadline,
    replacements,
)
from cordbot.settings import TERMINAL, ChannelConfig, Config
from cordbot.store import channel_settings, outbox, reminders, spending, trees
from cordbot.store.database import Database, Transaction
from cordbot.tree.budget import KEPT_FOR_FINAL, DailyRoom
from cordbot.tree.model import Job, Limits
from cordbot.tree.settle import settle
from cordbot.tree.tree import Changes, Tree

T = TypeVar("T")
P = ParamSpec("P")
TREES_IN_MEMORY = 256
log = structlog.get_logger()


class Runner(Protocol):
    def dispatch(self, transaction: Transaction, jobs: Sequence[Job], cancelled: Sequence[Job]) -> None:
        """If the transaction commits, run each job at least once and interrupt the cancelled ones."""


@dataclass(frozen=True)
class Policy:
    limits: Limits
    run_budget: float
    person_daily_budget: float
    daily_budget: float
    runs_per_minute: int
    monthly_budget: float = math.inf
    config: Config = field(default_factory=Config)


@dataclass(frozen=True)
class Command:
    """A locked run. Nothing may hold on to its tree, or a node of it, after the command returns."""

    tree: Tree
    transaction: Transaction

    @property
    def connection(self) -> Connection:
        return self.transaction.connection


class Engine:
    def __init__(self, database: Database, runner: Runner, clock: Clock, policy: Policy) -> None:
        self.database, self.runner, self.clock, self.policy = database, runner, clock, policy
        self._writable: LRUCache[str, trees.VersionedTree] = LRUCache(TREES_IN_MEMORY)
        self._viewed: LRUCache[str, trees.VersionedTree] = LRUCache(TREES_IN_MEMORY)

    async def change(
        self, run_id: str, rule: Callable[Concatenate[Tree, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Apply one function of `cordbot.tree` durably. If it raises `Refused`, nothing changes."""
        return await self.command(run_id, lambda command: rule(command.tree, *args, **kwargs))

    async def command(self, run_id: str, work: Callable[[Command], T]) -> T:
        return await self.database.write(lambda transaction: self.command_within(transaction, run_id, work))

    def command_within(self, transaction: Transaction, run_id: str, work: Callable[[Command], T]) -> T:
        version = trees.lock(transaction.connection, run_id)
        copy = self._writable.get(run_id)
        if copy is None or copy.version != version:
            copy = trees.newer(transaction.connection, run_id, copy.version if copy else 0).onto(copy)
        return self.apply(transaction, copy, work)

    def apply(self, transaction: Transaction, copy: trees.VersionedTree, work: Callable[[Command], T]) -> T:
        tree, run_id = copy.tree, copy.tree.run.id
        self._writable[run_id] = copy
        transaction.on_rollback.append(lambda: self._writable.pop(run_id, None))
        tree.now, before, was = self.clock.now(), dict(vars(tree.run)), trees.indexed(tree)
        result = work(Command(tree, transaction))
        settle(tree)
        filled_sheets.hand_back(transaction.connection, tree)
        changes = tree.take_changes()
        if changes.nodes or changes.events or vars(tree.run) != before:
            trees.save(transaction.connection, copy, changes, was)
            if tree.run.spent > before["spent"]:
                spending.add(transaction.connection, tree.run, tree.run.spent - before["spent"], tree.now)
            self._queue_effects(transaction, copy, changes)
            _log_start_and_end(transaction, copy, was["finished"])
        return result

    def _queue_effects(self, transaction: Transaction, copy: trees.VersionedTree, changes: Changes) -> None:
        """Queue the messages, reminders, jobs and timers that follow from the changes."""
        tree = copy.tree
        for replaced in replacements(tree, changes):
            outbox.mark_replaced(transaction, tree.run.id, replaced)
        if outgoing := announcements(tree, changes, copy.version):
            outbox.queue(transaction, *outgoing)
        if owed := newly_owed(tree, changes):
            reminders.add(transaction, owed, tree.now + FIRST_REMINDER_SECONDS)
        if owed := owed_by_a_deadline(tree, changes):
            reminders.watch_deadlines(transaction, owed, tree.now + QUIET_SECONDS)
        if changes.jobs or changes.cancelled:
            self.runner.dispatch(transaction, changes.jobs, changes.cancelled)
        if any(node.timer is not None for node in tree.each(changes.nodes)):
            transaction.signal("timers")
        transaction.signal("runs", tree.run.id)

    def channel_settings(self, connection: Connection, channel_id: str | None) -> ChannelConfig:
        """Return the settings in force there. They are never cached, so every process agrees at once."""
        return channel_settings.effective(connection, self.policy.config, channel_id or TERMINAL)

    async def read_channel_settings(self, channel_id: str | None) -> ChannelConfig:
        return await self.database.read(lambda connection: self.channel_settings(connection, channel_id))

    def daily_room(self, command: Command) -> DailyRoom:
        """Return what the daily budgets leave for the requester. It stays true until the commit."""
        self.database.lock(command.transaction, "daily-budget")
        today = spending.today(command.connection, command.tree.run.requester.id, command.tree.now)
        share = 1 if command.tree.run.wrapping_up else 1 - KEPT_FOR_FINAL
        everyone = share * self.policy.daily_budget - today.spent
        person = share * self.policy.person_daily_budget - today.person_spent
        return DailyRoom(
            min(everyone - today.reserved, person - today.person_reserved), min(everyone, person)
        )

    async def view(self, run_id: str) -> Tree:
        """Return the run as last committed, for reading. A later `view` may update it in place."""
        copy = self._viewed.get(run_id)
        since = copy.version if copy else 0
        newer = await self.database.read(lambda connection: trees.newer(connection, run_id, since))
        copy = self._viewed[run_id] = newer.onto(copy)
        copy.tree.now = self.clock.now()
        return copy.tree


def _log_start_and_end(transaction: Transaction, copy: trees.VersionedTree, had_finished: bool) -> None:
    tree, run = copy.tree, copy.tree.run
    if copy.version == 1:
        transaction.on_commit.append(partial(log.info, "run started", run=run.id))
    if tree.finished and not had_finished:
        ending = {"status": tree.root.status, "dollars": round(run.spent, 4)}
        transaction.on_commit.append(partial(log.info, "run ended", run=run.id, **ending))
