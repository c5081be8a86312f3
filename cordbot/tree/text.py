"""Plain text: a line or a page of it, the links in it, a length of time, and no control characters."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `cordbot --help` imports this module, and must not wait for pydantic.
    from cordbot.tree.model import OptionId

PAGE = 20_000
# A decision keeps the labels that it was asked with. Rules go by the ids alone.
OPTION_LABELS: "dict[OptionId, str]" = {
    "release": "Release",
    "keep_stopped": "Keep stopped",
    "retry": "Retry",
    "stop": "Stop",
    "add_budget": "Add budget",
    "wrap_up": "Wrap up",
    "redo": "Redo",
    "keep": "Keep it",
    "run_again": "Run it again",
    "leave": "Leave it",
    "allow": "Allow for this run",
    "connect": "Connect",
    "go_without": "Go on without it",
    "send": "Ask them",
    "hold_back": "Don't ask",
}


def one_line(text: str, limit: int) -> str:
    line = " ".join(text[: 4 * limit].split())
    return line if len(line) <= limit and len(text) <= 4 * limit else line[: limit - 1].rstrip() + "…"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def dollars(amount: float, is_estimate: bool = False, places: int = 2) -> str:
    return f"{'about ' if is_estimate else ''}${amount:.{places}f}"


def page(text: str, offset: int) -> str:
    if offset and offset >= len(text):
        return f"There is nothing at offset {offset}: the text has {len(text)} characters."
    end = offset + PAGE
    if end >= len(text):
        return text[offset:]
    return f"{text[offset:end]}\n[{len(text) - end} more characters: continue with offset={end}]"


_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub("�", text.replace("\r\n", "\n"))


def printable_line(text: str) -> str:
    """For a table, where a line break or a change of direction would also disturb the other cells."""
    return "".join(character if character.isprintable() else " " for character in text)


# This first line of a CSV file tells Excel the separator.
SEPARATOR_HINT = re.compile(r'"?sep=(.)"?(?:\r\n|\n|\r)')


def csv_records(text: str, separator: str) -> Iterator[list[str]]:
    body = text[hint.end() :] if (hint := SEPARATOR_HINT.match(text)) else text
    return csv.reader(io.StringIO(body, newline=""), delimiter=separator, skipinitialspace=True, strict=True)


def numbered_records(records: Iterable[list[str]]) -> dict[int, list[str]]:
    """Empty records get no number, since agents are not shown them."""
    return dict(enumerate((each for each in records if "".join(each).strip()), start=1))


_URL = re.compile(r"https?://[^\s<>|\"]*[^\s<>|\".,;:!?)\]']")


def links_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_URL.findall(text)))
