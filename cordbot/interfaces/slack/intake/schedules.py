"""Carries out typed commands, forms and buttons that concern schedules."""

import re
from dataclasses import replace

from cordbot.cadence import Cadence
from cordbot.errors import Refused
from cordbot.interfaces.slack import reading
from cordbot.interfaces.slack.intake import schedule_phrases
from cordbot.interfaces.slack.requests import ScheduleButton, ScheduleForm, Task
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views import schedules as views
from cordbot.interfaces.slack.views.blocks import Message
from cordbot.records import Schedule
from cordbot.services.schedules import NewSchedule, ScheduleAction
from cordbot.services.transactions import Receipt


async def create_as_typed(task: Task, match: re.Match[str]) -> None:
    if reading.carries_files(task.request):
        raise Refused("A schedule cannot keep files. Put what it needs into its goal.")
    cadence = schedule_phrases.cadence_in(match, (await task.author()).timezone)
    await _create(task, cadence, match["goal"])


async def create_from_form(task: Task[ScheduleForm]) -> None:
    form = task.request
    await _create(task, form.cadence, form.text, form.background, form.saved_in)


async def show_list(task: Task, _: re.Match[str]) -> None:
    author, channel = await task.author(), task.request.channel
    await task.finish(
        views.listing(await task.bot.services.schedules.listed(author, channel), author, channel)
    )


async def change_as_typed(task: Task, match: re.Match[str]) -> None:
    await _change(task, ScheduleAction(match["verb"].lower()), match["id"].lower())


async def change_by_button(task: Task[ScheduleButton]) -> None:
    await _change(task, task.request.verb, task.request.id)


async def _create(
    task: Task, cadence: Cadence, text: str, background: str = "", saved_in: str | None = None
) -> None:
    bot, author, channel = task.bot, await task.author(), await task.conversation()
    goal = await reading.read_request(bot, replace(task.request, text=text), channel)
    plan = await reading.read_typed(bot, background, channel)
    mentioned = (*goal.mentioned, *plan.mentioned)
    new = NewSchedule(channel, cadence, goal.words, f"{plan.words}\n{goal.inert_extras}", mentioned, saved_in)
    receipt: Receipt[Schedule] = task.receipt(
        about=lambda schedule: [views.changed("Scheduled.", schedule, author)]
    )
    await bot.services.schedules.create(author, new, receipt)


async def _change(task: Task, action: ScheduleAction, schedule_id: str) -> None:
    author = await task.author()

    def outcome(schedule: Schedule) -> list[Message]:
        if action is ScheduleAction.DELETE:
            return replies.told("That schedule is deleted.", schedule.text)
        if not task.request.channel:
            return []  # App Home shows the outcome by itself.
        return [views.changed("Paused." if schedule.paused else "Resumed.", schedule, author)]

    await task.bot.services.schedules.change(author, schedule_id, action, task.receipt(about=outcome))
