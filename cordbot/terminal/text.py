"""Text from models and people, without the characters that would drive the terminal."""

import os
import re

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub("�", text.replace("\r\n", "\n"))


def goes_to_a_terminal() -> bool:
    """Whether stdout does. A file or a pipe is given a result exactly as it is."""
    return os.isatty(1)


def printable_line(text: str) -> str:
    """For a table, where a line break or a change of direction would also disturb the other cells."""
    return "".join(character if character.isprintable() else " " for character in text)
