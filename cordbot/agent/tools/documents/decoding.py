"""Decodes bytes into text. A file does not name its code page, so that is a guess."""

import io
from typing import NamedTuple

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What Windows saves as "ANSI" in each region, and what Excel for Mac does.
CODE_PAGES = ("gb18030", "big5", "mac-roman", *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))))


class Decoded(NamedTuple):
    # Every line ends with "\n".
    text: str
    # This is empty unless the code page was guessed.
    guess: str
    encoding: str


def decoded(data: bytes, encoding: str = "") -> Decoded | None:
    """Returns None if the data is not text."""
    import chardet

    uncoloured = data.replace(b"\x1b[", b"")  # A log's colour codes would pass for binary.
    used = (
        encoding
        or chardet.detect(uncoloured, max_bytes=len(data) + 1, include_encodings=UNICODE + CODE_PAGES)[
            "encoding"
        ]
    )
    if used is None:
        return None
    text = io.TextIOWrapper(io.BytesIO(data), used, errors="replace").read()
    guess = "" if encoding or used.lower() in UNICODE else used
    return Decoded(text.removeprefix("\ufeff").replace("\0", "\ufffd"), guess, used)
