"""Schedules: goals that run again and again.

A schedule runs once for however many due times have passed, and never beside its previous run.
"""

import contextlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import partial
from zoneinfo import ZoneInfo

import structlog

from cordbot.cadence import Cadence
from cordbot.engine.engine import Command, Engine
from cordbot.engine.starting import NewRun, check_goal, start_within
from cordbot.errors import NoSuchRun, Refused, Rejected
from cordbot.outbox_payloads import PlainNotice, ScheduleChanged, ScheduleOrphaned
from cordbot.records import Schedule
from cordbot.services.access import Access
from cordbot.services.inbox import ScheduleDue
from cordbot.services.outbox import notify, refresh_home
from cordbot.services.playbooks import Playbooks
from cordbot.services.transactions import NO_RECEIPT, Receipt, commit
from cordbot.services.workspace import Member, Workspace
from cordbot.settings import Config
from cordbot.store import inbox, schedules
from cordbot.store.database import Transaction
from cordbot.tree import controls
from cordbot.tree.model import Person, Place
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import links_in

MAX_PER_PERSON = 100
MAX_WOKEN_AT_ONCE = 50
MAX_RESULT_LENGTH = 100_000
WRAP_UP_POLL_SECONDS = 2
RETRY_SECONDS = 60
# After this long, a start that went missing is asked for again, and a run that has not wrapped up is stopped.
GRACE_SECONDS = 15 * 60
# A late run that would be wrapped up sooner than this is left to the next due time.
MIN_RUN_SECONDS = 4 * 3_600
_ITS_SCHEDULE = Person("schedule", "Its schedule", admin=True)
log = structlog.get_logger()


class ScheduleAction(StrEnum):
    PAUSE = "pause"
    RESUME = "resume"
    DELETE = "delete"


@dataclass(frozen=True)
class NewSchedule:
    channel: str
    cadence: Cadence
    goal: str
    plan: str = ""
    mentioned: tuple[Person, ...] = ()
    # The conversation of the playbook that it is made from, if there is one.
    saved_in: str | None = None


