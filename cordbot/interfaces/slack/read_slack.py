"""Slack as a source for agents: only what everyone in the run's channel may read."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs, urlsplit

from cachetools import TTLCache

from cordbot.agent.tools.tool import Output, Tool
from cordbot.errors import ChatFailure, Refused, Rejected
from cordbot.interfaces.slack import reading
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake.downloads import download_all
from cordbot.interfaces.slack.message_content import FILE_LINK, file_name
from cordbot.records import File
from cordbot.tree.model import Run
from cordbot.tree.text import page

MAX_MESSAGES = 1_000
DEFAULT_DAYS = 7
KEPT_TEXTS = 32
KEPT_SECONDS = 600
_FILE_ID = re.compile(r"(F[A-Z0-9]{8,})")
_CHANNEL_NAME = re.compile(r"#?([^\s/#?:A-Z]+)")
_PATH = re.compile(r"(?:/archives/)?([CDG][A-Z0-9]+)(?:/p(\d+)(\d{6}))?/?")
# The same words whatever the reason, so that a private channel cannot be told from none.
_CLOSED = "You may not read that: it does not exist, or not everyone in this run's channel can see it."
_NOT_THE_TOKENS = "You may not read that: an API token began this run, and it works only in its own channels."

DESCRIPTION = (
    "Read Slack. With a message's link: its whole thread. With no link: this channel's recent messages. "
    "With the link or id of a canvas or a file: saves it as a file of this run. "
    "Other channels can be read only if they are public."
)
SCHEMA = {
    "type": "object",
    "properties": {
        "link": {
            "type": "string",
            "description": "A Slack link, a channel's #name or id, or a file's id.",
        },
        "days": {"type": "number", "minimum": 0, "maximum": 366, "description": "For a channel; default 7."},
        "offset": {"type": "integer", "minimum": 0},
    },
}


def tools(bot: Bot) -> list[Tool]:
    # Later pages come from the first one's text, so Slack is asked once and no offset shifts.
    being_read: TTLCache[Hashable, str] = TTLCache(KEPT_TEXTS, KEPT_SECONDS, bot.clock.now)

    async def read(run: Run, arguments: dict[str, Any]) -> Output:
        assert run.place
        here, link = run.place.channel, arguments.get("link", "").strip()
        days, offset = arguments.get("days", DEFAULT_DAYS), int(arguments.get("offset", 0))
        try:
            if file := FILE_LINK.match(link) or _FILE_ID.fullmatch(link):
                return await _fetch(bot, run, here, file[1])
            channel, thread = await _target(bot, run, link) if link else (here, None)
            if not run.may_reach(channel):
                raise Refused(_NOT_THE_TOKENS)
            if channel != here:
                if not await bot.access.enter_to_read(here, channel):
                    raise Refused(_CLOSED)
                await bot.services.runs.mark_read_elsewhere(run.id)
            key = run.id, channel, thread, days
            if not offset or (text := being_read.get(key)) is None:
                text = being_read[key] = await _read(bot, run, channel, thread, days)
        except Rejected:
            raise Refused(_CLOSED) from None
        except ChatFailure:
            raise Refused("Slack is not answering. Try again, or go on without it and say so.") from None
        return Output(page(text, offset))

    return [Tool("read_slack", DESCRIPTION, SCHEMA, read)]


async def _fetch(bot: Bot, run: Run, here: str, file_id: str) -> Output:
    got = await download_all(
        bot, [{"id": file_id, "name": file_id, "borrowed": True}], here, may_reach=run.may_reach
    )
    if got.gaps:
        raise Refused(got.gaps[0])
    if got.read_elsewhere:
        await bot.services.runs.mark_read_elsewhere(run.id)
    fetched = tuple(File(each.name, each.media_type, each.read(0, each.size)) for each in got.files)
    return Output("Open it with read_file.", fetched=fetched)


async def _channel_named(bot: Bot, run: Run, name: str) -> str:
    """What the request called it comes first, since a channel may have been renamed since."""
    assert run.place
    if mentioned := next((each for each in run.mentioned if each.name == f"#{name}"), None):
        return mentioned.id
    if (await bot.people.channel(run.place.channel)).name == name:
        return run.place.channel
    for channel, its_name in (await bot.people.public_channels()).items():
        if its_name == name:
            return channel
    raise Refused(_CLOSED)


async def _target(bot: Bot, run: Run, link: str) -> tuple[str, str | None]:
    """A channel, and a message in it if one is named. The link is only parsed, never fetched."""
    if name := _CHANNEL_NAME.fullmatch(link):
        return await _channel_named(bot, run, name[1]), None
    try:
        url = urlsplit(link.removeprefix("#"))
    except ValueError:
        url = urlsplit("")
    if not (found := _PATH.fullmatch(url.path)):
        raise Refused("That is not a Slack link. Ask the requester for one, from Copy link.")
    message = f"{found[2]}.{found[3]}" if found[2] else None
    return found[1], parse_qs(url.query).get("thread_ts", [message])[0]


async def _read(bot: Bot, run: Run, channel: str, thread: str | None, days: float) -> str:
    if thread:
        return await _transcript(bot, run, await reading.thread_messages(bot, channel, thread))
    newest_first: list[Json] = []
    oldest = f"{bot.clock.now() - days * 86_400:.6f}"
    async for message in bot.api.pages("conversations.history", "messages", channel=channel, oldest=oldest):
        # Cord's own messages are other runs' work.
        if message.get("user") != bot.installation.user:
            newest_first.append(message)
        if len(newest_first) == MAX_MESSAGES:
            break
    if not newest_first:
        return f"Nobody wrote there in the last {days:g} days."
    text = await _transcript(bot, run, newest_first[::-1], threads_in=channel)
    if len(newest_first) == MAX_MESSAGES:
        return f"[These are only the newest {MAX_MESSAGES:,} messages.]\n{text}"
    return text


async def _transcript(bot: Bot, run: Run, messages: list[Json], threads_in: str | None = None) -> str:
    """With `threads_in`, a message that has replies links to them in that channel."""
    assert run.place
    readings = await reading.read_all(bot, messages, run.place.channel)
    for at, message in enumerate(messages):
        if threads_in and message.get("reply_count"):
            replies = (
                f"[{message['reply_count']} replies: {bot.installation.link(threads_in, message['ts'])}]"
            )
            readings[at] = replace(readings[at], words=f"{readings[at].words} {replies}")
    text = reading.transcript(messages, readings, run.timezone)
    files = ", ".join(f"{file_name(file)} (id {file['id']})" for each in readings for file in each.files)
    return f"{text}\nFiles in it, which read_slack fetches by id: {files}" if files else text
