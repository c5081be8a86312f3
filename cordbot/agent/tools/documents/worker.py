"""The process that converts one file. It reads stdin, and writes a line of JSON and then a body.

The line is a problem, or a `Content` without its media or text, which is the body.
"""

import io
import json
import re
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import filetype  # type: ignore[import-untyped]

from cordbot.agent.tools.documents import grids, mail, pdfs_and_images, slides, tables, web, word
from cordbot.agent.tools.documents.content import (
    MAX_CHARACTERS,
    MAX_MEMORY,
    MAX_SECONDS,
    MAX_UNPACKED_BYTES,
    Content,
    Unreadable,
)
from cordbot.agent.tools.documents.decoding import decoded

SUPPORTED = (
    "Send a PDF, an image, Word (.docx), Excel (.xlsx), PowerPoint (.pptx), e-mail (.eml), CSV or text."
)
TOO_LARGE = "is too large or too deeply nested to read. Send a part of it."
IMAGES = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".avif"}
NEVER_TEXT = {".pdf", ".docx", ".xlsx", ".pptx", *IMAGES}
# Exports with the last two names are often really HTML.
WEB_PAGES = {".html", ".htm", ".xhtml", ".xls", ".doc"}
OLD_OFFICE = bytes.fromhex("d0cf11e0a1b11ae1")


def _workbook(data: bytes) -> str:
    # Importing openpyxl would double the time that every small file takes.
    from cordbot.agent.tools.documents import excel

    return excel.read(data)


OFFICE_PARTS = {"word/document": word.read, "xl/workbook": _workbook, "ppt/presentation": slides.read}


def convert(
    data: bytes,
    suffix: str,
    first_page: int,
    encoding: str = "",
    attachment: str = "",
    cells: bool = False,
    max_text: int = MAX_CHARACTERS,
) -> Content:
    """Picks a reader by what the file holds. Its suffix only says what kind of text to expect."""
    if cells:
        return Content(grids.read(data, suffix))
    if attachment:
        return Content(media_type="application/octet-stream", media=mail.attachment(data, attachment))
    if _is_pdf(data, suffix):
        return pdfs_and_images.pdf(data, first_page)
    if _is_image(data):
        return pdfs_and_images.image(data, first_page)
    if data.startswith(OLD_OFFICE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Unreadable(pdfs_and_images.ENCRYPTED)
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
    return Content(characters=len(text)) if len(text) > max_text else Content(text, guessed_encoding=guess)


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
        raise Unreadable(pdfs_and_images.ENCRYPTED)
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
    return tables.read_csv(text) if suffix in tables.SUFFIXES else text


def main(suffix: str, wanted: str) -> None:
    _limit_self()
    out, sys.stdout = sys.stdout.buffer, sys.stderr
    body = b""
    reply: object
    try:
        content = convert(sys.stdin.buffer.read(), suffix, *json.loads(wanted))
        body = content.media if content.media_type else content.text.encode(errors="replace")
        left_out = ("media",) if content.media_type else ("media", "text")
        reply = {name: value for name, value in vars(content).items() if name not in left_out}
    except Unreadable as problem:
        reply = str(problem)
    except (MemoryError, RecursionError):
        reply = TOO_LARGE
    except ImportError as error:
        reply = f"cannot be read, because {error.name} is missing where Cord is installed."
    except Exception:  # Parsers raise all sorts on a corrupt file, and some the same when out of memory.
        reply = TOO_LARGE if _memory_ran_out() else "is damaged or incomplete. Save or download it again."
    out.writelines([json.dumps(reply).encode(), b"\n", body])
    out.flush()


def _limit_self() -> None:
    # Windows has no such limits, and macOS refuses the one on memory.
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (2 * MAX_SECONDS, 2 * MAX_SECONDS))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))


def _memory_ran_out() -> bool:
    if sys.platform != "linux":
        return False
    # getrusage would not do, since its peak includes that of the server which started this process.
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return peak is not None and int(peak[1]) * 1024 > 0.8 * MAX_MEMORY


if __name__ == "__main__":
    main(*sys.argv[1:])
