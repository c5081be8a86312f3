"""Carries out typed commands, forms and buttons that concern schedules."""

import re
import secrets
from dataclasses import replace

from cordbot.cadence import Cadence
from cordbot.errors import Refused
from cordbot.interfaces.slack import private_replies, reading
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake import mistyped_commands, schedule_phrases
from cordbot.interfaces.slack.requests import (
    ScheduleButton,
    ScheduleEditForm,
    ScheduleForm,
    ScheduleProposal,
    Task,
)
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views import schedules as views
from cordbot.interfaces.slack.views.blocks import Message
from cordbot.interfaces.slack.views.text import line
from cordbot.outbox_payloads import OutgoingMessage
from cordbot.records import Schedule
from cordbot.services.access import Actor
from cordbot.services.schedule_words import NotASchedule, understand
from cordbot.services.schedules import NewSchedule, ScheduleAction, ScheduleEdit, check_is_ahead
from cordbot.services.transactions import Receipt
from cordbot.services.workspace import Member

_OUTCOMES = {
    ScheduleAction.PAUSE: "Paused.",
    ScheduleAction.RESUME: "Resumed.",
    ScheduleAction.SKIP: "Skipped.",
    ScheduleAction.RUN: "Started.",
    ScheduleAction.ACCEPT: "It is yours now.",
}


async def create_as_typed(task: Task, match: re.Match[str]) -> None:
    """The plain form needs no model and no confirmation."""
    check_has_no_files(task)
    try:
        cadence = schedule_phrases.cadence_in(match, (await task.author()).timezone)
    except schedule_phrases.Unclear as doubt:
        why = line(str(doubt), 2_000)
        if doubt.readings:
            lead = f"{why} Nothing is scheduled until you say."
            await mistyped_commands.suggest(task, lead, doubt.readings)
        elif not await propose_from_words(task, why):
            await mistyped_commands.suggest_schedule_form(task, why, match.string)
    else:
        await _create(task, await drafted(task, cadence, match["goal"]))


async def propose_from_words(task: Task, if_unread: str) -> bool:
    """Shows the rule that the model reads in the request, to be confirmed. Returns False for a goal."""
    bot, author, channel = task.bot, await task.author(), await task.conversation()
    await bot.access.check_may_start(author, channel)
    said = await reading.read_request(bot, task.request, channel)
    try:
        if understood := await understand(bot.services.fast_model, author, channel, said.words):
            check_has_no_files(task)
            if not understood.goal:
                raise Refused(f"{understood.cadence}. What should Cord do then? Add that after a colon.")
            cadence, goal, quiet = understood.cadence, understood.goal, understood.quiet
            new = NewSchedule(channel, cadence, goal, said.inert_extras, said.mentioned, quiet=quiet)
            await mistyped_commands.PossibleGoal.of(task).finish(await proposal(bot, author, new))
            return True
        why = if_unread
    except NotASchedule:
        return False
    except Refused as refusal:
        why = f"{line(str(refusal), 2_000)} Nothing is scheduled yet."
    await mistyped_commands.suggest_schedule_form(
        task, why, reading.without_own_mention(bot, task.request.text)
    )
    return True


async def proposal(bot: Bot, member: Member, new: NewSchedule, is_public: bool = False) -> Message:
    """Keeps it for its button, with which whoever presses becomes its owner."""
    await bot.services.schedules.check(member, new)
    return await _kept(bot, ScheduleProposal(member.id, new.channel, "", new=new, is_public=is_public))


async def _kept(bot: Bot, proposed: ScheduleProposal) -> Message:
    key = f"proposal:{secrets.token_hex(8)}"
    await bot.services.inbox.keep(key, proposed)
    return views.proposal(proposed.new, f"{proposed.user} {key}", bot.clock.now(), bool(proposed.replaces))


async def cadence_for(bot: Bot, member: Member, channel: str, when: str) -> tuple[Cadence, bool]:
    """Reads words that say only when. It also returns whether they ask for silence."""
    text = f"schedule {when}: "
    if match := re.fullmatch(schedule_phrases.PATTERN, text, re.IGNORECASE):
        try:
            return schedule_phrases.cadence_in(match, member.timezone), False
        except schedule_phrases.Unclear as doubt:
            if doubt.readings:
                raise
    if not (understood := await understand(bot.services.fast_model, member, channel, f"{text}the work")):
        raise Refused("Cord cannot read that just now. “Every Monday at 09:00” and the like always work.")
    return understood.cadence, understood.quiet


