"""The input, the result and the limits of converting a file."""

from dataclasses import dataclass, field
from typing import NamedTuple

MAX_SECONDS = 60
MAX_MEMORY = 2**30
MAX_UNPACKED_BYTES = 250 * 2**20
MAX_CHARACTERS = 60_000_000


class Unreadable(Exception):
    """The message is a predicate, such as "is empty.", and the caller puts the file's name before it."""


class Selection(NamedTuple):
    """Says which part of a file to read, and in which encoding."""

    first_page: int = 0
    encoding: str = ""
    # This names an e-mail's attachment, which is returned unconverted as `media`.
    attachment: str = ""
    # This asks for a spreadsheet's cells, as JSON in `text`.
    cells: bool = False
    # A text with more characters than this is only counted.
    max_text: int = MAX_CHARACTERS


@dataclass(frozen=True)
class Content:
    """The whole text of a file, or else some of its pages in a form that a model accepts."""

    text: str = ""
    media_type: str = ""
    media: bytes = field(default=b"", repr=False)
    # `media` costs at most this many tokens.
    tokens: int = 0
    # Pages up to `end`, of `pages`, have been given.
    end: int = 0
    pages: int = 0
    # This is empty unless the code page of `text` was guessed.
    guessed_encoding: str = ""
    # This is the length of a text that was only counted.
    characters: int = 0

    @property
    def caveat(self) -> str:
        """Warns the agent when the text's encoding is only a guess."""
        return self.guessed_encoding and (
            f"[This file does not name its encoding, so {self.guessed_encoding} is a guess. If letters or "
            'currency signs look wrong, call read_file with another encoding, such as "utf-8" or "cp1252".]\n'
        )
