"""Hands each request in the inbox to its handler, and tells its author if it is refused."""

from collections.abc import Awaitable, Callable
from functools import partial

from cordbot.engine.partitioned_worker import PartitionedWorker
from cordbot.errors import Unavailable, UserError
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake import (
    catching_up,
    interpret_message,
    notes_and_answers,
    schedules,
    start_run,
    trigger_events,
)
from cordbot.interfaces.slack.mentions import shown
from cordbot.interfaces.slack.pacing import Priority, at_priority
from cordbot.interfaces.slack.reading import as_written
from cordbot.interfaces.slack.requests import (
    Addressed,
    AnswerWithFiles,
    Edited,
    Overheard,
    R,
    Request,
    ScheduleButton,
    ScheduleEditForm,
    ScheduleForm,
    ScheduleProposal,
    Start,
    StartSkipped,
    Task,
)
from cordbot.interfaces.slack.views import replies
from cordbot.records import InboxItem
from cordbot.services.inbox import CatchUp, ScheduleDue
from cordbot.services.transactions import Receipt

_Handler = Callable[[Bot, InboxItem], Awaitable[None]]


def _handling(kind: type[R], handler: Callable[[Task[R]], Awaitable[None]]) -> tuple[str, _Handler]:
    async def handle(bot: Bot, item: InboxItem) -> None:
        task = Task(bot, item, kind.parse(item.payload))
        with at_priority(Priority.INTERACTIVE):
            await (task.finish() if await _is_an_apps_own(task) else handler(task))

    return kind.kind, handle


async def _start_due(bot: Bot, item: InboxItem) -> None:
    await bot.services.scheduler.start_due(ScheduleDue.parse(item.payload).id, Receipt(item))


async def _catch_up(bot: Bot, item: InboxItem) -> None:
    await catching_up.reread_open_threads(bot, CatchUp.parse(item.payload).since)
    await bot.services.inbox.finish(Receipt(item))


_FROM_PEOPLE = dict(
    [
        _handling(Addressed, interpret_message.addressed),
        _handling(Overheard, interpret_message.overheard),
        _handling(Edited, notes_and_answers.edited),
        _handling(Start, start_run.start),
        _handling(AnswerWithFiles, notes_and_answers.answer_with_files),
        _handling(ScheduleForm, schedules.create_from_form),
        _handling(ScheduleEditForm, schedules.edit_from_form),
        _handling(ScheduleProposal, schedules.confirmed),
        _handling(ScheduleButton, schedules.change_by_button),
        _handling(StartSkipped, trigger_events.start_skipped),
    ]
)
_HANDLERS = _FROM_PEOPLE | {
    ScheduleDue.kind: _start_due,
    trigger_events.TriggerSetOff.kind: trigger_events.fire,
    trigger_events.IgnoredMention.kind: trigger_events.explain_to_an_admin,
    CatchUp.kind: _catch_up,
}


def intake(bot: Bot) -> PartitionedWorker:
    return bot.services.inbox.worker(lambda item: _HANDLERS[item.kind](bot, item), partial(_refuse, bot))


async def _is_an_apps_own(task: Task) -> bool:
    """An app's message and a person's through that app differ only in whether their user is a bot."""
    if not task.request.through_app:
        return False
    member = await task.bot.people.member(task.request.user)
    return member is None or member.bot


async def _refuse(bot: Bot, item: InboxItem, error: Exception) -> None:
    if item.kind not in _FROM_PEOPLE or item.kind == Overheard.kind:
        return await bot.services.inbox.finish(Receipt(item))
    if isinstance(error, UserError):
        why = str(error)
    elif isinstance(error, Unavailable):
        why = "Slack did not answer Cord for hours, so this was not done. Please send it again."
    else:
        why = "Cord hit an internal error, which is in its log. Nothing was changed."
    request = Request.parse(item.payload)
    # A message stays where it was written. A command's or a form's text exists nowhere else.
    typed = "" if request.ts else as_written(request.text) if request.encoded else shown(request.text)
    return await Task(bot, item, request).finish(*replies.told(why, typed))
