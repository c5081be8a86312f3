"""The workspace's things as Slack writes them in JSON."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePosixPath
from urllib.parse import quote
from zoneinfo import ZoneInfo

from .content import Json
from .model import CANVAS, Channel, File, Message, User, View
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
    if user.bot:
        shape["profile"]["bot_id"] = user.bot_id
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
    """Commands and interactions do not name a private channel or a DM."""
    if channel.direct == "mpim":
        return f"mpdm-{channel.name}-1"
    return "directmessage" if channel.direct == "im" else "privategroup" if channel.private else channel.name


def file_json(ws: Workspace, file: File, whole: bool = False) -> Json:
    if file.stub and not whole:
        return {"id": file.id, "mode": "file_access", "file_access": "check_file_info"}
    if file.withheld:
        return {"id": file.id, "mode": file.withheld}
    url = file.external_url or f"{ws.url}/files-pri/{file.id}/{quote(file.name, safe='')}"
    shape = {
        "id": file.id,
        "name": file.name,
        "title": file.title or file.name,
        "user": file.user,
        "mimetype": file.mimetype,
        "filetype": PurePosixPath(file.name).suffix.lstrip("."),
        "mode": "hosted",
        "is_external": False,
        "size": len(file.content),
        "url_private": url,
        "url_private_download": url,
        "permalink": url,
    }
    if file.external_url:
        shape |= {"mode": "external", "is_external": True, "external_type": "gdrive"}
    if file.mimetype == CANVAS:
        shape |= {"mode": "quip", "filetype": "quip", "permalink": canvas_link(ws, file)}
    return shape | (_shared_in(ws, file) if whole else {})


def canvas_link(ws: Workspace, file: File) -> str:
    return f"https://{ws.domain}.slack.com/docs/{ws.team_id}/{file.id}"


def _shared_in(ws: Workspace, file: File) -> Json:
    """Only files.info says where a file is shared, leaving out private places that the bot is not in."""
    shared: Json = {"channels": [], "groups": [], "ims": []}
    for channel in (ws.channels[each] for each in sorted(file.channels)):
        if not channel.private:
            shared["channels"].append(channel.id)
        elif ws.bot.id in channel.members:
            shared["ims" if channel.direct == "im" else "groups"].append(channel.id)
    return shared


def table_json(rows: Sequence[Sequence[str]]) -> Json:
    """A pasted table is an attachment, and the message's `text` has nothing of it."""
    cells = [[{"type": "raw_text", "text": cell} for cell in row] for row in rows]
    return {"id": 1, "fallback": "[no preview available]", "blocks": [{"type": "table", "rows": cells}]}


def forward_json(ws: Workspace, original: Message) -> Json:
    """A forward is a copy in an attachment. Its files stay shared only where they were."""
    author, where = ws.users[original.user], {"channel": original.channel, "ts": original.ts}
    path = f"archives/{original.channel}/p{original.ts.replace('.', '')}"
    return {
        "id": 1,
        "is_share": True,
        "is_msg_unfurl": True,
        "author_id": author.id,
        "author_name": author.name,
        "channel_id": original.channel,
        "ts": original.ts,
        "from_url": f"https://{ws.domain}.slack.com/{path}",
        "fallback": f"{author.name}: {original.text}",
        "footer": "Slack Conversation",
    } | present(
        text=original.text,
        message_blocks=original.blocks and [where | {"message": {"blocks": original.blocks}}],
        attachments=original.attachments,
        files=[file_json(ws, file) for file in original.files],
    )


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
            attachments=message.attachments,
            files=[file_json(ws, file) for file in message.files],
            edited=message.edited_ts and {"user": author.id, "ts": message.edited_ts},
            metadata=with_metadata and message.metadata,
        )
        shape = {name: value for name, value in (shape | message.overrides).items() if value is not None}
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
