"""The Files API."""

import math
import mimetypes
from dataclasses import dataclass
from datetime import UTC, datetime

from aiohttp import BodyPartReader, web

from cordbot.clock import Clock
from cordbot.sandbox.model.wire import Refusal, new_id

MAX_FILE_BYTES = 500_000_000
MIN_LIFETIME, MAX_LIFETIME = 3_600, 7_776_000


@dataclass(frozen=True)
class StoredFile:
    name: str
    data: bytes
    created: float
    downloadable: bool  # Only what the code execution tool made can be downloaded.
    expires: float = math.inf


class FileStore:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.files: dict[str, StoredFile] = {}

    def __contains__(self, file_id: object) -> bool:
        return (
            isinstance(file_id, str)
            and file_id in self.files
            and self._clock.now() < self.files[file_id].expires
        )

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/files", self._upload),
            web.get("/v1/files/{id}", self._metadata),
            web.get("/v1/files/{id}/content", self._download),
            web.delete("/v1/files/{id}", self._delete),
        ]

    def add(self, name: str, data: bytes, *, downloadable: bool, lifetime: float = math.inf) -> str:
        now = self._clock.now()
        self.files[file_id := new_id("file")] = StoredFile(name, data, now, downloadable, now + lifetime)
        return file_id

    async def _upload(self, http: web.Request) -> web.Response:
        name, data, lifetime = "", None, math.inf
        if http.content_type == "multipart/form-data":
            async for part in await http.clone(client_max_size=MAX_FILE_BYTES).multipart():
                if isinstance(part, BodyPartReader) and part.name == "file":
                    name = part.filename or ""
                    if not 1 <= len(name) <= 255 or any(c in '<>:"|?*\\/' or c < " " for c in name):
                        raise Refusal("Invalid filename.")
                    data = bytes(await part.read())
                elif isinstance(part, BodyPartReader) and part.name == "expires_in_seconds":
                    lifetime = int(await part.text())
                    if not MIN_LIFETIME <= lifetime <= MAX_LIFETIME:
                        raise Refusal("Must be from one hour to ninety days", path="expires_in_seconds")
        if data is None:
            raise Refusal("Field required", path="file")
        return self._describe(self.add(name, data, downloadable=False, lifetime=lifetime))

    async def _metadata(self, http: web.Request) -> web.Response:
        return self._describe(http.match_info["id"])

    async def _download(self, http: web.Request) -> web.Response:
        file = self._find(http.match_info["id"])
        if not file.downloadable:
            raise Refusal("Uploaded files cannot be downloaded.", code="file_not_downloadable")
        return web.Response(body=file.data)

    async def _delete(self, http: web.Request) -> web.Response:
        self._find(file_id := http.match_info["id"])
        del self.files[file_id]
        return web.json_response({"id": file_id, "type": "file_deleted"})

    def _find(self, file_id: str) -> StoredFile:
        if file_id not in self:
            raise Refusal(f"File not found: {file_id}", 404)
        return self.files[file_id]

    def _describe(self, file_id: str) -> web.Response:
        file = self._find(file_id)
        return web.json_response(
            {
                "type": "file",
                "id": file_id,
                "filename": file.name,
                "mime_type": mimetypes.guess_type(file.name)[0] or "application/octet-stream",
                "size_bytes": len(file.data),
                "created_at": datetime.fromtimestamp(file.created, UTC).isoformat(),
                "downloadable": file.downloadable,
            }
        )
