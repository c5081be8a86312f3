"""Starts schedules' runs when they are due, and pauses those that can no longer run.

A schedule runs once for however many due times have passed, and never beside its previous run.
"""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import structlog

from cordbot.cadence import Cadence
from cordbot.engine.engine import Command, Engine
from cordbot.engine.starting import NewRun, start_within
from cordbot.errors import NoSuchRun, Refused, Rejected
from cordbot.outbox_payloads import ScheduleChanged, ScheduleOrphaned
from cordbot.records import Schedule
from cordbot.services.access import Access
from cordbot.services.availability import Availability
from cordbot.services.inbox import ScheduleDue
from cordbot.services.outbox import notify, refresh_home
from cordbot.services.transactions import NO_RECEIPT, Receipt, commit
from cordbot.services.workspace import Member, Workspace
from cordbot.store import inbox, schedules
from cordbot.store.database import Transaction
from cordbot.tree import controls
from cordbot.tree.model import Person, Place
from cordbot.tree.quiet_runs import NOTHING_TO_REPORT, has_something_to_report
from cordbot.tree.recall import without_citations
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import links_in

MAX_WOKEN_AT_ONCE = 50
MAX_RESULT_LENGTH = 100_000
WRAP_UP_POLL_SECONDS = 2
RETRY_SECONDS = 60
# After this long, a start that went missing is asked for again, and a run that has not wrapped up is stopped.
GRACE_SECONDS = 15 * 60
# A late run that would wrap up sooner than this, and than half a period, is left to the next due time.
MIN_RUN_SECONDS = 4 * 3_600
# A schedule that has ended stays in its list for this long.
ENDED_KEPT_SECONDS = 14 * 86_400
_ITS_SCHEDULE = Person("schedule", "Its schedule", admin=True)
log = structlog.get_logger()


@dataclass(frozen=True)
class Scheduler:
    engine: Engine
    workspace: Workspace
    access: Access
    # The interface whose runs it starts.
    interface: str
    availability: Availability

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

    async def owner_or_pause(self, schedule: Schedule) -> Member | Callable[[Transaction], None]:
        """Returns its owner if they may still start a run there, or else the change that pauses it."""
        owner = await self.workspace.member(schedule.owner, fresh=True)
        if owner is None or owner.deleted:
            return partial(self._pause_orphan, schedule, owner, await self._takes_posts(schedule.channel))
        try:
            await self.access.check_may_start(owner, schedule.channel)
        except Refused as refusal:
            return partial(self._halt, schedule, str(refusal))
        return owner

    def start_run(
        self, transaction: Transaction, schedule: Schedule, owner: Member, due: float | None, people: str
    ) -> None:
        assert schedule.cadence
        result_run, result = self._last_result(transaction, schedule)
        standing = f"This goal is on a schedule: {schedule.cadence}."
        if schedule.quiet:
            standing += f" If nothing needs anyone's attention, reply only {NOTHING_TO_REPORT}"
        new = NewRun(
            goal=schedule.goal,
            owner=self.interface,
            requester=owner.person,
            origin=f"{schedules.ORIGIN}{schedule.id}:{due}",
            place=Place(schedule.channel),
            background="\n\n".join(filter(None, (schedule.plan, standing, result, people))),
            mentioned=schedule.mentioned,
            links=links_in(schedule.plan),
            timezone=schedule.cadence.zone,
        )
        run_id = start_within(
            self.engine,
            transaction,
            new,
            lambda command: command.tree.change_run(recurring=True, quiet=schedule.quiet),
        )
        now = self.engine.clock.now()
        schedules.change(transaction, schedule.id, last_run=run_id, result_run=result_run, last_ran_at=now)

    def is_open(self, transaction: Transaction, run_id: str | None) -> bool:
        with contextlib.suppress(NoSuchRun):
            if run_id:
                return not self.engine.command_within(transaction, run_id, lambda each: each.tree.finished)
        return False

    async def started(self, run_id: str) -> bool:
        """Says whether a schedule started this run."""
        return await self.engine.database.read(partial(schedules.started, run_id=run_id))

    def pause_after_lost_run(self, transaction: Transaction, channel_id: str, run_id: str, why: str) -> None:
        """Pauses the schedule, if any, whose last run has just had to leave its channel."""
        for schedule in schedules.last_run_as(transaction.connection, channel_id, run_id):
            self._halt(schedule, why, transaction)

    async def _what_is_due(self, schedule_id: str) -> Callable[[Transaction], None]:
        schedule = await self.engine.database.read(lambda db: schedules.with_id(db, schedule_id))
        if schedule is None or not self._is_due(schedule):
            return lambda _: None
        owner = await self.owner_or_pause(schedule)
        if not isinstance(owner, Member):
            return owner
        people = await self.availability.of_mentioned(schedule.mentioned)
        return partial(self._start_if_due, schedule_id, owner, people)

    def _wake(self, schedule_id: str, now: float, transaction: Transaction) -> None:
        schedule = schedules.with_id(transaction.connection, schedule_id, lock=True)
        if schedule is None or schedule.wake_at is None or schedule.wake_at > now:
            return  # Another process was first.
        if schedule.cadence is None or schedule.next_at is None:
            schedules.remove(transaction, schedule_id)  # It ended a while ago.
            return
        half_a_period = (schedule.cadence.next_after(schedule.next_at) - schedule.next_at) / 2
        if schedule.cadence.next_after(now) < now + min(MIN_RUN_SECONDS, half_a_period):
            schedules.change(transaction, schedule_id, **next_time(schedule.cadence, now))
            return
        since = schedule.wrapping_since or now

        def wrap_up(command: Command) -> None:
            if now < since + min(GRACE_SECONDS, half_a_period / 2):
                controls.wrap_up(command.tree, "The next scheduled run is due.")
            else:
                controls.stop(command.tree, _ITS_SCHEDULE)

        if schedule.last_run and self.is_open(transaction, schedule.last_run):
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

    def _start_if_due(self, schedule_id: str, owner: Member, people: str, transaction: Transaction) -> None:
        schedule = schedules.with_id(transaction.connection, schedule_id, lock=True)
        if schedule is None or not self._is_due(schedule):
            return
        now = self.engine.clock.now()
        if schedule.owner != owner.id or self.is_open(transaction, schedule.last_run):
            # It has just been handed over, or a redo has just opened its last run again.
            schedules.change(transaction, schedule_id, wake_at=now)
            return
        self.start_run(transaction, schedule, owner, schedule.next_at, people)
        schedules.change(transaction, schedule_id, **next_time(schedule.cadence, now))

    def _last_result(self, transaction: Transaction, schedule: Schedule) -> tuple[str | None, str]:
        """Returns the latest run with a result, and that result. Deleting a run leaves no copy behind."""

        def result_of(command: Command) -> str:
            run, result = command.tree.run, without_citations(as_text(command.tree.root.result))
            # A run that had to move to a DM may hold what the channel must not read.
            if not (
                has_something_to_report(command.tree) and run.place and run.place.channel == schedule.channel
            ):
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

    def _is_due(self, schedule: Schedule) -> bool:
        due = schedule.next_at
        return not schedule.paused and due is not None and due <= self.engine.clock.now()


def next_time(cadence: Cadence | None, after: float) -> schedules.ScheduleUpdate:
    """Returns the changes that make it wait for its next due time or, with none left, for its removal."""
    if cadence is None:
        return {}
    if (due := cadence.next_after(after)) == math.inf:
        return {"next_at": None, "wake_at": after + ENDED_KEPT_SECONDS, "wrapping_since": None}
    return {"next_at": due, "wake_at": due, "wrapping_since": None}
