"""files.*, and the two URLs that carry a file's bytes."""

from aiohttp import web

from ..content import Json
from ..errors import Invalid, SlackError
from ..installation import Installation
from ..model import CANVAS, Channel, File
from ..shapes import file_json, present
from .base import Args, find_channel, method, require_member, require_writable
from .chat import publish

LOGIN_PAGE = "<!DOCTYPE html><html><head><title>Slack</title></head><body>Sign in to Slack</body></html>"


@method("files.getUploadURLExternal", 100, "files:write", takes_json=False)
def get_upload_url(slack: Installation, args: Args) -> Json:
    if not slack.settings.uploads_allowed:
        raise SlackError("file_uploads_disabled")
    if args.number("length") < 1:
        raise Invalid("invalid_arguments", "`length` must be at least 1")
    file = slack.add_file(slack.bot, args.text("filename"), b"", upload="awaited")
    return {"upload_url": f"{slack.url}/upload/{file.id}", "file_id": file.id}


@method("files.completeUploadExternal", 100, "files:write")
def complete_upload(slack: Installation, args: Args) -> Json:
    listed = args.structure("files")
    if not (isinstance(listed, list) and listed and all(isinstance(entry, dict) for entry in listed)):
        raise Invalid("invalid_arguments", "`files` must be a list of objects")
    found = (slack.files.get(str(entry.get("id"))) for entry in listed)
    files = [file for file in found if file and file.upload == "received"]
    if len(files) < len(listed):
        raise SlackError("file_not_found", "never uploaded, or completed before")
    if channel_id := args.text("channel_id", ""):
        channel = find_channel(slack, channel_id)
        require_writable(channel)
        require_member(slack, channel)
        comment = Args(text=args.get("initial_comment"), thread_ts=args.get("thread_ts"))
        if not comment["text"]:
            comment["blocks"] = args.get("blocks")
        slack.delivery.in_background(_share_later(slack, channel, comment, files))
    for file, entry in zip(files, listed, strict=True):
        file.upload, file.title = "complete", entry.get("title") or ""
    return {"files": [file_json(slack, file) for file in files]}


async def _share_later(slack: Installation, channel: Channel, comment: Args, files: list[File]) -> None:
    """Slack answers first, and shares the files once it has scanned them."""
    await slack.clock.sleep(slack.settings.share_delay)
    publish(slack, channel, comment, files=files)


def _shares(slack: Installation, file: File) -> Json:
    """The messages that carry it, by kind of channel and then by channel."""
    shares: Json = {}
    for channel in (slack.channels[each] for each in sorted(file.channels)):
        carriers = [message for message in slack.messages(channel, replies=True) if file in message.files]
        if carriers and (not channel.private or slack.bot.id in channel.members):
            shares.setdefault("private" if channel.private else "public", {})[channel.id] = [
                present(ts=message.ts, thread_ts=message.thread_ts) for message in carriers
            ]
    return shares


@method("files.info", 100, "files:read", takes_json=False)
def info(slack: Installation, args: Args) -> Json:
    if not (file := _readable(slack, args.text("file"))):
        raise SlackError("file_not_found")
    return {"file": file_json(slack, file, whole=True) | {"shares": _shares(slack, file)}}


def receive(slack: Installation, file_id: str, data: bytes) -> web.Response:
    file = slack.files.get(file_id)
    if not file or file.upload == "complete":
        raise SlackError("file_not_found")
    file.content, file.upload = data, "received"
    return web.Response(text=f"OK - {len(data)}")


def download(slack: Installation, file_id: str, token: str) -> web.Response:
    """Without the right to read it, the answer is a login page with status 200."""
    allowed = token == slack.bot_token and not slack.faults.token_revoked
    file = _readable(slack, file_id)
    if file and allowed and "files:read" in slack.settings.scopes:
        return web.Response(
            body=file.content, content_type="text/html" if file.mimetype == CANVAS else file.mimetype
        )
    return web.Response(text=LOGIN_PAGE, content_type="text/html")


def _readable(slack: Installation, file_id: str) -> File | None:
    file = slack.files.get(file_id)
    if not file or file.upload != "complete" or file.withheld:
        return None
    shared = any(slack.bot.id in slack.channels[channel].members for channel in file.channels)
    return file if shared or file.given_to_bot or file.user == slack.bot.id else None
