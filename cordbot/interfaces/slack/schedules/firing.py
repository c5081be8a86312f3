"""Runs a schedule once for however many due times have passed, and never beside its previous run."""

import contextlib
from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import structlog

from cordbot.engine.engine import Command
from cordbot.engine.starting import NewRun, links_in, start_within
from cordbot.errors import NoSuchRun, Refused, Rejected
from cordbot.interfaces.slack import home_refresh, private_replies
from cordbot.interfaces.slack.bot import OWNER, Bot
from cordbot.interfaces.slack.private_replies import ReplyTarget
from cordbot.interfaces.slack.requests import Request, Task
from cordbot.interfaces.slack.views import schedules as views
from cordbot.messages import OutgoingMessage
from cordbot.records import InboxItem, Schedule
from cordbot.services.people import Member
from cordbot.store import inbox, outbox, schedules
from cordbot.store.database import Transaction
from cordbot.tree import controls
from cordbot.tree.model import Person, Place
from cordbot.tree.results import as_text

AT_ONCE = 50
LOOK_AGAIN_SECONDS = 2
RETRY_SECONDS = 60
# After this long, a start that went missing is asked for again, and a run that has not wrapped up is stopped.
PATIENCE_SECONDS = 15 * 60
# A late run that would be wrapped up sooner than this is left to the next due time.
SHORTEST_RUN_SECONDS = 4 * 3_600
MAX_RESULT_LENGTH = 100_000
_ITS_SCHEDULE = Person("schedule", "Its schedule", admin=True)
log = structlog.get_logger()


async def queue_due(bot: Bot, now: float) -> float | None:
    due_at = await bot.database.read(schedules.next_due)
    if due_at is not None and due_at <= now:
        for each in await bot.database.read(lambda connection: schedules.due(connection, now, AT_ONCE)):
            await bot.database.write(partial(_wake, bot, each, now))
    return due_at


async def start_due(task: Task) -> None:
    bot, schedule_id = task.bot, task.request.fields["id"]
    schedule = await bot.database.read(lambda connection: schedules.with_id(connection, schedule_id))
    if schedule is None or not _is_due(bot, schedule):
        return await task.finish()
    owner = await bot.people.member(schedule.owner, fresh=True)
    if owner is None or owner.deleted:
        return await _pause_orphan(task, schedule, owner)
    try:
        await bot.access.check_may_start(owner, schedule.channel)
    except Refused as refusal:
        return await task.finish(change=partial(pause, bot, schedule, str(refusal)))
    try:
        return await task.finish(change=partial(_start, bot, schedule_id, owner))
    except Refused:  # Its owner has started too many runs this minute.
        soon = bot.clock.now() + RETRY_SECONDS
        return await task.finish(change=partial(_wake_at, bot, schedule_id, soon))


def pause(bot: Bot, schedule: Schedule, why: str, transaction: Transaction) -> None:
    """And tell its owner."""
    schedules.change(transaction, schedule.id, paused=why, wake_at=None)
    private_replies.tell_within(
        transaction, ReplyTarget(schedule.owner), views.changed_for_owner(replace(schedule, paused=why), None)
    )
    home_refresh.refresh_within(bot, transaction, schedule.owner)


def _wake(bot: Bot, schedule_id: str, now: float, transaction: Transaction) -> None:
    schedule = schedules.with_id(transaction.connection, schedule_id, lock=True)
    if schedule is None or schedule.wake_at is None or schedule.wake_at > now:
        return  # Another process was first.
    if (due := schedule.cadence.next_after(now)) < now + SHORTEST_RUN_SECONDS:
        schedules.change(transaction, schedule_id, next_at=due, wake_at=due, wrapping_since=None)
        return
    since = schedule.wrapping_since or now

    def wrap_up(command: Command) -> None:
        if now < since + PATIENCE_SECONDS:
            controls.wrap_up(command.tree, "The next scheduled run is due.")
        else:
            controls.stop(command.tree, _ITS_SCHEDULE)

    if schedule.last_run and _is_open(bot, transaction, schedule.last_run):
        bot.engine.command_within(transaction, schedule.last_run, wrap_up)
        schedules.change(transaction, schedule_id, wake_at=now + LOOK_AGAIN_SECONDS, wrapping_since=since)
        return
    lane, request = f"schedule:{schedule_id}", Request("", schedule.channel, "", fields={"id": schedule_id})
    inbox.add(transaction, InboxItem(f"{lane}:{now}", lane, "schedule_due", asdict(request), now))
    schedules.change(transaction, schedule_id, wake_at=now + PATIENCE_SECONDS)


