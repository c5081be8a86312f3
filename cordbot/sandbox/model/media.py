"""The limits on images and PDFs, and what they cost in tokens."""

import base64
import functools
import io
from collections.abc import Container

from cordbot.sandbox.model.wire import Json, Refusal, Shape, check_variant, tokens_in

IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
TOKENS_PER_PAGE = 2_000
_INLINE = Shape({"type": str, "media_type": str, "data": str})
_IMAGE_SOURCES = {
    "base64": _INLINE,
    "url": Shape({"type": str, "url": str}),
    "file": Shape({"type": str, "file_id": str}),
}
SOURCES = {"image": _IMAGE_SOURCES, "document": _IMAGE_SOURCES | {"text": _INLINE}}


class MediaTally:
    """The images and documents of one request, whose limits depend on how many there are."""

    def __init__(self, files: Container[str]) -> None:
        self._files = files
        self._sides: list[tuple[int, str]] = []
        self._pages = 0

    def check_file(self, file_id: str) -> None:
        if file_id not in self._files:
            raise Refusal(f"File not found: {file_id}", 404)

    def add(self, block: Json, path: str) -> int:
        """Check an image or a document, and return its tokens."""
        source = block["source"]
        kind = check_variant(source, SOURCES[block["type"]], f"{path}.source")
        if kind == "text":
            return tokens_in(source["data"])
        if kind == "file":
            self.check_file(source["file_id"])
        if kind != "base64":
            return TOKENS_PER_PAGE
        try:
            if block["type"] == "document":
                self._pages += (pages := _count_pages(source["media_type"], source["data"]))
                return pages * TOKENS_PER_PAGE
            width, height = _measure(source["media_type"], source["data"])
        except Exception as error:  # Decoders raise all sorts on a corrupt file.
            message = f"Could not process {block['type']}: {error}"
            raise Refusal(message, code="media_processing_failed", path=path) from None
        self._sides.append((max(width, height), path))
        return min(width * height // 750 + 1, 4_800)

    def check_totals(self) -> None:
        if len(self._sides) + self._pages > 600:
            raise Refusal("A request may hold at most 600 images or PDF pages.")
        limit = 2_000 if len(self._sides) > 20 else 8_000
        for side, path in self._sides:
            if side > limit:
                message = f"image dimensions exceed the maximum of {limit} pixels"
                raise Refusal(message, code="image_dimensions_too_large", path=path)


def _measure(media_type: str, data: str) -> tuple[int, int]:
    from PIL import Image

    if media_type not in IMAGE_TYPES:
        raise ValueError(f"media_type should be one of {', '.join(IMAGE_TYPES)}")
    if len(data) > 10 * 2**20:
        raise ValueError("it exceeds the 10 MB maximum")
    with Image.open(io.BytesIO(base64.b64decode(data, validate=True))) as image:
        if image.get_format_mimetype() != media_type:
            raise ValueError(f"the data is not {media_type}")
        return image.size


@functools.lru_cache(maxsize=4)  # Every turn of a conversation brings the same file again.
def _count_pages(media_type: str, data: str) -> int:
    from pypdf import PdfReader

    if media_type != "application/pdf":
        raise ValueError("media_type should be application/pdf")
    reader = PdfReader(io.BytesIO(base64.b64decode(data, validate=True)))
    if reader.is_encrypted:
        raise ValueError("the PDF is password protected")
    return len(reader.pages)
