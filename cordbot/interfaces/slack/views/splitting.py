"""Cuts and joins text to the sizes that Slack takes."""

import re
from collections.abc import Iterable, Iterator

from semantic_text_splitter import TextSplitter

# A section holds 3,000 characters. This leaves room for a link that is kept whole.
PIECE = 2_400
_UNFINISHED = re.compile(r"(&[a-z]{0,3}|<[^>]*)\Z")
# Each matches up to the last break of its kind. The best kind is first.
_BREAKS = [re.compile(f".*{end}", re.DOTALL) for end in (r"\n\n(?=\S)", r"\n(?=\S)", r"\n", r"\s")]


def stretches(text: str, most: int) -> Iterator[str]:
    """Splits roughly, looking only near each cut, so that slower work can take one stretch at a time."""
    start = 0
    while len(text) - start > most:
        breaks = (each.match(text, start + most // 2, start + most) for each in _BREAKS)
        end = next((found.end() for found in breaks if found), start + most)
        yield text[start:end]
        start = end
    if text:
        yield text[start:]


def chunks(text: str, most: int = PIECE) -> list[str]:
    """Splits at natural breaks. Joined, the chunks are the text again."""
    if 0 < len(text) <= most:
        return [text]
    splitter = TextSplitter(most, trim=False)
    # The splitter's time grows with the square of a word's length.
    return [chunk for stretch in stretches(text, 10 * most) for chunk in splitter.chunks(stretch)]


def split(mrkdwn: str, most: int = PIECE) -> list[str]:
    """Splits like `chunks`, but never inside an entity or a link."""
    texts, carried = [], ""
    for chunk in chunks(mrkdwn, most):
        text = carried + chunk
        carried = unfinished[0] if (unfinished := _UNFINISHED.search(text)) else ""
        texts.append(text.removesuffix(carried))
    if carried:
        texts[-1] += carried
    return [text for text in texts if text.strip()]


def packed(parts: Iterable[str]) -> list[str]:
    """Joins neighbours as far as a section holds them."""
    texts: list[str] = []
    for part in parts:
        if texts and len(texts[-1]) + len(part) <= PIECE:
            texts[-1] += "\n" + part
        elif part.strip():
            texts.append(part)
    return texts
