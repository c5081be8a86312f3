"""conversations.*, and users.conversations"""

import math

from ..content import Json
from ..errors import Invalid, SlackError
from ..installation import Installation
from ..model import Channel, Message, User
from ..shapes import channel_json, message_json
from .base import Args, find_channel, find_user, method, open_dm, page, require_member

TYPES = {"public_channel": "channels", "private_channel": "groups", "mpim": "mpim", "im": "im"}


@method("conversations.info", 50, takes_json=False)
def info(slack: Installation, args: Args) -> Json:
    return {"channel": channel_json(slack, _channel(slack, args, "read"))}


@method("conversations.members", 100, takes_json=False)
def members(slack: Installation, args: Args) -> Json:
    ids, paging = page(sorted(_channel(slack, args, "read").members), args)
    return {"members": ids, **paging}


@method("users.conversations", 50, takes_json=False)
def joined(slack: Installation, args: Args) -> Json:
    types = args.text("types", "public_channel").split(",")
    if not TYPES.keys() >= set(types):
        raise Invalid("invalid_types")
    families = [TYPES[each] for each in types]
    for family in families:
        slack.require_scope(f"{family}:read")
    listed = [
        channel
        for channel in slack.channels.values()
        if slack.bot.id in channel.members and channel.family in families
        if not (channel.archived and args.flag("exclude_archived"))
    ]
    channels, paging = page(listed, args, most=999)
    return {"channels": [channel_json(slack, channel) for channel in channels], **paging}


@method("conversations.list", 20, "channels:read", takes_json=False)
def list_public(slack: Installation, args: Args) -> Json:
    listed = [
        channel
        for channel in slack.channels.values()
        if not (channel.private or (channel.archived and args.flag("exclude_archived")))
    ]
    channels, paging = page(listed, args, most=999)
    return {"channels": [channel_json(slack, channel) for channel in channels], **paging}


@method("conversations.history", 50, takes_json=False)
def history(slack: Installation, args: Args) -> Json:
    channel = _channel(slack, args, "history")
    require_member(slack, channel)
    return _messages(slack, args, _between(slack.messages(channel), args)[::-1])


@method("conversations.replies", 50, takes_json=False)
def replies(slack: Installation, args: Args) -> Json:
    channel = _channel(slack, args, "history")
    require_member(slack, channel)
    if not (slack.settings.bots_read_threads or channel.direct):
        raise SlackError("not_allowed_token_type")
    first = channel.history.get(args.text("ts"))
    rest = slack.thread(first) if first and not first.thread_ts else []
    if not first or (first.deleted and not rest):
        raise SlackError("thread_not_found")
    return _messages(slack, args, [first, *_between(rest, args)])


@method("conversations.join", 50, "channels:join")
def join(slack: Installation, args: Args) -> Json:
    channel = find_channel(slack, args.text("channel"))
    if channel.private:
        raise SlackError("method_not_supported_for_channel_type")
    if channel.archived:
        raise SlackError("is_archived")
    channel.members.add(slack.bot.id)
    return {"channel": channel_json(slack, channel)}


@method("conversations.open", 50)
def open_(slack: Installation, args: Args) -> Json:
    users = _users(slack, args)
    slack.require_scope("im:write" if len(users) == 1 else "mpim:write")
    return {"channel": {"id": open_dm(slack, users).id}}


def _users(slack: Installation, args: Args) -> list[User]:
    return [find_user(slack, user_id) for user_id in args.text("users").split(",")]


def _channel(slack: Installation, args: Args, permission: str) -> Channel:
    channel = find_channel(slack, args.text("channel"))
    slack.require_scope(f"{channel.family}:{permission}")
    return channel


def _between(messages: list[Message], args: Args) -> list[Message]:
    oldest, latest = args.number("oldest"), args.number("latest", math.inf)
    edges = (oldest, latest) if args.flag("inclusive") else ()
    return [m for m in messages if oldest < float(m.ts) < latest or float(m.ts) in edges]


def _messages(slack: Installation, args: Args, messages: list[Message]) -> Json:
    found, paging = page(messages, args, most=15 if slack.settings.distributed_app else 1000)
    return {
        "messages": [message_json(slack, m, args.flag("include_all_metadata")) for m in found],
        "has_more": bool(paging["response_metadata"]["next_cursor"]),
        **paging,
    }
