"""Runs a command against a run: lock it, change its tree, then save and enqueue all that follows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Concatenate, ParamSpec, Protocol, TypeVar

import structlog
from cachetools import LRUCache
from sqlalchemy import Connection

from cordbot.clock import Clock
from cordbot.engine import caps, filled_sheets
from cordbot.engine.announcements import (
    FIRST_REMINDER_SECONDS,
    QUIET_SECONDS,
    announcements,
    anonymous_polls_ended,
    newly_owed,
    owed_by_a_deadline,
    replacements,
)
from cordbot.engine.caps import Policy
from cordbot.errors import NoSuchRun
from cordbot.settings import TERMINAL, ChannelConfig
from cordbot.store import channel_settings, memories, outbox, reminders, runs, spending, trees
from cordbot.store.database import Database, Transaction
from cordbot.tree.budget import CapRoom, unblock
from cordbot.tree.model import Job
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
            memories.follow(
                transaction.connection, tree, changes, is_new=copy.version == 1, was_in=was["channel"]
            )
            if tree.run.spent > before["spent"]:
                spending.add(transaction.connection, tree.run, tree.run.spent - before["spent"], tree.now)
            self._queue_effects(transaction, copy, changes)
            self._watch_caps(transaction, tree, changes, has_spent=tree.run.spent > before["spent"])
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
        for asked, people in anonymous_polls_ended(tree, changes):
            reminders.erase(transaction, asked, people)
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

    def cap_room(self, command: Command) -> CapRoom:
        """Return what the caps leave for this run. It stays true until the commit."""
        self.database.lock(command.transaction, "daily-budget")
        return caps.room(self._caps(command.connection, command.tree), command.tree.run.wrapping_up)

    async def resume_under_raised_caps(self, owner: str) -> None:
        """Lets the runs that a cap holds go on, if the caps that this process started with leave room."""

        def resume(command: Command) -> None:
            tree, room = command.tree, self.cap_room(command).at_best
            held = (each for each in tree.agents(tree.stalled) if each.blocked_reason == "daily_budget")
            if any(each.budget_needed <= room for each in held):
                unblock(tree, "daily_budget")

        for run_id in await self.database.read(partial(runs.that_met_a_cap, owner=owner)):
            with suppress(NoSuchRun):
                await self.command(run_id, resume)

    def _caps(self, connection: Connection, tree: Tree) -> list[caps.Cap]:
        channel = tree.run.place.channel if tree.run.place else ""
        return caps.in_force(connection, self.policy, tree.run.requester.id, channel, tree.now)

    def _watch_caps(self, transaction: Transaction, tree: Tree, changes: Changes, has_spent: bool) -> None:
        asked = (tree[event.node].decision for event in changes.events if event.kind == "asked")
        has_stopped = any(decision and decision.purpose == "daily_budget" for decision in asked)
        if tree.run.place and (has_spent or has_stopped):
            caps.alert_admins(transaction, self._caps(transaction.connection, tree), tree.run, has_stopped)

    async def view(self, run_id: str) -> Tree:
        """Return the run as last committed, for reading. A later `view` may update it in place."""
        copy = self._viewed.get(run_id)
        since = copy.version if copy else 0
        newer = await self.database.read(lambda connection: trees.newer(connection, run_id, since))
        copy = self._viewed[run_id] = newer.for_reading().onto(copy)
        copy.tree.now = self.clock.now()
        return copy.tree


def _log_start_and_end(transaction: Transaction, copy: trees.VersionedTree, had_finished: bool) -> None:
    tree, run = copy.tree, copy.tree.run
    if copy.version == 1:
        transaction.on_commit.append(partial(log.info, "run started", run=run.id))
    if tree.finished and not had_finished:
        ending = {"status": tree.root.status, "dollars": round(run.spent, 4)}
        transaction.on_commit.append(partial(log.info, "run ended", run=run.id, **ending))
