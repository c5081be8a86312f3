"""Sorts a message into the inbox, whether Slack sent it or Cord read it later."""

import re

from cordbot.slack.api import Json
from cordbot.slack.bot import Bot
from cordbot.slack.people import is_dm
from cordbot.slack.requests import Request, attachments, receive
from cordbot.store import outbox, runs

_WRITTEN_BY_PEOPLE = (None, "file_share", "thread_broadcast")
_JOINED = ("channel_join", "group_join")


def _is_a_persons(message: Json) -> bool:
    return message.get("subtype") in _WRITTEN_BY_PEOPLE and not message.get("bot_id") and "user" in message


def is_addressed(bot: Bot, channel: str, message: Json) -> bool:
    mention = re.search(f"<@{bot.installation.user}[|>]", message.get("text", ""))
    return _is_a_persons(message) and bool(mention or is_dm(channel))


async def hear(bot: Bot, channel: str, message: Json) -> None:
    if message.get("subtype") in _JOINED and message.get("user") == bot.installation.user:
        await bot.database.write(lambda transaction: outbox.unpark(transaction, channel))
    if not _is_a_persons(message):
        return
    ts, text = message["ts"], message.get("text", "")
    thread = None if message.get("thread_ts") == ts else message.get("thread_ts")
    if is_addressed(bot, channel, message):
        kind = "addressed"
    elif thread and await _has_live_run(bot, channel, thread):
        kind = "overheard"
    else:
        return
    files = attachments(message.get("files"))
    request = Request(
        message["user"], channel, text, thread=thread, ts=ts, files=files, fields={"direct": is_dm(channel)}
    )
    # A mention comes as two events, and again after each edit. They all have this key.
    await receive(bot, kind, f"{kind}:{channel}:{ts}", request)


async def _has_live_run(bot: Bot, channel: str, thread: str) -> bool:
    here = await bot.database.read(lambda connection: runs.in_thread(connection, channel, thread))
    return any(not run.finished for run in here)
