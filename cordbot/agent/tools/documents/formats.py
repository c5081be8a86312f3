"""Picks a reader by what a file holds. Its name only says what kind of text to expect."""

import io
import re
import zipfile

import filetype  # type: ignore[import-untyped]

from cordbot.agent.tools.documents import excel, mail, slides, tables, visual, web, word
from cordbot.agent.tools.documents.content import MAX_CHARACTERS, MAX_UNPACKED_BYTES, Content, Unreadable
from cordbot.agent.tools.documents.text import decoded

SUPPORTED = (
    "Send a PDF, an image, Word (.docx), Excel (.xlsx), PowerPoint (.pptx), e-mail (.eml), CSV or text."
)
IMAGES = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".avif"}
NEVER_TEXT = {".pdf", ".docx", ".xlsx", ".pptx", *IMAGES}
# Exports with the last two names are often really HTML.
WEB_PAGES = {".html", ".htm", ".xhtml", ".xls", ".doc"}
OLD_OFFICE = bytes.fromhex("d0cf11e0a1b11ae1")
OFFICE_PARTS = {"word/document": word.word, "xl/workbook": excel.excel, "ppt/presentation": slides.slides}


def convert(data: bytes, suffix: str, first_page: int, encoding: str = "", attachment: str = "") -> Content:
    if attachment:
        return Content(media_type="application/octet-stream", media=mail.attachment(data, attachment))
    if _is_pdf(data, suffix):
        return visual.pdf(data, first_page)
    if _is_image(data):
        return visual.image(data, first_page)
    if data.startswith(OLD_OFFICE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Unreadable(visual.ENCRYPTED)
        if suffix == ".msg":
            raise Unreadable("is in Outlook's own format. Save it as .eml or PDF.")
        raise Unreadable("is in an old Office format. Save it as .docx, .xlsx, .pptx or PDF.")
    guess = ""
    if data.startswith(b"PK\3\4"):
        text = _office(data)
    elif not data.strip():
        raise Unreadable("is empty.")
    elif mail.is_mail(data, suffix):
        text = mail.message(data)
    elif found := decoded(data, encoding):
        text, guess = _plain(found.text, suffix), found.guess
    else:
        damaged = "is damaged or" if suffix in NEVER_TEXT else "is"
        raise Unreadable(f"{damaged} a type of file that Cord cannot read. {SUPPORTED}")
    if not text.strip():
        raise Unreadable("is empty: it holds no text. If it holds only pictures, send it as a PDF.")
    if len(text) > MAX_CHARACTERS:
        raise Unreadable(f"holds more than {MAX_CHARACTERS:,} characters. Send a part of it.")
    return Content(text, guessed_encoding=guess)


def _is_pdf(data: bytes, suffix: str) -> bool:
    """Readers allow anything before the header, but a text may only be quoting it."""
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*%PDF-", data)) or (suffix == ".pdf" and b"%PDF-" in data[:1024])


def _is_image(data: bytes) -> bool:
    is_bitmap = re.match(rb"(?s)BM.{4}\0{4}", data)  # filetype takes any text that begins "BM" for one.
    return bool(is_bitmap) or f".{filetype.guess_extension(data)}" in IMAGES | {".apng"}


def _office(data: bytes) -> str:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
    if any(part.flag_bits & 1 for part in parts):
        raise Unreadable(visual.ENCRYPTED)
    # zipfile gives no more of a part than its declared size.
    if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
        raise Unreadable(f"unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MB. Send a part of it.")
    if any(part.filename == "xl/workbook.bin" for part in parts):
        raise Unreadable("is a binary Excel workbook. Save it as .xlsx.")
    for start, read in OFFICE_PARTS.items():
        if any(
            part.filename.replace("\\", "/").startswith(start) and part.filename.endswith(".xml")
            for part in parts
        ):
            return read(data)
    raise Unreadable(f"is an archive or a type of file that Cord cannot read. {SUPPORTED}")


def _plain(text: str, suffix: str) -> str:
    if web.is_page(text) or suffix in (".html", ".htm"):
        page = web.visible(text)
        web.refuse_login(page)
        if suffix in WEB_PAGES:
            return web.markdown(page)
        if suffix in NEVER_TEXT or suffix in tables.SUFFIXES:
            raise Unreadable(f"is really a web page, not a {suffix} file. Download it again while signed in.")
    if suffix in NEVER_TEXT:
        raise Unreadable(f"is damaged: it is not a {suffix} file. Save or download it again.")
    return tables.separated(text) if suffix in tables.SUFFIXES else text