@dataclass(frozen=True)
class Schedules:
    engine: Engine
    workspace: Workspace
    access: Access
    playbooks: Playbooks
    config: Config
    # The interface whose runs these schedules start.
    interface: str

    async def create(
        self, member: Member, new: NewSchedule, receipt: Receipt[Schedule] = NO_RECEIPT
    ) -> Schedule:
        check_goal(new.goal)
        await self.playbooks.check_may_run_in(new.saved_in, new.channel)
        await self.access.check_may_start(member, new.channel)
        now = self.engine.clock.now()
        due = new.cadence.next_after(now)
        schedule = Schedule(
            id=secrets.token_hex(4),
            owner=member.id,
            channel=new.channel,
            goal=new.goal.strip(),
            plan=new.plan.strip(),
            mentioned=tuple(dict.fromkeys(new.mentioned)),
            cadence=new.cadence,
            created_at=now,
            next_at=due,
            wake_at=due,
        )

        def add(transaction: Transaction) -> Schedule:
            if len(schedules.listed(transaction.connection, member.id)) >= MAX_PER_PERSON:
                raise Refused(f"You have {MAX_PER_PERSON} schedules, which is the limit. Delete one first.")
            schedules.add(transaction, schedule)
            refresh_home(transaction, now, member.id)
            return schedule

        return await commit(self.engine.database, add, receipt)

    async def listed(self, member: Member, seen_in: str | None = None) -> list[Schedule]:
        """Returns their schedules, and those of the conversation that the platform says they acted in."""
        if self.access.is_unwelcome(member, seen_in):
            raise Refused("Cord does not show its schedules to people from other organisations here.")
        return await self.engine.database.read(
            lambda connection: schedules.listed(connection, member.id, seen_in)
        )

    async def change(
        self,
        member: Member,
        schedule_id: str,
        action: ScheduleAction,
        receipt: Receipt[Schedule] = NO_RECEIPT,
    ) -> Schedule:
        """Pauses, resumes or deletes a schedule. If it is someone else's, they are told."""
        before = await self._with_id(schedule_id)
        if before is None or not (
            before.owner == member.id or await self.workspace.can_see(member, before.channel)
        ):
            raise Refused("There is no such schedule. It may have been deleted.")
        if not member.may_manage(before.owner):
            raise Refused(f"Only its owner or an admin can {action} a schedule.")
        changes = schedules.ScheduleUpdate()
        if action is ScheduleAction.PAUSE:
            changes.update({"paused": before.paused or f"{member.name} paused it.", "wake_at": None})
        elif action is ScheduleAction.RESUME:
            await self._check_may_resume(before)
            # What was missed during the pause is not made up.
            changes = _next_time(before, self.engine.clock.now()) | {"paused": ""}
        after = replace(before, **changes)
        owner = await self.workspace.member(before.owner)
        was_so_already = action is ScheduleAction.PAUSE and before.paused
        is_news = owner and not owner.deleted and owner.id != member.id and not was_so_already

        def record(transaction: Transaction) -> Schedule:
            if action is ScheduleAction.DELETE:
                schedules.remove(transaction, schedule_id)
            else:
                schedules.change(transaction, schedule_id, **changes)
            if is_news:
                notify(transaction, before.owner, _notice(member, action, after))
            refresh_home(transaction, self.engine.clock.now(), before.owner)
            return after

        return await commit(self.engine.database, record, receipt)

    async def started(self, run_id: str) -> bool:
        """Says whether a schedule started this run."""
        return await self.engine.database.read(partial(schedules.started, run_id=run_id))

    def pause_after_lost_run(self, transaction: Transaction, channel_id: str, run_id: str, why: str) -> None:
        """Pauses the schedule, if any, whose last run has just had to leave its channel."""
        for schedule in schedules.last_run_as(transaction.connection, channel_id, run_id):
            self._halt(schedule, why, transaction)

    async def queue_due(self, now: float) -> float | None:
        """Queues a call of `start_due` for each schedule that is due, and returns the earliest wake time."""
        database = self.engine.database
        due_at = await database.read(schedules.next_due)
        if due_at is not None and due_at <= now:
            for each in await database.read(
                lambda connection: schedules.due(connection, now, MAX_WOKEN_AT_ONCE)
            ):
                await database.write(partial(self._wake, each, now))
        return due_at

    async def start_due(self, schedule_id: str, receipt: Receipt[None] = NO_RECEIPT) -> None:
        """Starts a due schedule's run, or pauses the schedule if its owner may no longer start one there."""
        change = await self._what_is_due(schedule_id)
        try:
            await commit(self.engine.database, change, receipt)
        except Refused:  # Its owner has started too many runs this minute.
            await commit(self.engine.database, partial(self._retry_soon, schedule_id), receipt)

    async def _what_is_due(self, schedule_id: str) -> Callable[[Transaction], None]:
        schedule = await self._with_id(schedule_id)
        if schedule is None or not self._is_due(schedule):
            return lambda _: None
        owner = await self.workspace.member(schedule.owner, fresh=True)
        if owner is None or owner.deleted:
            return partial(self._pause_orphan, schedule, owner, await self._takes_posts(schedule.channel))
        try:
            await self.access.check_may_start(owner, schedule.channel)
        except Refused as refusal:
            return partial(self._halt, schedule, str(refusal))
        return partial(self._start, schedule_id, owner)

    def _wake(self, schedule_id: str, now: float, transaction: Transaction) -> None:
        schedule = schedules.with_id(transaction.connection, schedule_id, lock=True)
        if schedule is None or schedule.wake_at is None or schedule.wake_at > now:
            return  # Another process was first.
        if schedule.cadence.next_after(now) < now + MIN_RUN_SECONDS:
            schedules.change(transaction, schedule_id, **_next_time(schedule, now))
            return
        since = schedule.wrapping_since or now

        def wrap_up(command: Command) -> None:
            if now < since + GRACE_SECONDS:
                controls.wrap_up(command.tree, "The next scheduled run is due.")
            else:
                controls.stop(command.tree, _ITS_SCHEDULE)

        if schedule.last_run and self._is_open(transaction, schedule.last_run):
            self.engine.command_within(transaction, schedule.last_run, wrap_up)
            schedules.change(
                transaction, schedule_id, wake_at=now + WRAP_UP_POLL_SECONDS, wrapping_since=since
            )
            return
        lane = f"schedule:{schedule_id}"
        inbox.add(transaction, ScheduleDue(schedule_id).as_item(f"{lane}:{now}", lane, now))
        schedules.change(transaction, schedule_id, wake_at=now + GRACE_SECONDS)

    def _retry_soon(self, schedule_id: str, transaction: Transaction) -> None:
        schedule = schedules.with_id(transaction.connection, schedule_id, lock=True)
        if schedule and self._is_due(schedule):
            schedules.change(transaction, schedule_id, wake_at=self.engine.clock.now() + RETRY_SECONDS)

    def _start(self, schedule_id: str, owner: Member, transaction: Transaction) -> None:
        schedule = schedules.with_id(transaction.connection, schedule_id, lock=True)
        if schedule is None or not self._is_due(schedule):
            return
        now = self.engine.clock.now()
        if schedule.last_run and self._is_open(transaction, schedule.last_run):
            schedules.change(transaction, schedule_id, wake_at=now)  # A redo has just opened it again.
            return
        result_run, result = self._last_result(transaction, schedule)
        standing = f"This goal is on a schedule: {schedule.cadence}."
        new = NewRun(
            goal=schedule.goal,
            owner=self.interface,
            requester=owner.person,
            origin=f"{schedules.ORIGIN}{schedule_id}:{schedule.next_at}",
            place=Place(schedule.channel),
            background="\n\n".join(filter(None, (schedule.plan, standing, result))),
            mentioned=schedule.mentioned,
            links=links_in(schedule.plan),
            timezone=schedule.cadence.zone,
        )
        run_id = start_within(self.engine, transaction, new)
        changes = _next_time(schedule, now) | {"last_run": run_id, "result_run": result_run}
        schedules.change(transaction, schedule_id, **changes)

    def _last_result(self, transaction: Transaction, schedule: Schedule) -> tuple[str | None, str]:
        """Returns the latest run with a result, and that result. Deleting a run leaves no copy behind."""

        def result_of(command: Command) -> str:
            run, result = command.tree.run, as_text(command.tree.root.result)
            # A run that had to move to a DM may hold what the channel must not read.
            if not (result and run.place and run.place.channel == schedule.channel):
                return ""
            day = datetime.fromtimestamp(run.created_at, ZoneInfo(run.timezone))
            cut = "\n[The rest is left out.]" if len(result) > MAX_RESULT_LENGTH else ""
            return f"Its last result, from {day:%A %Y-%m-%d}, to build on:\n{result[:MAX_RESULT_LENGTH]}{cut}"

        for run_id in filter(None, (schedule.last_run, schedule.result_run)):
            with contextlib.suppress(NoSuchRun):
                if result := self.engine.command_within(transaction, run_id, result_of):
                    return run_id, result
        return None, ""

    def _halt(self, schedule: Schedule, why: str, transaction: Transaction) -> None:
        """Pauses a schedule that cannot run, and tells its owner why."""
        schedules.change(transaction, schedule.id, paused=why, wake_at=None)
        notify(transaction, schedule.owner, ScheduleChanged(schedule=replace(schedule, paused=why), by=None))
        refresh_home(transaction, self.engine.clock.now(), schedule.owner)

    def _pause_orphan(
        self, schedule: Schedule, owner: Member | None, tell_channel: bool, transaction: Transaction
    ) -> None:
        log.warning(
            "schedule paused, since its owner is gone", schedule=schedule.id, channel=schedule.channel
        )
        schedules.change(transaction, schedule.id, paused="Its owner's account is deactivated.", wake_at=None)
        if tell_channel:
            notify(
                transaction,
                schedule.channel,
                ScheduleOrphaned(schedule=schedule, owner=owner.person if owner else None),
            )

    async def _takes_posts(self, channel_id: str) -> bool:
        """Says whether a notice posted there would reach anyone but the schedule's owner."""
        try:
            channel = await self.workspace.channel(channel_id, fresh=True)
        except Rejected:
            return False
        return not (channel.is_archived or channel.is_dm)

    async def _check_may_resume(self, schedule: Schedule) -> None:
        if not schedule.paused:
            raise Refused("That schedule is not paused.")
        owner = await self.workspace.member(schedule.owner, fresh=True)
        if owner is None or owner.deleted:
            raise Refused("Its owner's account is deactivated. Delete it, and schedule its goal as your own.")
        await self.access.check_may_start(owner, schedule.channel)

    async def _with_id(self, schedule_id: str) -> Schedule | None:
        return await self.engine.database.read(lambda connection: schedules.with_id(connection, schedule_id))

    def _is_due(self, schedule: Schedule) -> bool:
        return not schedule.paused and schedule.next_at <= self.engine.clock.now()

    def _is_open(self, transaction: Transaction, run_id: str) -> bool:
        try:
            return self.engine.command_within(transaction, run_id, lambda command: not command.tree.finished)
        except NoSuchRun:
            return False


def _next_time(schedule: Schedule, now: float) -> schedules.ScheduleUpdate:
    """Returns the changes that make a schedule wait for its next due time."""
    due = schedule.cadence.next_after(now)
    return {"next_at": due, "wake_at": due, "wrapping_since": None}


def _notice(by: Member, action: ScheduleAction, schedule: Schedule) -> ScheduleChanged | PlainNotice:
    """The owner of a deleted schedule gets its text, so that they can make it again."""
    if action is not ScheduleAction.DELETE:
        return ScheduleChanged(schedule=schedule, by=by.name)
    text = f"{by.name} deleted a schedule of yours. It was: {schedule.cadence}."
    return PlainNotice(text=text, typed=schedule.text)
