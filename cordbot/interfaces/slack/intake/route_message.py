"""Sorts a message into the inbox, whether Slack sent it or Cord read it later."""

import re

from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake.interpret_message import anticipate
from cordbot.interfaces.slack.intake.trigger_events import hear_app
from cordbot.interfaces.slack.message_content import parse
from cordbot.interfaces.slack.people import SYSTEM_USERS, is_dm
from cordbot.interfaces.slack.requests import Addressed, Edited, Overheard, Request, attachments, receive
from cordbot.services.inbox import REMEMBERED_SECONDS

_WRITTEN_BY_PEOPLE = (None, "file_share", "thread_broadcast", "me_message")
_JOINED = ("channel_join", "group_join")


def _may_be_a_persons(bot: Bot, message: Json) -> bool:
    """One with a `bot_id` may be a person's, sent through an app. The worker asks Slack which it is."""
    nobody = (None, bot.installation.user, *SYSTEM_USERS)
    return message.get("subtype") in _WRITTEN_BY_PEOPLE and message.get("user") not in nobody


def is_addressed(bot: Bot, channel: str, message: Json) -> bool:
    """A mention inside a forward or a preview does not count."""
    if not _may_be_a_persons(bot, message):
        return False
    return is_dm(channel) or bool(re.search(f"<@{bot.installation.user}[|>]", parse(message).words))


async def hear(bot: Bot, channel: str, message: Json) -> None:
    if message.get("subtype") in _JOINED and message.get("user") == bot.installation.user:
        await bot.services.outbox.unpark(channel)
    await hear_app(bot, channel, message)
    if not _may_be_a_persons(bot, message):
        return
    request = _request(Addressed if is_addressed(bot, channel, message) else Overheard, channel, message)
    if isinstance(request, Addressed) or await _is_listening(bot, request, request.thread):
        # A mention comes as two events, and again after each edit. They all have this key.
        key = f"{request.kind}:{channel}:{request.ts}"
        await receive(bot, key, request)
        if isinstance(request, Addressed):
            anticipate(bot, key, request)


async def hear_edit(bot: Bot, channel: str, message: Json, previous: Json | None = None) -> None:
    """Slack also reports a link's preview or a new reply as a change, but only an edit has `edited`."""
    if not (message.get("edited") and _may_be_a_persons(bot, message)):
        return
    request, addressed = _request(Edited, channel, message), is_addressed(bot, channel, message)
    # An edit can overtake its message, or add a forgotten mention. The inbox drops a repeat while it
    # remembers the first, so an older message counts only if the mention is new.
    is_recent = float(message["ts"]) > bot.clock.now() - REMEMBERED_SECONDS
    if addressed and previous and (is_recent or not is_addressed(bot, channel, previous)):
        await hear(bot, channel, message)
    if addressed or await _is_listening(bot, request, request.thread or message["ts"]):
        await receive(bot, f"edited:{channel}:{request.ts}:{message['edited']['ts']}", request)


def _request(kind: type[Request], channel: str, message: Json) -> Request:
    return kind(
        message["user"],
        channel,
        parse(message).words,
        thread=None if message.get("thread_ts") == message["ts"] else message.get("thread_ts"),
        ts=message["ts"],
        files=attachments(message.get("files")),
        direct=is_dm(channel),
        through_app=bool(message.get("bot_id")),
        attachments=message.get("attachments") or [],
    )


async def _is_listening(bot: Bot, request: Request, thread: str | None) -> bool:
    """Once a thread's runs have ended, Cord hears only those whose answer could still be of use."""
    runs = await bot.services.runs.in_thread(request.channel, thread)
    if any(not run.finished for run in runs):
        return True
    return bool(
        await bot.services.replies.candidates(request.user, [run.id for run in runs], request.ts or "")
    )
