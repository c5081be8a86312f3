"""chat.*, and the replies an app makes through an ack or a response URL."""

import re
from typing import Any

from .. import content
from ..blocks import message_blocks
from ..content import Json
from ..errors import Invalid, SlackError
from ..installation import Installation, ResponseUrl
from ..model import Call, Channel, Message
from ..shapes import message_json, present
from .base import Args, find_channel, find_user, method, open_dm, require_member, require_writable

POST_TEXT_MAX_LENGTH = 40_000
UPDATE_TEXT_MAX_BYTES = 4_000


@method("chat.postMessage", 300, "chat:write")
def post_message(slack: Installation, args: Args) -> Json:
    channel = _destination(slack, args)
    metadata, warning = _metadata(args)
    message = publish(slack, channel, args, metadata=metadata)
    if message.thread_ts and message.thread_ts != args["thread_ts"]:
        warning = "thread_ts_is_not_a_root"
    return _posted(slack, message, warning)


@method("chat.postEphemeral", 100, "chat:write")
def post_ephemeral(slack: Installation, args: Args) -> Json:
    channel, user = _destination(slack, args), find_user(slack, args.text("user"))
    if user.id not in channel.members or user.deleted:
        raise SlackError("user_not_in_channel")
    message = publish(slack, channel, args, only_for=user.id)
    if message.thread_ts and not slack.thread(message):
        # Slack says ok, but shows it only in a thread that already has a reply.
        message.deleted = True
        slack.calls.append(Call("chat.postEphemeral", dict(args), "never_shown", "no replies", invalid=True))
    return {"message_ts": message.ts}


@method("chat.update", 50, "chat:write")
def update(slack: Installation, args: Args) -> Json:
    message = _own_message(slack, args, "cant_update_message")
    window = slack.settings.edit_window
    if window is not None and slack.clock.now() - float(message.ts) > window:
        raise SlackError("edit_window_closed")
    if (size := len(args.text("text", "").encode())) > UPDATE_TEXT_MAX_BYTES:
        raise Invalid("msg_too_long", f"text is {size} bytes")
    metadata, warning = _metadata(args)
    _replace(slack, message, args, metadata)
    return _posted(slack, message, warning) | {"text": message.text}


@method("chat.delete", 50, "chat:write")
def delete(slack: Installation, args: Args) -> Json:
    message = _own_message(slack, args, "cant_delete_message")
    _remove(slack, message)
    return {"channel": message.channel, "ts": message.ts}


def respond(slack: Installation, url: ResponseUrl, args: Args) -> Json:
    if slack.clock.now() > url.expires:
        raise Invalid("expired_url")
    if not url.uses_left:
        raise Invalid("used_url")
    url.uses_left -= 1
    if url.clicked and args.flag("delete_original"):
        _remove(slack, url.clicked)
    elif url.clicked and args.flag("replace_original", default=True):
        _replace(slack, url.clicked, args, None)
    else:
        reply(slack, url.channel, url.user.id, args)
    return {}


def reply(slack: Installation, channel: Channel, user_id: str, args: Args) -> None:
    """Answer a person where they acted, which needs no membership."""
    publish(slack, channel, args, only_for=None if args.get("response_type") == "in_channel" else user_id)


def publish(slack: Installation, channel: Channel, args: Args, **fields: Any) -> Message:
    text, blocks = _body(args, may_be_empty=bool(fields.get("files")))
    root = _thread_root(slack, channel, args.text("thread_ts", ""))
    message = slack.store(
        channel,
        slack.bot.id,
        text=text,
        blocks=blocks,
        thread_ts=root,
        broadcast=bool(root) and args.flag("reply_broadcast"),
        link_names=_links_names(args),
        unfurled=content.images(blocks),
        **fields,
    )
    # Slack must fetch a link to learn whether it is media, so either flag left on is enough.
    if args.flag("unfurl_links", default=True) or args.flag("unfurl_media", default=True):
        message.unfurled |= content.links(text, blocks)
    slack.echo(message)
    return message


def _thread_root(slack: Installation, channel: Channel, thread_ts: str) -> str | None:
    """A reply to a message that is gone lands in the channel, without an error."""
    parent = channel.history.get(thread_ts)
    if not parent or (parent.deleted and not slack.thread(parent)):
        return None
    return parent.thread_ts or parent.ts


def _replace(slack: Installation, message: Message, args: Args, metadata: Json | None) -> None:
    text, blocks = _body(args)
    previous = message_json(slack, message)
    # An edit has no unfurl flags, so assume the worst of each link it adds.
    added = content.links(text, blocks) - content.links(message.text, message.blocks)
    message.unfurled = message.unfurled | added | content.images(blocks)
    message.metadata = metadata or message.metadata
    slack.rewrite(message, text, blocks, _links_names(args))
    slack.echo(message, previous)


def _remove(slack: Installation, message: Message) -> None:
    previous = message_json(slack, message)
    message.deleted = True
    slack.echo(message, previous)


def _body(args: Args, may_be_empty: bool = False) -> tuple[str, list[Json]]:
    if args.get("attachments") or args.get("markdown_text"):
        raise Invalid("invalid_arguments", "the sandbox takes only `text` and `blocks`")
    text = args.text("text", "")
    blocks = message_blocks(args.structure("blocks", "invalid_blocks_format") or [])
    if not (text.strip() or blocks or may_be_empty):
        raise Invalid("no_text")
    if len(text) > POST_TEXT_MAX_LENGTH:
        raise Invalid("msg_too_long", f"text is {len(text)} characters")
    return text, blocks


def _links_names(args: Args) -> bool:
    return args.flag("link_names") or args.get("parse") == "full"


def _metadata(args: Args) -> tuple[Json | None, str | None]:
    """The metadata to keep, or the warning with which Slack drops it."""
    metadata = args.structure("metadata", "invalid_metadata_format")
    if metadata is None:
        return None, None
    if not isinstance(metadata, dict) or not isinstance(metadata.get("event_payload"), dict):
        return None, "invalid_metadata_format"
    if not re.fullmatch(r"[A-Za-z0-9_-]+", str(metadata.get("event_type", ""))):
        return None, "invalid_metadata_schema"
    return metadata, None


def _posted(slack: Installation, message: Message, warning: str | None) -> Json:
    result = {"channel": message.channel, "ts": message.ts, "message": message_json(slack, message)}
    return result | present(warning=warning, response_metadata=warning and {"warnings": [warning]})


def _destination(slack: Installation, args: Args) -> Channel:
    target = args.text("channel")
    channel = open_dm(slack, [slack.users[target]]) if target in slack.users else find_channel(slack, target)
    require_writable(channel)
    if "chat:write.public" not in slack.settings.scopes:
        require_member(slack, channel)
    return channel


def _find_message(channel: Channel, ts: str) -> Message:
    message = channel.history.get(ts)
    if not message or message.deleted:
        raise SlackError("message_not_found")
    return message


def _own_message(slack: Installation, args: Args, otherwise: str) -> Message:
    find_channel(slack, args.text("channel"))  # Unlike a post, this takes no user id.
    message = _find_message(_destination(slack, args), args.text("ts"))
    if message.user != slack.bot.id:
        raise Invalid(otherwise)
    return message
