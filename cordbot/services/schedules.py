"""Goals that start by themselves. One with a cadence is a schedule, and one with a condition a trigger.

People make and change them here. `scheduler.py` and `triggers.py` start their runs.
"""

import math
import secrets
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

from sqlalchemy import Connection

from cordbot.cadence import Cadence
from cordbot.engine.engine import Engine
from cordbot.engine.starting import check_goal
from cordbot.errors import Refused
from cordbot.outbox_payloads import PlainNotice, ScheduleChanged
from cordbot.records import Condition, Schedule
from cordbot.services.access import NOT_ANSWERING, Access, Actor, check_full_member
from cordbot.services.availability import Availability
from cordbot.services.outbox import notify, refresh_home
from cordbot.services.playbooks import Playbooks
from cordbot.services.scheduler import Scheduler, next_time
from cordbot.services.transactions import NO_RECEIPT, Receipt, commit
from cordbot.services.workspace import Member, Workspace
from cordbot.store import schedules
from cordbot.store.database import Transaction
from cordbot.tree.model import Person
from cordbot.tree.text import one_line

MAX_PER_PERSON = 100
TIMES_COMPARED = 30
_GONE = "There is no such schedule. It may have been deleted."


class ScheduleAction(StrEnum):
    PAUSE = "pause"
    RESUME = "resume"
    DELETE = "delete"
    SKIP = "skip"
    RUN = "run"
    ACCEPT = "accept"


@dataclass(frozen=True)
class NewSchedule:
    channel: str
    cadence: Cadence | None
    goal: str
    plan: str = ""
    mentioned: tuple[Person, ...] = ()
    # The conversation of the playbook that it is made from, if there is one.
    saved_in: str | None = None
    condition: Condition | None = None
    quiet: bool = False


@dataclass(frozen=True)
class ScheduleEdit:
    """Whatever is None stays as it is."""

    goal: str | None = None
    mentioned: tuple[Person, ...] = ()
    cadence: Cadence | None = None
    quiet: bool | None = None
    contains: str | None = None
    max_per_hour: int | None = None
    # Anyone but whoever makes the edit must accept first, since it would spend their budget.
    owner: str | None = None

    def changes_to(self, before: Schedule, now: float) -> schedules.ScheduleUpdate:
        changes = schedules.ScheduleUpdate()
        if self.goal is not None and self.goal.strip() != before.goal:
            check_goal(self.goal)
            kept = (each for each in before.mentioned if each.name in f"{self.goal}\n{before.plan}")
            changes["goal"] = self.goal.strip()
            changes["mentioned"] = tuple(dict.fromkeys((*kept, *self.mentioned)))
        if before.cadence and self.quiet is not None and self.quiet != before.quiet:
            changes["quiet"] = self.quiet
        if before.cadence and self.cadence:
            check_is_ahead(self.cadence, now)
            changes["cadence"] = self.cadence
            if not before.paused:
                changes |= next_time(self.cadence, now)
        if old := before.condition:
            contains = old.contains if self.contains is None else self.contains
            cap = old.max_per_hour if self.max_per_hour is None else self.max_per_hour
            if (new := replace(old, contains=contains, max_per_hour=cap)) != old:
                changes["condition"] = new
        return changes


