"""The questions that wait on a person, and the one digest a working day that reminds them.

The engine makes a reminder as it asks a question. A digest is decided as it is sent, so it is never stale.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from cordbot.cadence import WEEKDAYS, Cadence
from cordbot.engine.announcements import FIRST_REMINDER_SECONDS, question_key
from cordbot.engine.engine import Engine
from cordbot.errors import NoSuchRun
from cordbot.outbox_payloads import DigestDue, OutboxRow, OutgoingMessage, RemindersStopped, RequesterLeft
from cordbot.records import Asked, Owed, Reminder
from cordbot.services.access import Access
from cordbot.services.outbox import notify
from cordbot.services.questions import private_key
from cordbot.services.workspace import Member, Workspace
from cordbot.store import outbox, reminders
from cordbot.store.database import Transaction
from cordbot.tree.model import AnyQuestion, Run
from cordbot.tree.tree import Tree

MAX_REMINDERS = 3
MAX_IN_A_DIGEST = 8
PEOPLE_AT_ONCE = 100
WORKING_HOURS = range(9, 17)
SATURDAY = 5


@dataclass(frozen=True)
class PendingQuestion:
    tree: Tree
    node: AnyQuestion
    owed: Owed
    # If it is set, this text is all that its reader may see of the run.
    private: str | None


@dataclass(frozen=True)
class PendingQuestions:
    """What one person owes, oldest first. No run is loaded until one of its questions is shown."""

    engine: Engine
    member: Member
    owed: list[Owed]
    readable_runs: set[str]
    private: dict[Asked, str]

    def may_see(self, owed: Owed) -> bool:
        return self.may_read_run(owed) or owed.asked in self.private

    def may_read_run(self, owed: Owed) -> bool:
        return owed.run_id in self.readable_runs

    async def show(self, owed: Owed) -> PendingQuestion | None:
        """Returns None if the question has closed meanwhile."""
        try:
            tree = await self.engine.view(owed.run_id)
        except NoSuchRun:
            return None
        node = tree.asked(owed.node_id)
        if not (node.awaits_people and node.epoch == owed.epoch):
            return None
        return PendingQuestion(
            tree, node, owed, None if self.may_read_run(owed) else self.private[owed.asked]
        )

    async def message_id(self, owed: Owed) -> str | None:
        """Returns the message in which they can answer, once it has been posted."""
        key = (
            question_key(*owed.asked) if self.may_read_run(owed) else private_key(*owed.asked, self.member.id)
        )
        row = await self.engine.database.read(partial(outbox.with_key, key=key))
        return row.message_ts if row else None


@dataclass(frozen=True)
class Digest:
    pending: PendingQuestions
    # These are the most urgent of the `total` that the digest is about.
    shown: list[PendingQuestion]
    total: int


@dataclass(frozen=True)
class Reminders:
    engine: Engine
    access: Access
    workspace: Workspace

    async def pending_for(self, member: Member) -> PendingQuestions:
        owed, private = await self.engine.database.read(
            lambda connection: (
                reminders.owed_by(connection, member.id),
                reminders.sent_privately(connection, member.id),
            )
        )
        places = {(each.channel, each.requester) for each in owed}
        seen = {place for place in places if await self.access.may_read_in(member, *place)}
        readable = {each.run_id for each in owed if (each.channel, each.requester) in seen}
        return PendingQuestions(self.engine, member, owed, readable, private)

    async def owes_answers(self, user_id: str) -> bool:
        return bool(await self.engine.database.read(partial(reminders.owed_by, person=user_id)))

    async def has_private_questions(self, user_id: str) -> bool:
        return bool(await self.engine.database.read(partial(reminders.sent_privately, person=user_id)))

    async def was_reminded_lately(self, user_id: str) -> bool:
        """This stays true after they answer, until their next digest would have been due."""
        stored = await self.engine.database.read(partial(reminders.of, person=user_id))
        return any(reminder.sent for reminder in stored.values())

    async def add_missing(self) -> None:
        """An older database can hold questions whose reminders were left to be made at delivery."""
        due_at = self.engine.clock.now() + FIRST_REMINDER_SECONDS
        if owed := await self.engine.database.read(reminders.missing):
            await self.engine.database.write(lambda transaction: reminders.add(transaction, owed, due_at))

    async def queue_due(self, now: float) -> float | None:
        """Queues a `DigestDue` for each person who has a reminder due, and returns when to look again."""
        database = self.engine.database

        def claim(transaction: Transaction) -> None:
            database.lock(transaction, "reminders")
            for person in reminders.claim(transaction.connection, now, PEOPLE_AT_ONCE):
                notify(transaction, person, DigestDue())

        due_at = await database.read(reminders.next_due)
        if due_at is not None and due_at <= now:
            await database.write(claim)
        return due_at

    async def digest(self, row: OutboxRow[DigestDue]) -> Digest | None:
        """Returns what to send now, if anything. However often a row is tried, it counts as one reminder."""
        person = row.channel
        stored = await self.engine.database.read(partial(reminders.of, person=person))
        own = {
            asked: Reminder(None, each.sent - 1) if each.digest == row.key else each
            for asked, each in stored.items()
        }
        due = {asked: each for asked, each in own.items() if each.due_at is None}
        if not due:
            return None
        member = await self.workspace.member(person, fresh=True) or Member(person, person, deleted=True)
        pending, now = await self.pending_for(member), self.engine.clock.now()
        tomorrow = Cadence(WEEKDAYS, 1, WORKING_HOURS.start, 0, member.timezone).next_after(now)
        if not member.deleted:
            free_at = await self.workspace.free_from(person, now) if _is_at_work(member, now) else tomorrow
            if free_at > now:
                await self._save(
                    person, {asked: replace(each, due_at=free_at) for asked, each in due.items()}
                )
                return None
        owed = {each.asked: each for each in pending.owed if each.asked in own}
        live = [each for each in owed.values() if not each.paused]
        if not any(each.asked in due for each in live):
            live = []
        spent = [each for each in live if member.deleted or own[each.asked].sent >= MAX_REMINDERS]
        going = [each for each in live if not member.deleted and own[each.asked].sent < MAX_REMINDERS]
        changes = {
            asked: replace(each, due_at=tomorrow) if asked in owed else None for asked, each in due.items()
        }
        changes |= {each.asked: Reminder(tomorrow, own[each.asked].sent + 1, row.key) for each in going}
        changes |= {each.asked: None for each in spent}
        visible = nearest_deadline_first(filter(pending.may_see, going))
        shown = [found for each in visible[:MAX_IN_A_DIGEST] if (found := await pending.show(each))]
        notices = [*await self._left_behind(pending, going), *await self._giving_up(pending, spent)]
        await self._save(person, changes, notices)
        return Digest(pending, shown, len(visible)) if shown else None

    async def _left_behind(self, pending: PendingQuestions, owed: Sequence[Owed]) -> list[OutgoingMessage]:
        """A platform may not say when a requester is removed from their run's channel, so it shows here."""
        theirs = (each for each in owed if each.requester == pending.member.id)
        lost = sorted({each.run_id for each in theirs if not pending.may_see(each)})
        runs = [(await self.engine.view(run_id)).run for run_id in lost]
        return [message for run in runs for message in requester_left(run)]

    async def _giving_up(self, pending: PendingQuestions, spent: Sequence[Owed]) -> list[OutgoingMessage]:
        """Returns one message for the requester of each run."""
        member, messages, by_run = pending.member, [], defaultdict(list)
        for each in spent:
            by_run[each.run_id].append(each)
        for run_id, owed in by_run.items():
            tree, first = await self.engine.view(run_id), owed[0]
            if member.deleted:
                why = "Their account is deactivated."
            elif pending.may_see(first):
                why = f"{MAX_REMINDERS} reminders went unanswered."
            else:
                why = "They cannot see that conversation."
            shown = [each.node_id for each in owed] if await self.access.requester_may_read(tree.run) else []
            # The key is the same for all of a question's assignees, until it is handed to someone new.
            question = tree.asked(first.node_id).question
            key = f"{run_id}:unanswered:{first.node_id}:{first.epoch}:{question.assignees[-1].id}"
            payload = RemindersStopped(person=member.person, node_ids=shown, why=why)
            messages.append(OutgoingMessage(key, first.requester, payload, run_id))
        return messages

    async def _save(
        self, person: str, changes: dict[Asked, Reminder | None], notices: Sequence[OutgoingMessage] = ()
    ) -> None:
        def record(transaction: Transaction) -> None:
            reminders.save(transaction.connection, person, changes)
            transaction.signal("timers")
            outbox.queue(transaction, *notices)

        await self.engine.database.write(record)


def requester_left(run: Run) -> list[OutgoingMessage]:
    """Returns the notices for the run's channel and for its requester. Each is sent only once in a run."""
    assert run.place
    return [
        OutgoingMessage(f"{run.id}:requester-left:{to}", to, RequesterLeft(), run.id)
        for to in (run.place.channel, run.requester.id)
    ]


def nearest_deadline_first(owed: Iterable[Owed]) -> list[Owed]:
    return sorted(owed, key=lambda each: each.due_at or math.inf)


def _is_at_work(member: Member, now: float) -> bool:
    local = datetime.fromtimestamp(now, ZoneInfo(member.timezone))
    return local.weekday() < SATURDAY and local.hour in WORKING_HOURS
