"""Creating, listing, pausing, resuming and deleting schedules."""

import re
import secrets
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from cordbot.cadence import Cadence
from cordbot.engine.starting import check_goal
from cordbot.errors import Refused
from cordbot.interfaces.slack import home_refresh, private_replies, reading
from cordbot.interfaces.slack.playbooks import library
from cordbot.interfaces.slack.private_replies import ReplyTarget
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.schedules import phrases
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views import schedules as views
from cordbot.interfaces.slack.views.blocks import Message
from cordbot.interfaces.slack.views.text import line
from cordbot.records import Schedule
from cordbot.services.people import Member
from cordbot.store import schedules
from cordbot.store.database import Transaction

MAX_PER_PERSON = 100
_GONE = "There is no such schedule. It may have been deleted."


async def create_as_typed(task: Task, match: re.Match[str]) -> None:
    if reading.carries_files(task.request):
        raise Refused("A schedule cannot keep files. Put what it needs into its goal.")
    cadence = phrases.cadence_in(match, (await task.author()).timezone)
    await _create(task, cadence, match["goal"])


async def create_from_form(task: Task) -> None:
    await _create(
        task, TypeAdapter(Cadence).validate_python(task.request.fields["cadence"]), task.request.text
    )


async def show_list(task: Task, _: re.Match[str]) -> None:
    author, channel = await task.author(), task.request.channel
    if task.bot.access.is_unwelcome(author, channel):
        raise Refused("Cord does not show its schedules to people from other organisations here.")
    found = await task.bot.database.read(lambda connection: schedules.listed(connection, author.id, channel))
    await task.finish(views.listing(found, author, channel))


async def steer_as_typed(task: Task, match: re.Match[str]) -> None:
    await _steer(task, match["verb"].lower(), match["id"].lower())


async def steer_by_button(task: Task) -> None:
    await _steer(task, task.request.fields["verb"], task.request.fields["id"])


async def _create(task: Task, cadence: Cadence, text: str) -> None:
    bot, author, channel, fields = (
        task.bot,
        await task.author(),
        await task.conversation(),
        task.request.fields,
    )
    asked = await reading.read_request(bot, replace(task.request, text=text), channel)
    plan = await reading.read_typed(bot, fields.get("background", ""), channel)
    check_goal(asked.words)
    await library.check_may_leave(bot, fields.get("saved_in"), channel)
    await bot.access.check_may_start(author, channel)
    now = bot.clock.now()
    schedule = Schedule(
        id=secrets.token_hex(4),
        owner=author.id,
        channel=channel,
        goal=asked.words.strip(),
        plan=f"{plan.words}\n{asked.inert_extras}".strip(),
        mentioned=tuple(dict.fromkeys((*asked.mentioned, *plan.mentioned))),
        cadence=cadence,
        created_at=now,
        next_at=cadence.next_after(now),
        wake_at=cadence.next_after(now),
    )

    def add(transaction: Transaction) -> None:
        if len(schedules.listed(transaction.connection, author.id)) >= MAX_PER_PERSON:
            raise Refused(f"You have {MAX_PER_PERSON} schedules, which is the limit. Delete one first.")
        schedules.add(transaction, schedule)
        home_refresh.refresh_within(bot, transaction, author.id)

    await task.finish(views.changed("Scheduled.", schedule, author), change=add)


async def _steer(task: Task, verb: str, schedule_id: str) -> None:
    bot, author = task.bot, await task.author()
    schedule = await bot.database.read(lambda connection: schedules.with_id(connection, schedule_id))
    if schedule is None or not (
        schedule.owner == author.id or await bot.people.can_see(author, schedule.channel)
    ):
        raise Refused(_GONE)
    if not (schedule.owner == author.id or author.admin):
        raise Refused(f"Only its owner or an admin can {verb} a schedule.")
    values: dict[str, Any] = {}
    if verb == "delete":
        said = replies.told("That schedule is deleted.", f"{schedule.goal}\n\n{schedule.plan}".strip())
    elif verb == "pause":
        why = schedule.paused or f"{author.name} paused it."
        values = {"paused": why, "wake_at": None}
        said = [views.changed("Paused.", replace(schedule, paused=why), author)]
    else:
        due = await _resumed_at(task, schedule)
        values = {"paused": "", "next_at": due, "wake_at": due, "wrapping_since": None}
        said = [views.changed("Resumed.", replace(schedule, paused="", next_at=due), author)]
    news = await _for_its_owner(task, verb, schedule, replace(schedule, **values))

    def record(transaction: Transaction) -> None:
        private_replies.tell_within(transaction, ReplyTarget(schedule.owner), *news)
        if values:
            schedules.change(transaction, schedule_id, **values)
        else:
            schedules.remove(transaction, schedule_id)
        home_refresh.refresh_within(bot, transaction, schedule.owner)

    # App Home shows the outcome by itself.
    await task.finish(*(said if task.request.channel or verb == "delete" else ()), change=record)


async def _for_its_owner(task: Task, verb: str, before: Schedule, after: Schedule) -> list[Message]:
    """What to tell the owner when someone else has changed their schedule."""
    author, owner = await task.author(), await task.bot.people.member(before.owner)
    if owner is None or owner.deleted or owner.id == author.id or (verb == "pause" and before.paused):
        return []
    lead = f"{line(author.name, 60, 'hidden')} {verb}d a schedule of yours."
    if verb != "delete":
        return [views.changed(lead, after, owner)]
    when = line(str(before.cadence), 200)
    return replies.with_text_back(f"{lead} It was: {when}.", f"{before.goal}\n\n{before.plan}".strip())


async def _resumed_at(task: Task, schedule: Schedule) -> float:
    """What was missed during a pause is not made up."""
    if not schedule.paused:
        raise Refused("That schedule is not paused.")
    owner: Member | None = await task.bot.people.member(schedule.owner, fresh=True)
    if owner is None or owner.deleted:
        raise Refused("Its owner's account is deactivated. Delete it, and schedule its goal as your own.")
    await task.bot.access.check_may_start(owner, schedule.channel)
    return schedule.cadence.next_after(task.bot.clock.now())