@dataclass(frozen=True)
class Schedules:
    engine: Engine
    workspace: Workspace
    access: Access
    playbooks: Playbooks
    availability: Availability
    scheduler: Scheduler

    async def check(self, member: Member, new: NewSchedule) -> None:
        """Raises what `create` would, so that nobody is asked to confirm something that will be refused."""
        schedule = await self._drafted(member, new)
        await self.engine.database.read(partial(self._check_has_room, schedule))

    async def create(
        self, member: Member, new: NewSchedule, receipt: Receipt[Schedule] = NO_RECEIPT
    ) -> Schedule:
        schedule = await self._drafted(member, new)

        def add(transaction: Transaction) -> Schedule:
            self.engine.database.lock(transaction, f"schedules:{new.channel}")
            self._check_has_room(schedule, transaction.connection)
            schedules.add(transaction, schedule)
            refresh_home(transaction, schedule.created_at, member.id)
            return schedule

        return await commit(self.engine.database, add, receipt)

    async def _drafted(self, member: Member, new: NewSchedule) -> Schedule:
        check_goal(new.goal)
        await self.playbooks.check_may_run_in(new.saved_in, new.channel)
        await self.access.check_may_start(member, new.channel)
        now = self.engine.clock.now()
        due = check_is_ahead(new.cadence, now) if new.cadence else None
        return Schedule(
            id=secrets.token_hex(4),
            owner=member.id,
            channel=new.channel,
            goal=new.goal.strip(),
            plan=new.plan.strip(),
            mentioned=tuple(dict.fromkeys(new.mentioned)),
            cadence=new.cadence,
            condition=new.condition,
            quiet=new.quiet,
            created_at=now,
            next_at=due,
            wake_at=due,
        )

    def _check_has_room(self, schedule: Schedule, connection: Connection) -> None:
        others = [each for each in schedules.listed(connection, schedule.owner) if each.id != schedule.id]
        if len(others) >= MAX_PER_PERSON:
            raise Refused(
                f"You have {MAX_PER_PERSON} schedules and triggers, which is the limit. Delete one first."
            )
        now = self.engine.clock.now()
        for other in schedules.in_channel(connection, schedule.channel):
            if other.id != schedule.id and _is_same(schedule, other, now):
                state = ", and is paused" if other.paused else ""
                raise Refused(f"That {other.noun} already exists here{state}. /cord schedules lists it.")

    async def listed(self, member: Member, seen_in: str | None = None) -> list[Schedule]:
        """Returns their schedules, and those of the conversation that the platform says they acted in."""
        if self.access.is_unwelcome(member, seen_in):
            raise Refused("Cord does not show its schedules to people from other organisations here.")
        return await self.engine.database.read(
            lambda connection: schedules.listed(connection, member.id, seen_in)
        )

    async def to_manage(self, by: Actor, schedule_id: str, verb: str = "edit") -> Schedule:
        found, member = await self.with_id(schedule_id), by.member
        if found is None:
            raise Refused(_GONE)
        if found.owner != member.id:
            if not (can_see := await by.look_up(self.workspace.can_see(member, found.channel))):
                raise Refused(NOT_ANSWERING if can_see is None else _GONE)
            if not member.may_manage(found.owner):
                raise Refused(f"Only its owner or an admin can {verb} a {found.noun}.")
        return found

    async def change(
        self,
        member: Member,
        schedule_id: str,
        action: ScheduleAction,
        receipt: Receipt[Schedule] = NO_RECEIPT,
        seen: str = "",
    ) -> Schedule:
        """If it is someone else's, they are told. `seen` is the next time or the digest that they saw."""
        if action is ScheduleAction.ACCEPT:
            return await self._accept(member, schedule_id, seen, receipt)
        found = await self.to_manage(Actor(member), schedule_id, action)
        if action is ScheduleAction.RUN:
            return await self._run_now(member, found, receipt)
        if action is ScheduleAction.RESUME:
            await self._check_may_resume(found)
        owner = await self.workspace.member(found.owner)

        def record(transaction: Transaction) -> Schedule:
            before, now = _locked(transaction, schedule_id), self.engine.clock.now()
            changes = schedules.ScheduleUpdate()
            if action is ScheduleAction.PAUSE:
                changes = {"paused": before.paused or f"{member.name} paused it.", "wake_at": None}
            elif action is ScheduleAction.RESUME:
                # What was missed during the pause is not made up.
                changes = next_time(before.cadence, now) | {"paused": ""}
            elif action is ScheduleAction.SKIP:
                changes = _skipping(before, seen, now)
            if action is ScheduleAction.DELETE:
                schedules.remove(transaction, schedule_id)
            else:
                schedules.change(transaction, schedule_id, **changes)
            after = replace(before, **changes)
            was_so_already = action is ScheduleAction.PAUSE and before.paused
            if owner and not owner.deleted and owner.id != member.id and not was_so_already:
                notify(transaction, before.owner, _notice(member, action, after))
            refresh_home(transaction, now, before.owner)
            return after

        return await commit(self.engine.database, record, receipt)

    async def edit(
        self, member: Member, schedule_id: str, edit: ScheduleEdit, receipt: Receipt[Schedule] = NO_RECEIPT
    ) -> Schedule:
        """Its last result stays. It runs in its owner's name, so an admin may only hand it over."""
        found = await self.to_manage(Actor(member), schedule_id)
        check_full_member(member)
        heir = await self._heir(edit.owner, found) if edit.owner not in (None, found.owner) else None

        def record(transaction: Transaction) -> Schedule:
            before, now = _locked(transaction, schedule_id), self.engine.clock.now()
            if (changes := edit.changes_to(before, now)) and member.id != before.owner:
                raise Refused(f"Only its owner can edit a {before.noun}. An admin can take it over first.")
            if heir and heir.id == member.id:
                return self._hand_over(transaction, before, heir)
            # Nobody can accept a text that they were not shown.
            changes["offered_to"] = heir.id if heir else None
            after = replace(before, **changes)
            if changes.keys() & {"goal", "cadence", "condition"}:
                self._check_has_room(after, transaction.connection)
            schedules.change(transaction, schedule_id, **changes)
            refresh_home(transaction, now, before.owner)
            return after

        return await commit(self.engine.database, record, receipt)

    async def _heir(self, user_id: str | None, schedule: Schedule) -> Member:
        heir = await self.workspace.member(user_id or "", fresh=True)
        if not (heir and heir.is_full and await self.workspace.can_see(heir, schedule.channel)):
            raise Refused("Its new owner must be a full member who can read its conversation.")
        return heir

    async def _accept(
        self, member: Member, schedule_id: str, seen: str, receipt: Receipt[Schedule]
    ) -> Schedule:
        withdrawn = Refused("That offer no longer stands.")
        found = await self.with_id(schedule_id)
        if found is None or found.offered_to != member.id:
            raise withdrawn
        await self.access.check_may_start(member, found.channel)

        def record(transaction: Transaction) -> Schedule:
            before = _locked(transaction, schedule_id)
            if (before.offered_to, before.digest) != (member.id, seen):
                raise withdrawn
            return self._hand_over(transaction, before, member)

        return await commit(self.engine.database, record, receipt)

    def _hand_over(self, transaction: Transaction, before: Schedule, heir: Member) -> Schedule:
        after = replace(before, owner=heir.id, offered_to=None)
        self._check_has_room(after, transaction.connection)
        schedules.change(transaction, before.id, owner=heir.id, offered_to=None)
        text = f"{heir.name} has taken over your {before.noun} “{one_line(before.goal, 100)}”."
        notify(transaction, before.owner, PlainNotice(text=text))
        refresh_home(transaction, self.engine.clock.now(), before.owner, heir.id)
        return after

    async def _run_now(self, member: Member, found: Schedule, receipt: Receipt[Schedule]) -> Schedule:
        if not found.cadence:
            raise Refused("A trigger needs a message to work on, so it cannot be run by hand.")
        if member.id != found.owner:
            raise Refused("Only its owner can run a schedule now, since it runs in their name.")
        await self.access.check_may_start(member, found.channel)
        people = await self.availability.of_mentioned(found.mentioned)

        def start(transaction: Transaction) -> Schedule:
            schedule = _locked(transaction, found.id)
            if self.scheduler.is_open(transaction, schedule.last_run):
                raise Refused("Its last run is still open. Stop that one first, or let it finish.")
            # Whoever asks for a run expects to see it.
            self.scheduler.start_run(
                transaction, replace(schedule, quiet=False), member, self.engine.clock.now(), people
            )
            return _locked(transaction, found.id)

        return await commit(self.engine.database, start, receipt)

    async def _check_may_resume(self, schedule: Schedule) -> None:
        if not schedule.paused:
            raise Refused("That schedule is not paused.")
        owner = await self.workspace.member(schedule.owner, fresh=True)
        if owner is None or owner.deleted:
            raise Refused("Its owner's account is deactivated. An admin can take it over under Edit.")
        await self.access.check_may_start(owner, schedule.channel)

    async def with_id(self, schedule_id: str) -> Schedule | None:
        """Returns it for Cord's own use. Use `to_manage` before showing it to a person."""
        return await self.engine.database.read(lambda connection: schedules.with_id(connection, schedule_id))


