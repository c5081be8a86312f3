"""Slack as a source for agents: only what everyone in the run's channel may read."""

import re
from collections.abc import Hashable
from typing import Any
from urllib.parse import parse_qs, urlsplit

from cachetools import TTLCache

from cordbot.agent.tools import Output, Tool
from cordbot.slack import access, reading
from cordbot.slack.api import Json, Rejected, SlackFailure
from cordbot.slack.bot import Bot
from cordbot.tree.model import Refused, Run
from cordbot.tree.text import page

MOST_MESSAGES = 1_000
DEFAULT_DAYS = 7
KEPT_TEXTS = 32
KEPT_SECONDS = 600
_PATH = re.compile(r"(?:/archives/)?([CDG][A-Z0-9]+)(?:/p(\d+)(\d{6}))?/?")
# The same words whatever the reason, so that a private channel cannot be told from none.
_CLOSED = "You may not read that: it does not exist, or not everyone in this run's channel can see it."

DESCRIPTION = (
    "Read Slack. With a message's link: its whole thread. With no link: this channel's recent messages. "
    "Other channels can be read only if they are public."
)
SCHEMA = {
    "type": "object",
    "properties": {
        "link": {
            "type": "string",
            "description": "A Slack link to a message or a channel, or a channel's id.",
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
        channel, thread = _target(arguments["link"]) if arguments.get("link") else (run.place.channel, None)
        days, offset = arguments.get("days", DEFAULT_DAYS), int(arguments.get("offset", 0))
        key = run.id, channel, thread, days
        try:
            if channel != run.place.channel and not await access.enter_to_read(bot, run, channel):
                raise Refused(_CLOSED)
            if not offset or (text := being_read.get(key)) is None:
                text = being_read[key] = await _read(bot, run, channel, thread, days)
        except Rejected:
            raise Refused(_CLOSED) from None
        except SlackFailure:
            raise Refused("Slack is not answering. Try again, or go on without it and say so.") from None
        return Output(page(text, offset))

    return [Tool("read_slack", DESCRIPTION, SCHEMA, read)]


def _target(link: str) -> tuple[str, str | None]:
    """A channel, and a message in it if one is named. The link is only parsed, never fetched."""
    try:
        url = urlsplit(link.strip().removeprefix("#"))
    except ValueError:
        url = urlsplit("")
    if not (found := _PATH.fullmatch(url.path)):
        raise Refused("That is not a Slack link. Ask the requester for one, from Copy link.")
    message = f"{found[2]}.{found[3]}" if found[2] else None
    return found[1], parse_qs(url.query).get("thread_ts", [message])[0]


async def _read(bot: Bot, run: Run, channel: str, thread: str | None, days: float) -> str:
    if thread:
        return await reading.transcript(
            bot, await reading.thread_messages(bot, channel, thread), run.timezone
        )
    newest_first: list[Json] = []
    oldest = f"{bot.clock.now() - days * 86_400:.6f}"
    async for message in bot.api.pages("conversations.history", "messages", channel=channel, oldest=oldest):
        # Cord's own messages are other runs' work.
        if message.get("user") != bot.installation.user:
            newest_first.append(_with_link_to_replies(bot, channel, message))
        if len(newest_first) == MOST_MESSAGES:
            break
    if not newest_first:
        return f"Nobody wrote there in the last {days:g} days."
    text = await reading.transcript(bot, newest_first[::-1], run.timezone)
    if len(newest_first) == MOST_MESSAGES:
        return f"[These are only the newest {MOST_MESSAGES:,} messages.]\n{text}"
    return text


def _with_link_to_replies(bot: Bot, channel: str, message: Json) -> Json:
    if not message.get("reply_count"):
        return message
    link = bot.installation.link(channel, message["ts"])
    return message | {"text": f"{message.get('text', '')} [{message['reply_count']} replies: {link}]"}
