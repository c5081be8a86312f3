"""Deleting runs with all their data: on request, or some days after they end."""

import math
import re
from functools import partial

from cordbot.engine.engine import Command, Engine
from cordbot.engine.timers import TimerSource
from cordbot.services.inbox import Authored
from cordbot.store import conversations, files, inbox, memories, runs, schedules, trees
from cordbot.store.database import Transaction
from cordbot.tree import controls, erase_deleted_run, recall
from cordbot.tree.budget import DAY
from cordbot.tree.model import Person
from cordbot.tree.tree import Tree

OPERATOR = Person("operator", "An operator", admin=True)
SWEEP_SECONDS = 3600
MAX_DELETED_AT_ONCE = 20
# A background that is too long for a message is kept in files with these names.
_BACKGROUND_FILE = re.compile(r"(earlier-work|thread)( \(\d+\))*\.txt")


async def delete_run(engine: Engine, run_id: str) -> list[str]:
    """Returns the later runs that lose what they were given of it. Its cost stays in the daily totals."""

    def stop(command: Command) -> None:
        if not command.tree.finished:
            controls.stop(command.tree, OPERATOR)

    def erase_inherited(command: Command) -> None:
        connection, run = command.connection, command.tree.run
        inherited = files.copied(connection, run_id, run.id) | set(
            filter(_BACKGROUND_FILE.fullmatch, run.files)
        )
        erase_deleted_run.erase_inherited(command.tree, inherited)
        files.keep_only(connection, run.id, command.tree.run.files)
        conversations.erase(connection, run.id)

    def erase_recalled(command: Command) -> None:
        connection, tree = command.connection, command.tree
        erase_deleted_run.erase_recalled(tree, run_id)
        files.keep_only(connection, tree.run.id, tree.run.files)
        conversations.erase(connection, tree.run.id)

    def delete(transaction: Transaction) -> list[str]:
        engine.command_within(transaction, run_id, stop)
        tree = trees.newer(transaction.connection, run_id, 0).onto(None).tree
        later_runs = _built_on(transaction, tree)
        for follower in later_runs:
            engine.command_within(transaction, follower, erase_inherited)
        # This comes first so that it waits for any run that is recalling them just now.
        memories.remove_run(transaction.connection, run_id)
        recalling = memories.runs_that_recalled(transaction.connection, run_id)
        for later in recalling:
            engine.command_within(transaction, later, erase_recalled)
        _delete(transaction, tree)
        return list(dict.fromkeys([*later_runs, *recalling]))

    later_runs = await engine.database.write(delete)
    await files.sweep(engine.database)
    return later_runs


def retention(engine: Engine, days: float | None) -> TimerSource:
    """Deletes each finished run that has been idle for `days`, if given, and the bytes that no run has."""
    next_sweep = 0.0

    def withdraw(expired: str, command: Command) -> None:
        recall.withdraw(command.tree, lambda recalled: recalled.source_run == expired)

    def delete_some(before: float, transaction: Transaction) -> int:
        expired = runs.lock_expired(transaction.connection, before, MAX_DELETED_AT_ONCE)
        for run_id in expired:
            _delete(transaction, trees.newer(transaction.connection, run_id, 0).onto(None).tree)
            for live in memories.runs_that_recalled(transaction.connection, run_id, only_live=True):
                engine.command_within(transaction, live, partial(withdraw, run_id))
        return len(expired)

    async def sweep(now: float) -> float:
        nonlocal next_sweep
        if now >= next_sweep:
            deleted = await engine.database.write(partial(delete_some, now - days * DAY)) if days else 0
            await files.sweep(engine.database)
            next_sweep = now if deleted == MAX_DELETED_AT_ONCE else now + SWEEP_SECONDS
        return next_sweep

    return sweep


def _built_on(transaction: Transaction, tree: Tree) -> list[str]:
    """Returns its follow-ups, and its schedule's next runs up to the first with a result of its own."""
    connection, run = transaction.connection, tree.run
    later_runs = [each for place in run.places for each in runs.ever_in(connection, place, run.created_at)]
    for later in schedules.runs_after(connection, run.id):
        later_runs.append(later)
        if trees.newer(connection, later, 0).onto(None).tree.root.result:
            break
    return list(dict.fromkeys(later_runs))


def _delete(transaction: Transaction, tree: Tree) -> None:
    run, ended = tree.run, tree.root.ended_at or math.inf
    asked = {person.id for node in tree.nodes.values() if node.question for person in node.question.assignees}
    threads = {inbox.thread_lane(place.channel, place.thread) for place in run.places if place.thread}
    # A question can be answered in a DM too, and nothing says which run such a reply was meant for.
    replies = [
        item.key
        for item in inbox.all_kept(transaction.connection, run.created_at)
        if item.lane in threads
        or (
            (reply := Authored.parse(item.payload)).direct
            and reply.user in asked
            and item.received_at <= ended
        )
    ]
    inbox.forget(transaction, replies)
    runs.remove(transaction, run.id)
