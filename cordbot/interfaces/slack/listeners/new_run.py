"""The slash command, the message shortcut and the start form."""

import json
from collections.abc import Sequence
from dataclasses import replace

from cordbot.errors import Refused, StoreError
from cordbot.interfaces.slack import mentions, private_replies
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake.interpret_message import anticipate
from cordbot.interfaces.slack.listeners import playbooks, schedules
from cordbot.interfaces.slack.listeners.interaction import (
    BadField,
    Click,
    Form,
    Interaction,
    Routes,
    promptly,
    show,
    who,
)
from cordbot.interfaces.slack.people import is_dm
from cordbot.interfaces.slack.reading import as_written, read, read_unnamed
from cordbot.interfaces.slack.requests import Addressed, Start, attachments, receive
from cordbot.interfaces.slack.views import forms
from cordbot.interfaces.slack.views.blocks import Block
from cordbot.interfaces.slack.views.details import message_window
from cordbot.interfaces.slack.views.playbooks import to_fill
from cordbot.outbox_payloads import ReplyTarget
from cordbot.services import access
from cordbot.services.workspace import Member
from cordbot.tree.budget import MAX_ADDED_BUDGET
from cordbot.tree.model import Person


async def start_form(
    bot: Bot,
    member: Member,
    channel: str | None,
    thread: str | None = None,
    goal: str = "",
    mentioned: Sequence[Person] = (),
    channel_name: str = "",
    kept: str | None = None,
) -> Block:
    """A text box holds only names, so the form carries the ids of those `mentioned` in the goal.

    `kept` is the inbox key of a message that goes with the request.
    """
    what = [forms.goal_box(goal), *await playbooks.picker(bot, member, channel, "start")]
    about = {"channel": channel, "thread": thread, "pinned": mentions.for_metadata(mentioned)}
    about |= {"channel_name": channel_name, "kept": kept}
    return forms.start_form(
        about, await bot.services.runs.default_budget(channel), what, offer_shared=bot.access.allows_shared
    )


async def open_form(click: Click) -> None:
    _check_may_open(click.who)
    click.open(await start_form(click.bot, click.who, click.channel))


async def open_with_playbook(click: Click) -> None:
    playbook = await playbooks.chosen(click)
    about = (
        json.loads(click.body["view"]["private_metadata"])
        if click.in_window
        else {"channel": None, "thread": None, "opened_in": click.channel}
    )
    about |= playbooks.reference(playbook)
    suggested = click.channel or playbook.channel
    budget = await click.bot.services.runs.default_budget(about["channel"] or suggested)
    form = forms.start_form(about, budget, to_fill(playbook), suggested, click.bot.access.allows_shared)
    click.open(form, in_place=True)


async def command(bot: Bot, body: Json) -> None:
    user, channel, text = body["user_id"], body["channel_id"], body.get("text", "")
    name = body.get("channel_name", "")
    to = ReplyTarget(user, channel, None, body["response_url"], bot.clock.now())
    if text.strip().lower() not in ("", "schedule"):
        return await _take_command(bot, to, text, f"command:{body['trigger_id']}", _is_group_dm(name))
    member = await who(bot, {"id": user})
    try:
        _check_may_open(member)
    except Refused as refusal:
        return await private_replies.tell(bot, to, str(refusal))
    if text.strip():
        view = await schedules.blank_form(bot, member, channel)
    else:
        view = await start_form(bot, member, channel, channel_name=name)
    return show(bot, to, "views.open", trigger_id=body["trigger_id"], view=view)


def _is_group_dm(channel_name: str) -> bool:
    return channel_name.startswith("mpdm-")


def _check_may_open(member: Member) -> None:
    """If Slack is slow to say who they are, the form opens, and they are checked when it is sent."""
    if member.verified:
        access.check_full_member(member)


async def _take_command(bot: Bot, by: ReplyTarget, text: str, key: str, is_group_dm: bool) -> None:
    request = Addressed(by.user, by.channel, text, response_url=by.response_url, group_dm=is_group_dm)
    try:
        await receive(bot, key, request)
        anticipate(bot, key, request)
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
        kept = await _keep_if_out_of_reach(used, said.files)
        name = body["channel"].get("name", "")
        view = await start_form(bot, used.who, used.channel, thread, said.words, said.mentioned, name, kept)
    show(bot, used.reply_target, "views.open", trigger_id=body["trigger_id"], view=view)


async def _keep_if_out_of_reach(used: Interaction, files: list[Json]) -> str | None:
    """Cord cannot read a DM between people later, so the message is kept for the form, as a forward."""
    bot, message, channel = used.bot, used.body["message"], used.body["channel"]
    is_direct = is_dm(channel["id"]) or _is_group_dm(channel.get("name", ""))
    if not is_direct or await promptly(bot, bot.people.channel(channel["id"])) is not None:
        return None
    forward = message | {"is_share": True, "author_id": message.get("user")}
    copy = Start(used.who.id, None, "", files=attachments(files), attachments=[forward])
    key = f"shortcut:{used.body['trigger_id']}"
    await bot.services.inbox.keep(key, copy)
    return key


async def submitted(form: Form) -> None:
    _check_may_open(form.who)
    wanted = await playbooks.wanted(form)
    about = json.loads(form.about)
    is_group_dm = _is_group_dm(about.get("channel_name") or "")
    request = Start(
        form.who.id,
        about["channel"] or form.entry("channel").get("selected_conversation"),
        mentions.pin(wanted.goal, mentions.pinned_in(about.get("pinned") or "")),
        encoded=False,
        thread=about["thread"],
        files=attachments(form.entry("files").get("files")),
        budget=_budget(form.text("budget")),
        opened_in=about["channel"] or about.get("opened_in"),
        group_dm=is_group_dm,
        background=wanted.background,
        saved_in=wanted.saved_in,
    )
    await playbooks.check_place(form, None if is_group_dm else request.channel, request.saved_in)
    inbox, key = form.bot.services.inbox, about.get("kept")
    for copy in await inbox.kept(Start, form.who.id, key) if key else ():
        request = replace(request, files=[*request.files, *copy.files], attachments=copy.attachments)
    await receive(form.bot, form.key, request)
    if key:
        await inbox.forget(key)


def _budget(typed: str) -> float | None:
    if typed and not 0 < float(typed) <= MAX_ADDED_BUDGET:
        raise BadField("budget", f"Give a number of dollars up to {MAX_ADDED_BUDGET:,}.")
    return float(typed) if typed else None


ROUTES = Routes(
    clicks={"new_run": open_form, "playbook_run": open_with_playbook, "start_pick": open_with_playbook},
    forms={"start": submitted},
)
