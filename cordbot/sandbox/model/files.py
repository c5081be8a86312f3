"""The Files API."""

import mimetypes
from dataclasses import dataclass
from datetime import UTC, datetime

from aiohttp import BodyPartReader, web

from cordbot.clock import Clock
from cordbot.sandbox.model.wire import Refusal, new_id

MAX_FILE_BYTES = 500_000_000


@dataclass(frozen=True)
class StoredFile:
    name: str
    data: bytes
    created: float
    downloadable: bool  # Only what the code execution tool made can be downloaded.


class FileStore:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.files: dict[str, StoredFile] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/files", self._upload),
            web.get("/v1/files/{id}", self._metadata),
            web.get("/v1/files/{id}/content", self._download),
            web.delete("/v1/files/{id}", self._delete),
        ]

    def add(self, name: str, data: bytes, *, downloadable: bool) -> str:
        self.files[file_id := new_id("file")] = StoredFile(name, data, self._clock.now(), downloadable)
        return file_id

    async def _upload(self, http: web.Request) -> web.Response:
        if http.content_type == "multipart/form-data":
            async for part in await http.clone(client_max_size=MAX_FILE_BYTES).multipart():
                if isinstance(part, BodyPartReader) and part.name == "file":
                    name = part.filename or ""
                    if not 1 <= len(name) <= 255 or any(c in '<>:"|?*\\/' or c < " " for c in name):
                        raise Refusal("Invalid filename.")
                    return self._describe(self.add(name, bytes(await part.read()), downloadable=False))
        raise Refusal("Field required", path="file")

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
        if file_id not in self.files:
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
