"""Slack's messages and threads, as text that an agent can read."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cordbot.errors import Rejected
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.mentions import encode_typed
from cordbot.interfaces.slack.message_content import Parsed, Part, file_name, parse
from cordbot.interfaces.slack.people import LOOKED_UP_SINGLY
from cordbot.interfaces.slack.requests import Request
from cordbot.interfaces.slack.views.text import unescape
from cordbot.tree.model import Person
from cordbot.tree.text import links_in

_TOKEN = re.compile(r"<((?:[@#!]|[a-zA-Z][\w+.-]*:)[^<>|]+)(?:\|([^<>]*))?>")
_USER = re.compile(r"<@([UW][A-Z0-9]+)")
_GROUP = re.compile(r"<!subteam\^([A-Z0-9]+)")
_CHANNEL = re.compile(r"<#([A-Z0-9]+)(?:\|([^<>]*))?>")
_URL = re.compile(r"(?i)https?://\S+")
_UNNAMED_CHANNEL = "private-channel"
# A transcript dates each day's first message, and one in this many, since it may be cut or read in pages.
DATE_EVERY = 20


@dataclass(frozen=True)
class Reading:
    """One message, with names in place of ids."""

    # What its author typed, and what Slack shows below that.
    words: str
    extras: str
    files: list[Json]
    # The people, groups and channels in its words, and those in its extras. A channel's name begins with #.
    mentioned: tuple[Person, ...]
    mentioned_in_extras: tuple[Person, ...]
    # Those that a person wrote, and so agents may fetch.
    links: list[str]
    author: Person | None

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (self.words, self.extras)))

    @property
    def ids(self) -> str:
        """A line that gives an agent the id of each name in it, or nothing if there is none."""
        named = with_ids((*self.mentioned, *self.mentioned_in_extras))
        return named and f"Mentioned: {named}"

    @property
    def inert_extras(self) -> str:
        """Agents may fetch any link in a note, an answer or a plan, so only people's stay whole."""
        by_people = set(links_in(" ".join(self.links)))
        return _URL.sub(lambda url: _unless_in(by_people, url[0]), self.extras)

    @property
    def as_reply(self) -> str:
        return f"{self.words}\n{self.inert_extras}".strip()


def _unless_in(allowed: set[str], url: str) -> str:
    return url if allowed.issuperset(links_in(url)) else url.replace("://", "[:]//")


@dataclass(frozen=True)
class _Names:
    by_id: dict[str, str] = field(default_factory=dict)
    # The people, groups and channels among them. Bots are left out.
    mentionable: dict[str, Person] = field(default_factory=dict)

    def mentioned_in(self, text: str) -> tuple[Person, ...]:
        ids = (*_USER.findall(text), *_GROUP.findall(text), *(each for each, _ in _CHANNEL.findall(text)))
        return tuple(self.mentionable[each] for each in dict.fromkeys(ids) if each in self.mentionable)


async def read_all(bot: Bot, messages: Sequence[Json], channel: str | None) -> list[Reading]:
    """Every path reads messages through this. `channel` is where the text will be shown."""
    parsed = [parse(message) for message in messages]
    names = await _look_up(bot, [part for each in parsed for part in each.parts], channel)
    return [_reading(each, names) for each in parsed]


async def read(bot: Bot, message: Json, channel: str | None) -> Reading:
    return (await read_all(bot, [message], channel))[0]


async def read_request(bot: Bot, request: Request, channel: str | None) -> Reading:
    """Its mention of Cord is left out."""
    if request.encoded:
        return await read(bot, request.message | {"text": without_own_mention(bot, request.text)}, channel)
    return await read(bot, request.message | {"text": await encode_typed(bot.people, request.text)}, channel)


async def read_typed(bot: Bot, text: str, channel: str | None) -> Reading:
    """For plain text from a form or a playbook."""
    return await read(bot, {"text": await encode_typed(bot.people, text)}, channel)


def read_unnamed(message: Json) -> Reading:
    """For when there is no time to ask Slack for names. Ids stand in for them."""
    return _reading(parse(message), _Names())


def carries_files(request: Request) -> bool:
    """Whether any are attached or forwarded. A link to one is only text."""
    return bool(parse(request.message | {"text": ""}).files)


def _reading(message: Parsed, names: _Names) -> Reading:
    extras, author = "\n".join(part.text for part in message.extras), message.author
    return Reading(
        as_written(message.words, names.by_id),
        as_written(extras, names.by_id),
        message.files,
        names.mentioned_in(message.words),
        names.mentioned_in(extras),
        [link for part in message.parts if part.author in names.mentionable for link in _linked(part.text)],
        Person(author, names.by_id[author]) if author and author in names.by_id else None,
    )


