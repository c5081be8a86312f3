"""What a conversion gives, and its limits."""

from dataclasses import dataclass, field

MAX_SECONDS = 60
MAX_MEMORY = 2**30
MAX_UNPACKED_BYTES = 250 * 2**20
MAX_CHARACTERS = 60_000_000


class Unreadable(Exception):
    """Its message goes on from the file's name: "is empty."."""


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
