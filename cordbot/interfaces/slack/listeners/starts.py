"""The slash command, the message shortcut and the start form."""

import json
from collections.abc import Sequence

from cordbot.errors import Refused, StoreError
from cordbot.interfaces.slack import mentions, private_replies
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.bot import Bot
from cordbot.interfaces.slack.listeners import playbooks, schedules
from cordbot.interfaces.slack.listeners.interaction import (
    BadField,
    Click,
    Form,
    Interaction,
    Routes,
    picked,
    promptly,
    show,
    who,
)
from cordbot.interfaces.slack.private_replies import ReplyTarget
from cordbot.interfaces.slack.reading import as_written, read, read_unnamed
from cordbot.interfaces.slack.requests import Request, attachments, receive
from cordbot.interfaces.slack.views import forms
from cordbot.interfaces.slack.views.blocks import Block
from cordbot.interfaces.slack.views.details import message_window
from cordbot.interfaces.slack.views.playbooks import to_fill
from cordbot.services import access
from cordbot.services.people import Member
from cordbot.tree.budget import MAX_ADDED_BUDGET
from cordbot.tree.model import Person


async def start_form(
    bot: Bot,
    member: Member,
    channel: str | None,
    thread: str | None = None,
    goal: str = "",
    mentioned: Sequence[Person] = (),
) -> Block:
    """A text box holds only names, so the form carries the ids of those `mentioned` in the goal."""
    what = [forms.goal_box(goal), *await playbooks.picker(bot, member, channel, "start")]
    about = {"channel": channel, "thread": thread, "pinned": mentions.for_metadata(mentioned)}
    return forms.start_form(about, bot.engine.policy.run_budget, what, offer_shared=bot.access.allows_shared)


async def open_form(click: Click) -> None:
    _check_may_open(click.who)
    click.open(await start_form(click.bot, click.who, click.channel))


async def open_with_playbook(click: Click) -> None:
    playbook = await playbooks.usable(click, click.action.get("value") or picked(click.action)[0])
    about = (
        json.loads(click.body["view"]["private_metadata"])
        if click.in_window
        else {"channel": None, "thread": None, "opened_in": click.channel}
    )
    about |= playbooks.reference(playbook)
    budget, suggested = click.bot.engine.policy.run_budget, click.channel or playbook.channel
    form = forms.start_form(about, budget, to_fill(playbook), suggested, click.bot.access.allows_shared)
    click.open(form, in_place=True)


async def command(bot: Bot, body: Json) -> None:
    user, channel, text = body["user_id"], body["channel_id"], body.get("text", "")
    to = ReplyTarget(user, channel, None, body["response_url"], bot.clock.now())
    if text.strip().lower() not in ("", "schedule"):
        is_group_dm = body.get("channel_name", "").startswith("mpdm-")
        return await _take_command(bot, to, text, f"command:{body['trigger_id']}", is_group_dm)
    member = await who(bot, {"id": user})
    try:
        _check_may_open(member)
    except Refused as refusal:
        return await private_replies.tell(bot, to, str(refusal))
    view = await (schedules.blank_form if text.strip() else start_form)(bot, member, channel)
    return show(bot, to, "views.open", trigger_id=body["trigger_id"], view=view)


def _check_may_open(member: Member) -> None:
    """If Slack is slow to say who they are, the form opens, and they are checked when it is sent."""
    if member.verified:
        access.check_full_member(member)


async def _take_command(bot: Bot, by: ReplyTarget, text: str, key: str, is_group_dm: bool) -> None:
    request = Request(
        by.user, by.channel, text, response_url=by.response_url, fields={"group_dm": is_group_dm}
    )
    try:
        await receive(bot, "addressed", key, request)
    except StoreError:
        # A locked database outlasts the ack, so the ack cannot say it.
        sorry = "Cord cannot save anything just now. Please try again."
        bot.later(private_replies.tell_directly(bot, by, sorry, as_written(text)))


async def shortcut(bot: Bot, body: Json) -> None:
    used, message = Interaction(bot, body, await who(bot, body["user"])), body["message"]
    try:
        _check_may_open(used.who)
    except Refused as refusal:
        view = message_window(str(refusal))
    else:
        thread = message.get("thread_ts") or message["ts"]
        said = await promptly(bot, read(bot, message, used.channel)) or read_unnamed(message)
        # A goal is an instruction, so forwards and previews stay out. The agent has them from the thread.
        view = await start_form(bot, used.who, used.channel, thread, said.words, said.mentioned)
    show(bot, used.reply_target, "views.open", trigger_id=body["trigger_id"], view=view)


async def submitted(form: Form) -> None:
    _check_may_open(form.who)
    goal, fields = await playbooks.wanted(form)
    about = json.loads(form.about)
    request = Request(
        form.who.id,
        about["channel"] or form.entry("channel").get("selected_conversation"),
        mentions.pin(goal, mentions.pinned_in(about.get("pinned") or "")),
        encoded=False,
        thread=about["thread"],
        files=attachments(form.entry("files").get("files")),
        fields=fields
        | {"budget": _budget(form.text("budget")), "opened_in": about["channel"] or about.get("opened_in")},
    )
    await playbooks.check_place(form, request.channel, fields.get("saved_in"))
    await receive(form.bot, "start", form.key, request)


def _budget(typed: str) -> float | None:
    if typed and not 0 < float(typed) <= MAX_ADDED_BUDGET:
        raise BadField("budget", f"Give a number of dollars up to {MAX_ADDED_BUDGET:,}.")
    return float(typed) if typed else None


ROUTES = Routes(
    clicks={"new_run": open_form, "playbook_run": open_with_playbook, "start_pick": open_with_playbook},
    forms={"start": submitted},
)