def _wake_at(bot: Bot, schedule_id: str, at: float, transaction: Transaction) -> None:
    schedule = schedules.with_id(transaction.connection, schedule_id, lock=True)
    if schedule and _is_due(bot, schedule):
        schedules.change(transaction, schedule_id, wake_at=at)


def _start(bot: Bot, schedule_id: str, owner: Member, transaction: Transaction) -> None:
    schedule, now = schedules.with_id(transaction.connection, schedule_id, lock=True), bot.clock.now()
    if schedule is None or not _is_due(bot, schedule):
        return
    if schedule.last_run and _is_open(bot, transaction, schedule.last_run):
        schedules.change(transaction, schedule_id, wake_at=now)  # A redo has just opened it again.
        return
    cadence = schedule.cadence
    result_run, result = _last_result(bot, transaction, schedule)
    standing = f"This goal is on a schedule: {cadence}."
    new = NewRun(
        goal=schedule.goal,
        owner=OWNER,
        requester=owner.person,
        origin=f"{schedules.ORIGIN}{schedule_id}:{schedule.next_at}",
        place=Place(schedule.channel),
        background="\n\n".join(filter(None, (schedule.plan, standing, result))),
        mentioned=schedule.mentioned,
        links=links_in(schedule.plan),
        timezone=cadence.zone,
        instructions=bot.config.channel(schedule.channel).instructions,
    )
    run_id, due = start_within(bot.engine, transaction, new), cadence.next_after(now)
    runs = {"last_run": run_id, "result_run": result_run}
    schedules.change(transaction, schedule_id, next_at=due, wake_at=due, wrapping_since=None, **runs)


def _is_due(bot: Bot, schedule: Schedule) -> bool:
    return not schedule.paused and schedule.next_at <= bot.clock.now()


def _is_open(bot: Bot, transaction: Transaction, run_id: str) -> bool:
    try:
        return bot.engine.command_within(transaction, run_id, lambda command: not command.tree.finished)
    except NoSuchRun:
        return False


def _last_result(bot: Bot, transaction: Transaction, schedule: Schedule) -> tuple[str | None, str]:
    """It is read from its run, so deleting a run leaves no copy behind."""

    def told(command: Command) -> str:
        run, result = command.tree.run, as_text(command.tree.root.result)
        # A run that had to move to a DM may hold what the channel must not read.
        if not (result and run.place and run.place.channel == schedule.channel):
            return ""
        day = datetime.fromtimestamp(run.created_at, ZoneInfo(run.timezone))
        cut = "\n[The rest is left out.]" if len(result) > MAX_RESULT_LENGTH else ""
        return f"Its last result, from {day:%A %Y-%m-%d}, to build on:\n{result[:MAX_RESULT_LENGTH]}{cut}"

    for run_id in filter(None, (schedule.last_run, schedule.result_run)):
        with contextlib.suppress(NoSuchRun):
            if result := bot.engine.command_within(transaction, run_id, told):
                return run_id, result
    return None, ""


async def _pause_orphan(task: Task, schedule: Schedule, owner: Member | None) -> None:
    """With no owner to tell, its channel is told."""
    bot, why = task.bot, "Its owner's account is deactivated."
    log.warning("schedule paused, since its owner is gone", schedule=schedule.id, channel=schedule.channel)
    try:
        info = await bot.people.channel(schedule.channel, fresh=True)
        may_post = not (info.is_archived or info.is_dm)
    except Rejected:
        may_post = False

    def record(transaction: Transaction) -> None:
        schedules.change(transaction, schedule.id, paused=why, wake_at=None)
        if may_post:
            message = private_replies.prerendered(views.orphaned(schedule, owner.person if owner else None))
            outbox.queue(transaction, OutgoingMessage(task.item.key, schedule.channel, message))

    await task.finish(change=record)
