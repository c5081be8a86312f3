"""The workspace's things as Slack writes them in JSON."""

from datetime import datetime
from pathlib import PurePosixPath
from urllib.parse import quote
from zoneinfo import ZoneInfo

from .content import Json
from .model import Channel, File, Message, User, View
from .workspace import Workspace


def present(**fields: object) -> Json:
    """Slack leaves out what does not apply."""
    return {name: value for name, value in fields.items() if value}


def user_json(ws: Workspace, user: User) -> Json:
    shape: Json = {
        "id": user.id,
        "team_id": user.team_id,
        "name": user.name,
        "deleted": user.deleted,
        "is_bot": user.bot,
        "profile": {"real_name": user.name, "display_name": user.name, "title": user.title},
    }
    if user.deleted:
        return shape
    shape |= {
        "real_name": user.name,
        "is_admin": user.admin,
        "is_owner": False,
        "is_restricted": user.guest,
        "is_ultra_restricted": False,
    }
    if user.tz:
        offset = datetime.fromtimestamp(ws.clock.now(), ZoneInfo(user.tz)).utcoffset()
        shape |= {"tz": user.tz, "tz_offset": int(offset.total_seconds()) if offset else 0}
    return shape


def channel_json(ws: Workspace, channel: Channel) -> Json:
    shape = {"id": channel.id, "is_archived": channel.archived, "is_im": channel.direct == "im"}
    if channel.direct == "im":
        return shape | {"user": min(channel.members - {ws.bot.id}, default=ws.bot.id)}
    return shape | {
        "name": channel.name,
        "is_channel": not channel.direct,
        "is_mpim": channel.direct == "mpim",
        "is_private": channel.private,
        "is_member": ws.bot.id in channel.members,
        "is_shared": channel.ext_shared,
        "is_ext_shared": channel.ext_shared,
    }


def channel_label(channel: Channel) -> str:
    """Commands and interactions do not name a private conversation."""
    return "directmessage" if channel.direct == "im" else "privategroup" if channel.private else channel.name


def file_json(ws: Workspace, file: File, whole: bool = False) -> Json:
    if file.stub and not whole:
        return {"id": file.id, "mode": "file_access", "file_access": "check_file_info"}
    url = file.external_url or f"{ws.url}/files-pri/{file.id}/{quote(file.name, safe='')}"
    return {
        "id": file.id,
        "name": file.name,
        "title": file.title or file.name,
        "user": file.user,
        "mimetype": file.mimetype,
        "filetype": PurePosixPath(file.name).suffix.lstrip("."),
        "size": len(file.content),
        "url_private": url,
        "url_private_download": url,
        "permalink": url,
    }


def message_json(ws: Workspace, message: Message, with_metadata: bool = True) -> Json:
    author = ws.users[message.user]
    root = ws.channels[message.channel].history.get(message.thread_ts or "")
    replies = [] if message.thread_ts else ws.thread(message)
    if message.deleted:
        shape = {"subtype": "tombstone", "user": "USLACKBOT", "text": "This message was deleted."}
    else:
        shape = {"user": author.id, "text": message.text, "team": author.team_id} | present(
            subtype="thread_broadcast" if message.broadcast else None,
            bot_id=author.bot and author.bot_id,
            app_id=author is ws.bot and ws.app_id,
            blocks=message.blocks,
            files=[file_json(ws, file) for file in message.files],
            edited=message.edited_ts and {"user": author.id, "ts": message.edited_ts},
            metadata=with_metadata and message.metadata,
        )
    return {"type": "message", "ts": message.ts, **shape} | present(
        thread_ts=message.ts if replies else message.thread_ts,
        reply_count=len(replies),
        latest_reply=replies and replies[-1].ts,
        parent_user_id=root and root.user,
    )


def view_json(ws: Workspace, view: View, values: Json | None = None) -> Json:
    stack = ws.modals.get(view.user, [])
    below = stack[: stack.index(view)] if view in stack else []
    return {
        "private_metadata": "",
        "callback_id": "",
        **view.definition,
        "id": view.id,
        "hash": view.hash,
        "team_id": ws.team_id,
        "app_id": ws.app_id,
        "blocks": view.blocks,
        "state": {"values": values or {}},
        "root_view_id": below[0].id if below else view.id,
        "previous_view_id": below[-1].id if below else None,
    }