async def confirmed(task: Task[ScheduleProposal]) -> None:
    proposed, author = task.request, await task.author()
    if not proposed.replaces:
        return await _create(task, proposed.new)
    receipt: Receipt[Schedule] = task.receipt(about=lambda each: [views.changed("Saved.", each, author)])
    edit = ScheduleEdit(cadence=proposed.new.cadence)
    await task.bot.services.schedules.edit(author, proposed.replaces, edit, receipt)
    return None


async def create_from_form(task: Task[ScheduleForm]) -> None:
    form = task.request
    new = await drafted(task, form.cadence, form.text, form.background)
    await _create(task, replace(new, saved_in=form.saved_in, quiet=form.quiet))


async def edit_from_form(task: Task[ScheduleEditForm]) -> None:
    """A new time takes effect only once its rule has been seen and confirmed."""
    bot, form, author = task.bot, task.request, await task.author()
    before = await bot.services.schedules.to_manage(Actor(author), form.id)
    edit, to_confirm = form.edit, []
    if form.text and form.text != before.goal:
        goal = await reading.read_typed(bot, form.text, before.channel)
        edit = replace(edit, goal=goal.words, mentioned=goal.mentioned)
    if form.when:
        cadence, _ = await cadence_for(bot, author, before.channel, form.when)
        check_is_ahead(cadence, bot.clock.now())
        new = NewSchedule(before.channel, cadence, edit.goal or before.goal)
        to_confirm = [await _kept(bot, ScheduleProposal(author.id, None, "", new=new, replaces=before.id))]

    def outcome(schedule: Schedule) -> list[OutgoingMessage]:
        said = to_confirm or [views.changed("Saved.", schedule, author)]
        messages = [private_replies.notice(task.reply_target, each) for each in said]
        if heir := schedule.offered_to:
            offer = private_replies.prerendered(views.offer(schedule, author.person))
            messages.append(OutgoingMessage(f"offer:{task.item.key}", heir, offer))
        return messages

    await bot.services.schedules.edit(author, form.id, edit, Receipt(task.item, outcome))


async def show_list(task: Task, _: re.Match[str]) -> None:
    author, channel = await task.author(), task.request.channel
    await task.finish(
        views.listing(await task.bot.services.schedules.listed(author, channel), author, channel)
    )


async def change_as_typed(task: Task, match: re.Match[str]) -> None:
    await _change(task, ScheduleAction(match["verb"].lower()), match["id"].lower())


async def change_by_button(task: Task[ScheduleButton]) -> None:
    await _change(task, task.request.verb, task.request.id, task.request.seen)


def check_has_no_files(task: Task) -> None:
    if reading.carries_files(task.request):
        raise Refused("A schedule cannot keep files. Put what it needs into its goal.")


async def drafted(task: Task, cadence: Cadence | None, text: str, background: str = "") -> NewSchedule:
    bot, channel = task.bot, await task.conversation()
    goal = await reading.read_request(bot, replace(task.request, text=text), channel)
    plan = await reading.read_typed(bot, background, channel)
    mentioned = (*goal.mentioned, *plan.mentioned)
    return NewSchedule(channel, cadence, goal.words, f"{plan.words}\n{goal.inert_extras}", mentioned)


async def _create(task: Task, new: NewSchedule) -> None:
    author, done = await task.author(), "Scheduled." if new.cadence else "The trigger is on."
    receipt: Receipt[Schedule] = task.receipt(about=lambda schedule: [views.changed(done, schedule, author)])
    await task.bot.services.schedules.create(author, new, receipt)


async def _change(task: Task, action: ScheduleAction, schedule_id: str, seen: str = "") -> None:
    author = await task.author()

    def outcome(schedule: Schedule) -> list[Message]:
        if action is ScheduleAction.DELETE:
            return replies.told(f"That {schedule.noun} is deleted.", schedule.text)
        if not task.request.channel:
            return []  # App Home shows the outcome by itself.
        return [views.changed(_OUTCOMES[action], schedule, author)]

    await task.bot.services.schedules.change(author, schedule_id, action, task.receipt(about=outcome), seen)
