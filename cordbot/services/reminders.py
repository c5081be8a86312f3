"""The questions that wait on a person, and their reminders: one digest a working day, and one a deadline.

The engine makes a reminder as it asks a question. A digest is decided as it is sent, so it is never stale.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import Connection

from cordbot.engine.announcements import FIRST_REMINDER_SECONDS, question_key
from cordbot.engine.engine import Engine
from cordbot.errors import NoSuchRun
from cordbot.outbox_payloads import (
    DigestDue,
    OutboxRow,
    OutgoingMessage,
    RemindersStopped,
    RequesterLeft,
)
from cordbot.records import Asked, Owed, Reminder
from cordbot.services.access import Access
from cordbot.services.availability import Availability
from cordbot.services.memory import Recall
from cordbot.services.outbox import notify
from cordbot.services.questions import private_key, still_owing
from cordbot.services.workspace import Member, Workspace
from cordbot.store import outbox, reminders
from cordbot.store.database import Transaction
from cordbot.tree.model import AnyQuestion, Run
from cordbot.tree.tree import Tree

MAX_REMINDERS = 3
MAX_IN_A_DIGEST = 8
PEOPLE_AT_ONCE = 100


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
    recall: Recall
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
            tree = await self.recall.with_offer_checked(owed.run_id, owed.node_id)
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
    post: DigestDue
    pending: PendingQuestions
    # What each of the reminder's questions is now, or None for one that no longer waits for its reader.
    shown: list[PendingQuestion | None]


@dataclass(frozen=True)
class Reminders:
    engine: Engine
    access: Access
    workspace: Workspace
    availability: Availability
    recall: Recall

    async def pending_for(self, member: Member) -> PendingQuestions:
        owed, private = await self.engine.database.read(
            lambda connection: (
                reminders.owed_by(connection, member.id),
                reminders.sent_privately(connection, member.id),
            )
        )
        owed = [each for each in owed if not (each.is_anonymous and await self._has_voted(member, each))]
        places = {(each.channel, each.requester) for each in owed}
        seen = {place for place in places if await self.access.may_read_in(member, *place)}
        readable = {each.run_id for each in owed if (each.channel, each.requester) in seen}
        return PendingQuestions(self.engine, self.recall, member, owed, readable, private)

    async def _has_voted(self, member: Member, poll: Owed) -> bool:
        try:
            return member.id in (await self.engine.view(poll.run_id)).asked(poll.node_id).question.voters
        except NoSuchRun:
            return False

    async def owes_answers(self, user_id: str) -> bool:
        return bool(await self.engine.database.read(partial(reminders.owed_by, person=user_id)))

    async def has_private_questions(self, user_id: str) -> bool:
        return bool(await self.engine.database.read(partial(reminders.sent_privately, person=user_id)))

    async def was_reminded_lately(self, user_id: str) -> bool:
        """This stays true after they answer, until their next digest would have been due."""
        stored = await self.engine.database.read(partial(reminders.of, person=user_id))
        deadlines = await self.engine.database.read(partial(reminders.deadlines_of, person=user_id))
        is_near = any((each.reminded_of or 0) > self.engine.clock.now() for each in deadlines.values())
        return is_near or any(reminder.sent for reminder in stored.values())

    async def add_missing(self) -> None:
        """An older database can hold questions whose reminders were left to be made at delivery."""
        due_at = self.engine.clock.now() + FIRST_REMINDER_SECONDS
        if owed := await self.engine.database.read(reminders.missing):
            await self.engine.database.write(lambda transaction: reminders.add(transaction, owed, due_at))

    async def queue_due(self, now: float) -> float | None:
        """Queues a row for each person who has a reminder due, and returns when to look again."""
        database = self.engine.database

        def claim(transaction: Transaction) -> None:
            database.lock(transaction, "reminders")
            for person in reminders.claim(transaction.connection, now, PEOPLE_AT_ONCE):
                notify(transaction, person, DigestDue())
            for person, key in reminders.claim_deadlines(transaction.connection, now, PEOPLE_AT_ONCE).items():
                outbox.queue(transaction, OutgoingMessage(key, person, DigestDue(is_deadline=True)))

        due_at = await database.read(reminders.next_due)
        if due_at is not None and due_at <= now:
            await database.write(claim)
        return due_at

    async def digest(self, row: OutboxRow[DigestDue]) -> Digest | None:
        """Returns what to show now, if anything. However often a row is tried, it counts as one reminder."""
        post, database = row.payload, self.engine.database
        if row.message_ts is None:
            post = await (self._near_deadlines(row) if post.is_deadline else self._daily(row))
        digest = await self._as_it_stands(row.channel, post) if post.shown else None
        if digest and any(digest.shown):
            return digest
        await database.write(partial(reminders.forget_post, key=row.key))
        return digest if row.message_ts else None

    async def _daily(self, row: OutboxRow[DigestDue]) -> DigestDue:
        person = row.channel
        stored = await self.engine.database.read(partial(reminders.of, person=person))
        own = {
            asked: Reminder(None, each.sent - 1) if each.digest == row.key else each
            for asked, each in stored.items()
        }
        due = {asked: each for asked, each in own.items() if each.due_at is None}
        if not due:
            return DigestDue()
        member = await self.workspace.member(person, fresh=True) or Member(person, person, deleted=True)
        pending, now = await self.pending_for(member), self.engine.clock.now()
        tomorrow = (await self.availability.hours(person)).next_start(now, member.timezone)
        if not member.deleted:
            free_at = await self._free_from(member, now)
            if free_at > now:
                await self._save(row, {asked: replace(each, due_at=free_at) for asked, each in due.items()})
                return DigestDue()
        owed = {each.asked: each for each in pending.owed if each.asked in own}
        live = [each for each in owed.values() if not each.paused]
        # A question that is due before tomorrow has a reminder of its own today.
        watched = await self.engine.database.read(partial(reminders.deadlines_of, person=person))
        urgent = {each.asked for each in live if each.asked in watched and 0 < (each.due_at or 0) <= tomorrow}
        if not any(each.asked in due and each.asked not in urgent for each in live):
            live = []
        spent = [each for each in live if member.deleted or own[each.asked].sent >= MAX_REMINDERS]
        going = [each for each in live if not member.deleted and own[each.asked].sent < MAX_REMINDERS]
        changes = {
            asked: replace(each, due_at=tomorrow) if asked in owed else None for asked, each in due.items()
        }
        changes |= {each.asked: Reminder(tomorrow, own[each.asked].sent + 1, row.key) for each in going}
        changes |= {each.asked: None for each in spent}
        notices = [
            *await self._left_behind(pending, _not_anonymous(going)),
            *await self._giving_up(pending, _not_anonymous(spent)),
        ]
        post = _post(filter(pending.may_see, going))
        await self._save(row, changes, notices, post)
        return post

    async def _near_deadlines(self, row: OutboxRow[DigestDue]) -> DigestDue:
        """Returns the reminder of the deadlines whose time has come, and sets a time for the others."""
        person, database = row.channel, self.engine.database
        watched = await database.read(partial(reminders.deadlines_of, person=person))
        member = await self.workspace.member(person, fresh=True)
        if member is None or member.deleted:
            return DigestDue()
        pending, now = await self.pending_for(member), self.engine.clock.now()
        hours, free_at = await self.availability.hours(person), await self._free_from(member, now)
        near, changes = [], {}
        for owed in filter(pending.may_see, pending.owed):
            own = watched.get(owed.asked)
            if not (own and own.message == row.key and owed.due_at):
                continue
            if owed.asked in row.payload.shown:  # An earlier try of this row was not delivered.
                own = replace(own, reminded_of=None)
            at = hours.warning_time(owed.since, owed.due_at, member.timezone)
            if at is None or own.reminded_of == owed.due_at or free_at >= owed.due_at:
                continue
            if (at := max(at, free_at)) > now:
                changes[owed.asked] = replace(own, due_at=at)
            else:
                changes[owed.asked] = replace(own, reminded_of=owed.due_at)
                near.append(owed)
        post = _post(near, is_deadline=True)

        def record(transaction: Transaction) -> None:
            reminders.save_deadlines(transaction, person, changes)
            reminders.fill_post(transaction, row.key, post, person)

        await database.write(record)
        return post

    async def _as_it_stands(self, person: str, post: DigestDue) -> Digest:
        member = await self.workspace.member(person) or Member(person, person, deleted=True)
        pending = await self.pending_for(member)
        owed = {each.asked: each for each in pending.owed if pending.may_see(each)}
        shown = [await pending.show(owed[each]) if each in owed else None for each in post.shown]
        return Digest(post, pending, shown)

    async def refresh(self, asked: Asked, node: AnyQuestion) -> None:
        """Redraws the reminders which show this question to somebody who no longer owes it."""
        owing = {person.id for person in still_owing(node, asked[2])}
        people = {each.id for each in (*node.question.assignees, *(a.person for a in node.question.absences))}

        def edits(connection: Connection) -> list[OutgoingMessage]:
            return [
                OutgoingMessage(key, person, post.model_copy(update={"settled": [*post.settled, asked]}))
                for key, person, post in reminders.posts(connection, people - owing)
                if asked in post.shown and asked not in post.settled
            ]

        due = await self.engine.database.read(edits) if people - owing else []
        if due:
            await self.engine.database.write(lambda each: outbox.queue(each, *edits(each.connection)))

    async def _free_from(self, member: Member, now: float) -> float:
        """Returns `now` if they may be reminded now, or else when to see again."""
        hours = await self.availability.hours(member.id)
        if await self.availability.away_now([member.id]):
            await self.availability.cover_all(member.id)  # Their delegate may have been invited since.
            return hours.next_start(now, member.timezone)
        at_work = hours.next_working(now, member.timezone)
        return at_work if at_work > now else await self.workspace.free_from(member.id, now)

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
        self,
        row: OutboxRow,
        changes: dict[Asked, Reminder | None],
        notices: Sequence[OutgoingMessage] = (),
        post: DigestDue | None = None,
    ) -> None:
        def record(transaction: Transaction) -> None:
            reminders.save(transaction.connection, row.channel, changes)
            if post:
                reminders.fill_post(transaction, row.key, post, row.channel)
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


def _not_anonymous(owed: Iterable[Owed]) -> list[Owed]:
    """Nobody else may hear that a person has yet to vote."""
    return [each for each in owed if not each.is_anonymous]


def _post(owed: Iterable[Owed], is_deadline: bool = False) -> DigestDue:
    asked = [each.asked for each in nearest_deadline_first(owed)]
    return DigestDue(is_deadline=is_deadline, shown=asked[:MAX_IN_A_DIGEST], total=len(asked))