def check_is_ahead(cadence: Cadence, now: float) -> float:
    """Returns its first due time."""
    if (due := cadence.next_after(now)) == math.inf:
        raise Refused(f"That would never run, since it has no time still to come: {cadence}.")
    return due


def _locked(transaction: Transaction, schedule_id: str) -> Schedule:
    if found := schedules.with_id(transaction.connection, schedule_id, lock=True):
        return found
    raise Refused(_GONE)


def _is_same(one: Schedule, other: Schedule, now: float) -> bool:
    """Two cadences are compared by their times, since one rule can be written in several ways."""
    if one.text.casefold().split() != other.text.casefold().split():
        return False
    if one.cadence and other.cadence:
        times = one.cadence.upcoming(now, TIMES_COMPARED)
        return bool(times) and times == other.cadence.upcoming(now, TIMES_COMPARED)
    return bool(one.condition and other.condition and one.condition.is_same(other.condition))


def _skipping(schedule: Schedule, seen: str, now: float) -> schedules.ScheduleUpdate:
    if schedule.paused or schedule.next_at is None:
        raise Refused("It has no next run to skip.")
    if seen not in ("", f"{schedule.next_at:.0f}"):
        raise Refused("That run has already started or been skipped. /cord schedules shows the next.")
    return next_time(schedule.cadence, max(schedule.next_at, now))


def _notice(by: Member, action: ScheduleAction, schedule: Schedule) -> ScheduleChanged | PlainNotice:
    """The owner of a deleted schedule gets its text, so that they can make it again."""
    if action is ScheduleAction.SKIP:
        return PlainNotice(text=f"{by.name} skipped the next run of “{one_line(schedule.goal, 100)}”.")
    if action is not ScheduleAction.DELETE:
        return ScheduleChanged(schedule=schedule, by=by.name)
    text = f"{by.name} deleted a {schedule.noun} of yours. It was: {schedule.rule}."
    return PlainNotice(text=text, typed=schedule.text)
