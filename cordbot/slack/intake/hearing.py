"""Sorts a message into the inbox, whether Slack sent it or Cord read it later."""

import re

from cordbot.slack.api import Json
from cordbot.slack.bot import Bot
from cordbot.slack.intake.starting import runs_in
from cordbot.slack.requests import Request, attachments, receive

_WRITTEN_BY_PEOPLE = (None, "file_share", "thread_broadcast")


def _is_a_persons(message: Json) -> bool:
    return message.get("subtype") in _WRITTEN_BY_PEOPLE and not message.get("bot_id") and "user" in message


def is_addressed(bot: Bot, channel: str, message: Json) -> bool:
    mention = re.search(f"<@{bot.installation.user}[|>]", message.get("text", ""))
    return _is_a_persons(message) and bool(mention or channel.startswith("D"))


async def hear(bot: Bot, channel: str, message: Json) -> None:
    if not _is_a_persons(message):
        return
    ts, text = message["ts"], message.get("text", "")
    thread = None if message.get("thread_ts") == ts else message.get("thread_ts")
    direct = channel.startswith("D")
    if is_addressed(bot, channel, message):
        kind = "addressed"
    elif thread and any(not run.finished for run in await runs_in(bot, channel, thread)):
        kind = "overheard"
    else:
        return
    files = attachments(message.get("files"))
    request = Request(
        message["user"], channel, text, thread=thread, ts=ts, files=files, fields={"direct": direct}
    )
    # A mention comes as two events, and again after each edit. They all have this key.
    await receive(bot, kind, f"{kind}:{channel}:{ts}", request)
