"""Everything that one person can see, as JSON for the page."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from cordbot.sandbox.slack import Channel, FakeSlack, Message, User, View, input_values
from cordbot.sandbox.slack.content import Json, shown
from cordbot.sandbox.slack.model import Surface

from . import markup


class Screens:
    def __init__(self, slack: FakeSlack) -> None:
        self.slack = slack
        self.read: defaultdict[str, set[str]] = defaultdict(set)  # Each person's message timestamps.

    def of(self, user: User) -> Json:
        slack = self.slack
        modal, home = slack.modal(user), slack.home(user)
        names = {id_: slack.name_of(id_) for id_ in (*slack.users, *slack.groups)} | {slack.bot.id: "Cord"}
        return {
            "version": slack.version,
            "now": slack.clock.now(),
            "me": {"id": user.id, "name": user.name, "tz": user.tz, "admin": user.admin},
            "mine": sorted(self._addresses(user)),
            "bot": slack.bot.id,
            "names": names,
            "people": [self._person(each) for each in slack.users.values() if not (each.bot or each.deleted)],
            "channels": [self._channel(user, channel) for channel in self._channels(user)],
            "modal": modal and self._view(user, modal) | {"depth": len(slack.modals[user.id])},
            "home": home and self._view(user, home),
        }

    def _channels(self, user: User) -> Iterator[Channel]:
        return (channel for channel in self.slack.channels.values() if self.slack.can_see(user, channel))

    def _addresses(self, user: User) -> set[str]:
        groups = (group.id for group in self.slack.groups.values() if user.id in group.members)
        return {user.id, *groups, "@channel", "@here", "@everyone"}

    def _unread(self, user: User, channel: Channel) -> set[str]:
        addresses = self._addresses(user)
        return {
            message.ts
            for message in self.slack.messages(channel, replies=True)
            if message.user != user.id and (channel.direct or message.pings & addresses)
        } - self.read[user.id]

    def _person(self, user: User) -> Json:
        unread = sum(len(self._unread(user, channel)) for channel in self._channels(user))
        return {"id": user.id, "name": user.name, "title": user.title, "unread": unread}

    def _channel(self, user: User, channel: Channel) -> Json:
        kept = self.slack.messages(channel, replies=True)
        roots = {message.thread_ts for message in kept}
        tombstones = [
            message for message in channel.history.values() if message.deleted and message.ts in roots
        ]
        listed = sorted([*kept, *tombstones, *self.slack.ephemerals(user, channel)], key=lambda each: each.ts)
        unread = self._unread(user, channel)
        return {
            "id": channel.id,
            "name": "Cord" if channel.direct else channel.name,
            "direct": bool(channel.direct),
            "private": channel.private,
            "members": len(channel.members - {self.slack.bot.id}),
            "messages": [self._message(user, each) | {"unread": each.ts in unread} for each in listed],
        }

    def _message(self, user: User, message: Message) -> Json:
        place = {"ts": message.ts, "channel": message.channel, "thread": message.thread_ts}
        if message.deleted:
            return place | {"deleted": True}
        is_app = self.slack.users[message.user].bot
        return place | {
            "user": message.user,
            "broadcast": message.broadcast,
            "ephemeral": bool(message.only_for),
            "text": [] if message.blocks else markup.mrkdwn(message.text),
            "typed": shown(message.text, self.slack.name_of) if message.user == user.id else None,
            "app": is_app,
            "edited": bool(message.edits) and not is_app,
            "files": [
                {"id": file.id, "name": file.name, "size": len(file.content)} for file in message.files
            ],
            "attachments": [_attachment(each) for each in message.attachments],
            **_surface(user, message),
        }

    def _view(self, user: User, view: View) -> Json:
        frame = {part: _drawn(view.definition.get(part)) for part in ("title", "submit", "close")}
        errors = {each.key[0]: view.errors[each.label] for each in view.controls if each.label in view.errors}
        return {"view": view.id, "errors": errors, **frame, **_surface(user, view)}


def _surface(user: User, surface: Surface) -> Json:
    values: defaultdict[str, Json] = defaultdict(dict)
    for control in surface.controls:
        if control.type not in ("button", "overflow"):
            values[control.key[0]][control.key[1]] = input_values.current(surface, user, control)
    return {"blocks": _drawn(surface.blocks), "values": values}


def _attachment(given: Json) -> Json:
    forwarded = [block for each in given.get("message_blocks", []) for block in each["message"]["blocks"]]
    blocks = given.get("blocks", forwarded)
    texts = {part: given.get(part, "") for part in ("pretext", "title", "text", "footer")}
    if forwarded:
        texts["text"] = ""
    if given.get("is_share"):
        texts["footer"] = f"Posted in <#{given['channel_id']}> · <{given['from_url']}|View message>"
    colour = given.get("color", "")
    return {part: markup.mrkdwn(text) if text else [] for part, text in texts.items()} | {
        "author": given.get("author_name"),
        "titleLink": given.get("title_link"),
        "colour": f"#{colour}" if re.fullmatch(r"[0-9a-fA-F]{6}", colour) else colour,
        # A pasted table has no bar beside it.
        "bare": [block["type"] for block in given.get("blocks", [])] == ["table"],
        "fields": [
            each | {"value": markup.mrkdwn(each.get("value", ""))} for each in given.get("fields", [])
        ],
        "blocks": _drawn(blocks),
        "files": [each for each in given.get("files", []) if "name" in each],
        "attachments": [_attachment(each) for each in given.get("attachments", [])],
    }


def _drawn(value: Any) -> Any:
    """The same blocks, with `nodes` to draw beside each text."""
    if isinstance(value, list):
        return [_drawn(each) for each in value]
    if not isinstance(value, dict):
        return value
    match value.get("type"):
        case "mrkdwn":
            return value | {"nodes": markup.mrkdwn(value["text"], value.get("verbatim", False))}
        case "markdown":
            return value | {"nodes": markup.markdown(value["text"])}
        case "plain_text":
            return value | {"nodes": markup.plain(value["text"], value.get("emoji", True))}
        case "emoji":
            return value | {"nodes": markup.plain(f":{value.get('name')}:")}
    return {key: _drawn(each) for key, each in value.items()}
