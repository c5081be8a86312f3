"""Slack's encoded text and its threads, as words that an agent can read."""

import re
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from cordbot.slack.api import Json
from cordbot.slack.bot import Bot
from cordbot.slack.views.text import unescape
from cordbot.tree.model import Person

_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_USER = re.compile(r"<@([UW][A-Z0-9]+)")
_GROUP = re.compile(r"<!subteam\^([A-Z0-9]+)")


def as_written(text: str, names: dict[str, str] | None = None) -> str:
    """`names` are by user or group id."""

    def word(token: re.Match[str]) -> str:
        target, label = token[1], token[2] or ""
        if target.startswith("!date"):
            return label
        if target[0] in "@#!":
            slack_id = target.removeprefix("!subteam^").lstrip("@#!")
            return ("#" if target[0] == "#" else "@") + (
                (names or {}).get(slack_id) or label.lstrip("@") or slack_id
            )
        bare = target.removeprefix("mailto:")
        return bare if label in ("", bare) else f"{label} ({bare})"

    return unescape(_TOKEN.sub(word, text))


def links_in(text: str) -> list[str]:
    return [
        unescape(target) for target, _ in _TOKEN.findall(text) if target.startswith(("http://", "https://"))
    ]


def without_own_mention(bot: Bot, text: str) -> str:
    return re.sub(rf"<@{bot.installation.user}(\|[^>]*)?>[:,]? ?", "", text).strip()


async def readable(bot: Bot, text: str) -> tuple[str, tuple[Person, ...]]:
    """The text with names in place of mentions, and the people and groups that it mentions."""
    members = await bot.people.several(list(dict.fromkeys(_USER.findall(text))))
    mentioned = [member.person for member in members if not member.bot]
    if group_ids := dict.fromkeys(_GROUP.findall(text)):
        groups = await bot.people.groups()
        mentioned += (Person(each, groups[each]["handle"]) for each in group_ids if each in groups)
    names = {member.id: member.name for member in members} | {each.id: each.name for each in mentioned}
    return as_written(text, names), tuple(mentioned)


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


async def transcript(bot: Bot, messages: Sequence[Json], timezone: str) -> str:
    texts = [_text_of(message) for message in messages]
    ids = [*(message["user"] for message in messages if "user" in message), *_USER.findall("\n".join(texts))]
    names = {member.id: member.name for member in await bot.people.several(list(dict.fromkeys(ids)))}
    lines = []
    for message, text in zip(messages, texts, strict=True):
        at = datetime.fromtimestamp(float(message["ts"]), ZoneInfo(timezone))
        author = names.get(message.get("user", "")) or message.get("username") or "an app"
        attached = "".join(f" [attached: {file.get('name', 'a file')}]" for file in message.get("files", []))
        lines.append(f"[{at:%Y-%m-%d %H:%M}] {author}: {as_written(text, names)}{attached}")
    people = ", ".join(f"{name} (id {each})" for each, name in names.items() if each != bot.installation.user)
    return "\n".join([f"People in it: {people}", *lines])


def _text_of(message: Json) -> str:
    """Alerting apps often put all that they say into attachments."""
    attached = (
        each.get("text") or each.get("fallback") or each.get("title")
        for each in message.get("attachments", [])
    )
    return "\n".join(filter(None, (message.get("text"), *attached)))
