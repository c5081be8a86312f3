"""Fills in `${NAME}` references from `cord.toml`, and keeps secret values out of text."""

import json
import re
from collections.abc import Mapping
from urllib.parse import quote

from cordbot.settings import secret

REFERENCE = re.compile(r"\$\{(\w+)\}")
SECRET_NAME = re.compile("authorization|cookie|token|key|secret|password", re.I)
# A shorter value, such as a port or "true", would be blanked out of ordinary text.
SHORTEST_SECRET = 6


class Mask:
    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}

    def add(self, value: str, stand_in: str) -> None:
        if len(value) >= SHORTEST_SECRET:
            forms = (value, json.dumps(value)[1:-1], repr(value)[1:-1], quote(value, safe=""))
            # The value is replaced and not changed in place, since `hide` may be running on a thread.
            self._stand_ins = self._stand_ins | dict.fromkeys(forms, stand_in)

    def hide(self, text: str) -> str:
        for value in sorted(self._stand_ins, key=len, reverse=True):
            text = text.replace(value, self._stand_ins[value])
        return text


class Secrets(Mask):
    """The secrets of one server or command, whose variables or headers are `fields`."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        super().__init__()
        for name, value in written_out(fields):
            if SECRET_NAME.search(name):
                self.add(value, f"${{{name}}}")

    def fill(self, text: str) -> str:
        return REFERENCE.sub(self._value, text)

    def _value(self, reference: re.Match[str]) -> str:
        value = secret(reference[1])
        self.add(value, reference[0])
        return value


def written_out(fields: Mapping[str, str]) -> list[tuple[str, str]]:
    """The fields that refer to no variable, without a first word such as "Bearer"."""
    return [(name, value.rpartition(" ")[2]) for name, value in fields.items() if not REFERENCE.search(value)]
