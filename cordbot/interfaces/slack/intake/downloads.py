"""Fetches the files that people attach. The bot's token goes to Slack and nowhere else."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence

import aiohttp
from yarl import URL

from cordbot.errors import Refused, Rejected, Unavailable
from cordbot.interfaces.slack.api import Api, Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.message_content import file_name
from cordbot.records import MAX_FILE_BYTES, AnyFile, FileRef, Spool, check_size
from cordbot.services.runs import Attachments

MAX_TOTAL_BYTES = 4 * MAX_FILE_BYTES
MAX_FILES = 40
DOWNLOAD_SECONDS = 300
_SLACK_HOSTS = (".slack.com", ".slack-gov.com")
_CANVAS = "application/vnd.slack-docs"
_WITHHELD = {"tombstone": "was deleted", "hidden_by_limit": "is hidden by the limits of Slack's free plan"}


async def download_all(
    bot: Bot,
    listed: Sequence[Json],
    channel: str,
    besides: Sequence[AnyFile] = (),
    may_reach: Callable[[str], bool] = lambda _: True,
) -> Attachments:
    """`channel` is the run's. The files `besides` count towards the limit on their total size."""
    got = Attachments()
    if len(listed) > MAX_FILES:
        got.gaps.append(f"Only the first {MAX_FILES} of the {len(listed):,} files were taken.")
    for about in listed[:MAX_FILES]:
        try:
            is_elsewhere = False
            if about.get("mode") in _WITHHELD:
                raise Refused(f"{file_name(about)} {_WITHHELD[about['mode']]}, so Cord cannot open it.")
            if about.get("borrowed") and not about.get("is_external"):
                about, is_elsewhere = await _if_shared(bot, about, channel, may_reach)
            elif "url_private" not in about or about.get("mimetype") == _CANVAS:
                # Slack Connect sends only an id. A canvas is HTML, so only this tells it from a login page.
                about = await _info(bot.api, about)
            got.files.append(await _download(bot.api, about, [*besides, *got.files]))
            got.read_elsewhere |= is_elsewhere
        except Refused as refusal:
            got.gaps.append(str(refusal))
    return got


async def _info(api: Api, about: Json) -> Json:
    try:
        return dict((await api.call("files.info", file=about["id"]))["file"])
    except Rejected:
        raise Refused(f"Slack does not let Cord open {file_name(about)}. Attach it again.") from None


async def _if_shared(bot: Bot, about: Json, here: str, may_reach: Callable[[str], bool]) -> tuple[Json, bool]:
    """Cord's token reaches files that the channel cannot, so Slack must say that this one is shared in reach.

    Returns the file as Slack describes it, and whether it is shared only in other channels.
    """
    if (source := about.get("forwarded_from")) and source != here:
        await _enter(bot, here, source)  # Slack describes a file only to those who are where it is shared.
    with contextlib.suppress(Refused):
        info = await _info(bot.api, about)
        if may_reach(here) and any(here in info.get(kind, []) for kind in ("channels", "groups", "ims")):
            return info, False
        for channel in filter(may_reach, info.get("channels", [])):
            if await _enter(bot, here, channel):
                return info, True
    # The words are the same whatever the reason, and name only what the message showed.
    raise Refused(
        f"Cord did not open {file_name(about)}: it is not shared where everyone in this conversation can "
        "read it. Share it here."
    )


async def _enter(bot: Bot, here: str, channel: str) -> bool:
    try:
        return await bot.access.enter_to_read(here, channel)
    except Rejected:
        return False


def _readable_form(about: Json) -> tuple[str, str, str]:
    """The name, media type and URL to fetch. Slack's own kinds of file have a form that agents can read."""
    name, url = file_name(about), about.get("url_private", "")
    if about.get("mimetype") == _CANVAS:
        return f"{(about.get('title') or name).replace('/', '-')}.html", "text/html", url
    if csv := about.get("list_csv_download_url"):
        return f"{(about.get('title') or name).replace('/', '-')}.csv", "text/csv", csv
    if captions := about.get("vtt"):
        return f"{name}.vtt", "text/vtt", captions
    return name, about.get("mimetype") or "application/octet-stream", url


async def _download(api: Api, about: Json, besides: Sequence[AnyFile]) -> FileRef:
    name, media_type, address = _readable_form(about)
    url = URL(address, encoded=True)
    if about.get("is_external") or not _is_slacks(url, URL(api.url)):
        raise Refused(
            f"{name} is kept outside Slack ({address}), so Cord cannot open it. Upload the file itself."
        )
    # The stated size is that of the file as it was uploaded.
    size = about.get("size") if media_type == about.get("mimetype") else None
    room = MAX_TOTAL_BYTES - sum(file.size for file in besides)
    _check_size(name, size or 0, room)
    headers, spool = {"Authorization": f"Bearer {api.token}"}, Spool()
    timeout = aiohttp.ClientTimeout(total=DOWNLOAD_SECONDS, sock_read=30)
    try:
        # On a redirect to another host, aiohttp drops the token.
        async with api.session.get(url, headers=headers, proxy=api.client.proxy, timeout=timeout) as response:
            if response.status >= 500 or response.status == 429:
                raise Unavailable("download", f"HTTP {response.status}")
            login_page = response.content_type == "text/html" and media_type != "text/html"
            async for chunk in response.content.iter_any():
                _check_size(name, spool.size + len(chunk), room)
                await asyncio.to_thread(spool.write, chunk)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unavailable("download", type(error).__name__) from None
    except OSError as error:
        raise Refused(f"Cord's server could not keep {name}: {error.strerror}.") from None
    if response.status != 200 or login_page or (media_type == "text/html" and size not in (None, spool.size)):
        raise Refused(
            f"Slack did not hand over {name}. Attach it again, or check the app's files:read scope."
        )
    return spool.as_file(name, media_type)


def _check_size(name: str, size: int, room: int) -> None:
    check_size(name, size)
    if size > room:
        raise Refused(f"{name} would take the files past {MAX_TOTAL_BYTES // 2**20} MB in all.")


def _is_slacks(url: URL, api: URL) -> bool:
    if not url.is_absolute():
        return False
    return url.origin() == api.origin() or (url.scheme == "https" and (url.host or "").endswith(_SLACK_HOSTS))
