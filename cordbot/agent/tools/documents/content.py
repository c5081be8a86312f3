"""What a conversion gives, and its limits."""

from dataclasses import dataclass, field
from typing import NamedTuple

MAX_SECONDS = 60
MAX_MEMORY = 2**30
MAX_UNPACKED_BYTES = 250 * 2**20
MAX_CHARACTERS = 60_000_000


class Unreadable(Exception):
    """Its message goes on from the file's name: "is empty."."""


class Selection(NamedTuple):
    """What is wanted of a file."""

    first_page: int = 0
    encoding: str = ""
    # An e-mail's attachment, which is given unconverted as `media`.
    attachment: str = ""


@dataclass(frozen=True)
class Content:
    """The whole text of a file, or else some of its pages in a form that a model accepts."""

    text: str = ""
    media_type: str = ""
    media: bytes = field(default=b"", repr=False)
    # The most that `media` can cost.
    tokens: int = 0
    # Pages up to `end`, of `pages`, have been given.
    end: int = 0
    pages: int = 0
    # The code page of `text`, if it was guessed.
    guessed_encoding: str = ""

    @property
    def caveat(self) -> str:
        """What an agent is told before the text."""
        return self.guessed_encoding and (
            f"[This file does not name its encoding, so {self.guessed_encoding} is a guess. If letters or "
            'currency signs look wrong, call read_file with another encoding, such as "utf-8" or "cp1252".]\n'
        )
