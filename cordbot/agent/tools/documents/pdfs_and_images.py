"""Re-encodes PDFs and images, so that a model's API accepts them.

One that the API refused would stay in the conversation and fail every later turn.
"""

import io
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cordbot.agent.tools.documents.content import Content, Unreadable

if TYPE_CHECKING:
    from PIL.Image import Image

ENCRYPTED = "is encrypted. Send a copy that has no password."
PAGES_PER_READ = 10
MAX_SHOWN_BYTES = 3 * 2**20
MAX_SHOWN_TEXT = 80_000
# This is the API's limit once a conversation holds more than 20 images.
MAX_SIDE = 2_000
MAX_PIXELS = 100_000_000
PIXELS_PER_TOKEN = 750
PAGE_PICTURE_TOKENS = 5_000
BYTES_PER_TOKEN = 2
IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP", "AVIF")


def pdf(data: bytes, first: int) -> Content:
    import pypdfium2 as pdfium  # type: ignore[import-untyped]

    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Unreadable(ENCRYPTED) from None
        raise
    document.init_forms()
    pages = len(document)
    sizes = [_prepare(document, number) for number in range(first, min(first + PAGES_PER_READ, pages))]
    while sizes:
        part, out, end = pdfium.PdfDocument.new(), io.BytesIO(), first + len(sizes)
        part.import_pages(document, list(range(first, end)))
        part.save(out)
        if out.tell() <= MAX_SHOWN_BYTES and sum(sizes) <= MAX_SHOWN_TEXT:
            tokens = len(sizes) * PAGE_PICTURE_TOKENS + sum(sizes) // BYTES_PER_TOKEN
            return Content("", "application/pdf", out.getvalue(), tokens, end, pages)
        sizes = sizes[: len(sizes) // 2]
    page = document[first]
    picture = page.render(scale=MAX_SIDE / max(page.get_size())).to_pil()
    note = "This page is too heavy to give whole, so this is a picture of it."
    return replace(_encode(picture, photo=True), text=note, end=first + 1, pages=pages)


def image(data: bytes, first: int) -> Content:
    """A scan's frames are its pages, and so are the slices of a long screenshot."""
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None
    source = Image.open(io.BytesIO(data), formats=IMAGE_FORMATS)
    frames: int = getattr(source, "n_frames", 1)
    pages = frames if source.format == "TIFF" else 1
    if pages > 1:
        source.seek(first)
    if source.width * source.height > MAX_PIXELS:
        raise Unreadable(f"has more than {MAX_PIXELS // 10**6} million pixels. Send a smaller copy.")
    ImageOps.exif_transpose(source, in_place=True)
    picture: Image.Image = source
    width, height = source.size
    if pages == 1 and height > max(MAX_SIDE, 3 * width):
        step = max(MAX_SIDE, width)
        pages = math.ceil(height / step)
        picture = source.crop((0, first * step, width, min(height, (first + 1) * step)))
    notes = []
    if frames > 1 and source.format not in ("TIFF", "MPO"):
        notes.append("It is animated, and this is its first frame.")
    if max(picture.size) > MAX_SIDE:
        notes.append(f"It is scaled down from {picture.width} by {picture.height}.")
    content = _encode(picture, photo=source.format in ("JPEG", "MPO"))
    return replace(content, text=" ".join(notes), end=first + 1, pages=pages)


def _prepare(document: Any, number: int) -> int:
    """Prints a form's values onto the page, since a copy has no form, and returns the size of its text."""
    if document.formenv:
        document[number].flatten()
    return len(document[number].get_textpage().get_text_range().encode(errors="replace"))


def _encode(picture: "Image", photo: bool) -> Content:
    from PIL import Image

    if picture.mode.startswith("I;16"):
        picture = picture.point(lambda value: value / 256).convert("L")
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    if picture.mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    picture.info.clear()
    lossy = [("jpeg", 88), ("jpeg", 50)]
    for kind, quality in lossy if photo else [("png", 0), *lossy]:
        out = io.BytesIO()
        picture.save(out, kind, quality=quality)
        if out.tell() <= MAX_SHOWN_BYTES:
            break
    tokens = picture.width * picture.height // PIXELS_PER_TOKEN + 100
    return Content(media_type=f"image/{kind}", media=out.getvalue(), tokens=tokens)
