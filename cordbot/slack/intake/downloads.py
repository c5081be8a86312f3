"""Fetches the files that people attach. The bot's token goes to Slack and nowhere else."""

from collections.abc import Sequence

import aiohttp
from yarl import URL

from cordbot.slack.api import Api, Json, Rejected, Unavailable
from cordbot.store.files import MAX_FILE_BYTES, File, check_size
from cordbot.tree.model import Refused

MAX_TOTAL_BYTES = 4 * MAX_FILE_BYTES
DOWNLOAD_SECONDS = 300
_SLACK_HOSTS = (".slack.com", ".slack-gov.com")


async def download_all(api: Api, listed: Sequence[Json]) -> list[File]:
    """Raises `Refused` if any cannot be had."""
    files: list[File] = []
    for each in listed:
        files.append(await download(api, each, files))
    return files


async def download(api: Api, about: Json, besides: Sequence[File] = ()) -> File:
    if about.get("file_access") == "check_file_info" or "url_private" not in about:
        try:
            about = (await api.call("files.info", file=about["id"]))["file"]
        except Rejected:
            raise Refused(
                f"Slack does not let Cord open {about.get('name', 'a file')}. Attach it again."
            ) from None
    name, media_type = about.get("name") or about["id"], about.get("mimetype") or "application/octet-stream"
    room = MAX_TOTAL_BYTES - sum(len(file.data) for file in besides)
    _check_size(name, about.get("size", 0), room)
    url = URL(about.get("url_private", ""), encoded=True)
    if not _is_slacks(url, URL(api.url)):
        raise Refused(f"{name} is kept outside Slack. Upload the file itself.")
    headers, data = {"Authorization": f"Bearer {api.token}"}, bytearray()
    timeout = aiohttp.ClientTimeout(total=DOWNLOAD_SECONDS, sock_read=30)
    try:
        # On a redirect to another host, aiohttp drops the token.
        async with api.session.get(url, headers=headers, proxy=api.client.proxy, timeout=timeout) as response:
            if response.status >= 500 or response.status == 429:
                raise Unavailable("download", f"HTTP {response.status}")
            login_page = response.content_type == "text/html" and media_type != "text/html"
            async for chunk in response.content.iter_any():
                data += chunk
                _check_size(name, len(data), room)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unavailable("download", type(error).__name__) from None
    if response.status != 200 or login_page or (media_type == "text/html" and len(data) != about.get("size")):
        raise Refused(
            f"Slack did not hand over {name}. Attach it again, or check the app's files:read scope."
        )
    return File(name, media_type, bytes(data))


def _check_size(name: str, size: int, room: int) -> None:
    check_size(name, size)
    if size > room:
        raise Refused(f"{name} would take the files past {MAX_TOTAL_BYTES // 2**20} MB in all.")


def _is_slacks(url: URL, api: URL) -> bool:
    if not url.is_absolute():
        return False
    return url.origin() == api.origin() or (url.scheme == "https" and (url.host or "").endswith(_SLACK_HOSTS))
