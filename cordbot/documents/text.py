"""Bytes into text. A file does not name its code page, so that is a guess."""

import io

# Unicode, what Windows saves as "ANSI" in each region, and what Excel for Mac does.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5", "mac-roman"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))),
)
# The byte of "£" is also that of "Ł", and by chardet's scores alone a price list is as often Polish.
ODDS: dict[str | None, int] = {"Windows-1252": 2}


def decoded(data: bytes) -> str | None:
    """With every line ending as "\\n". None if it is not text."""
    import chardet

    uncoloured = data.replace(b"\x1b[", b"")  # A log's colour codes would pass for binary.
    guesses = chardet.detect_all(
        uncoloured,
        ignore_threshold=True,
        max_bytes=len(data),
        prefer_superset=True,
        include_encodings=ENCODINGS,
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * ODDS.get(guess["encoding"], 1))
    if best["encoding"] is None:
        return None
    text = io.TextIOWrapper(io.BytesIO(data), best["encoding"], errors="replace").read()
    return text.removeprefix("\ufeff").replace("\0", "\ufffd")