async def _look_up(bot: Bot, parts: Sequence[Part], channel: str | None) -> _Names:
    text = "\n".join(part.text for part in parts)
    user_ids = dict.fromkeys((*(part.author for part in parts if part.author), *_USER.findall(text)))
    members = await bot.people.several(list(user_ids))
    groups = await bot.people.groups() if _GROUP.search(text) else {}
    handles = {each: group["handle"] for each, group in groups.items()}
    channels = await _channel_names(bot, text, channel)
    return _Names(
        {member.id: member.name for member in members} | handles | channels,
        {member.id: member.person for member in members if not member.bot}
        | {each: Person(each, handle) for each, handle in handles.items()}
        | {each: Person(each, f"#{name}") for each, name in channels.items()},
    )


async def _channel_names(bot: Bot, text: str, here: str | None) -> dict[str, str]:
    """Slack often leaves the name out. A private channel's is not looked up for readers outside it."""
    labels: dict[str, str] = {}
    for channel, label in _CHANNEL.findall(text):
        labels[channel] = labels.get(channel) or unescape(label)
    unnamed = [channel for channel, label in labels.items() if not label]
    if len(unnamed) > LOOKED_UP_SINGLY:
        public = await bot.people.public_channels()
        labels |= {channel: public.get(channel, "") for channel in unnamed}
    else:
        for channel in unnamed:
            with contextlib.suppress(Rejected):
                info = await bot.people.channel(channel)
                labels[channel] = info.name if channel == here or info.is_public else ""
    return {channel: label or _UNNAMED_CHANNEL for channel, label in labels.items()}


def as_written(text: str, names: Mapping[str, str] | None = None) -> str:
    """Slack's encoded text as plain text. `names` are by user, group or channel id."""

    def word(token: re.Match[str]) -> str:
        target, label = token[1], token[2] or ""
        if target.startswith("!date"):
            seconds = re.match(r"!date\^(\d{1,11})\b", target)
            return label or (f"{datetime.fromtimestamp(int(seconds[1]), UTC):%F %R} UTC" if seconds else "")
        if target[0] in "@#!":
            slack_id = target.removeprefix("!subteam^").lstrip("@#!")
            return ("#" if target[0] == "#" else "@") + (
                (names or {}).get(slack_id) or label.lstrip("@") or slack_id
            )
        bare = target.removeprefix("mailto:").removeprefix("tel:")
        return bare if label in ("", bare) else f"{label} ({bare})"

    return unescape(_TOKEN.sub(word, text))


def _linked(text: str) -> list[str]:
    return [
        unescape(target) for target, _ in _TOKEN.findall(text) if target.startswith(("http://", "https://"))
    ]


def has_mentions(text: str) -> bool:
    return any(pattern.search(text) for pattern in (_USER, _GROUP, _CHANNEL))


def without_own_mention(bot: Bot, text: str) -> str:
    return re.sub(rf"<@{bot.installation.user}(\|[^>]*)?>[:,]? ?", "", text).strip()


def with_ids(named: Sequence[Person]) -> str:
    return ", ".join(dict.fromkeys(f"{each.name} (id {each.id})" for each in named))


async def thread_messages(bot: Bot, channel: str, thread: str, oldest: float = 0) -> list[Json]:
    """Oldest first, without Cord's own."""
    listed = bot.api.pages(
        "conversations.replies", "messages", channel=channel, ts=thread, oldest=f"{oldest:.6f}"
    )
    # Slack repeats the first message on every page.
    messages = {message["ts"]: message async for message in listed}
    return [
        message
        for message in messages.values()
        if message.get("user") != bot.installation.user and message.get("subtype") != "tombstone"
    ]


def transcript(messages: Sequence[Json], readings: Sequence[Reading], timezone: str) -> str:
    lines: list[str] = []
    named: list[Person] = []
    day = None
    for message, each in zip(messages, readings, strict=True):
        at = datetime.fromtimestamp(float(message["ts"]), ZoneInfo(timezone))
        app = message.get("username") or (message.get("bot_profile") or {}).get("name") or "an app"
        attached = "".join(f" [attached: {_described(file)}]" for file in each.files)
        is_dated, day = at.date() != day or len(lines) % DATE_EVERY == 0, at.date()
        when = f"{at:%Y-%m-%d %H:%M}" if is_dated else f"{at:%H:%M}"
        lines.append(f"[{when}] {each.author.name if each.author else app}: {each.text}{attached}")
        named += filter(None, (each.author, *each.mentioned, *each.mentioned_in_extras))
    return "\n".join([f"Named in it: {with_ids(named) or 'nobody'}", *lines])


def _described(file: Json) -> str:
    return f"{file_name(file)} ({file.get('url_private')})" if file.get("is_external") else file_name(file)
