"""Fills in a server's `${NAME}` references, and keeps their values out of whatever comes back."""

import json
import re
from urllib.parse import quote

from cordbot.connectors.config import ServerConfig
from cordbot.errors import UserError
from cordbot.settings import secret

REFERENCE = re.compile(r"\$\{(\w+)\}")
BOTS_OWN = re.compile(r"SLACK_(BOT_TOKEN|APP_TOKEN|SIGNING_SECRET)|ANTHROPIC_API_KEY|CORD_\w+", re.I)
SECRET_NAME = re.compile("authorization|cookie|token|key|secret|password", re.I)
# A shorter value, such as a port or "true", would be blanked out of ordinary text.
SHORTEST_SECRET = 6


class Secrets:
    def __init__(self, config: ServerConfig) -> None:
        self._stand_ins: dict[str, str] = {}
        for name, value in (config.env | config.headers).items():
            if SECRET_NAME.search(name) and not REFERENCE.search(value):
                self._remember(name, value.rpartition(" ")[2])

    def fill(self, text: str) -> str:
        return REFERENCE.sub(lambda reference: self._value(reference[1]), text)

    def hide(self, text: str) -> str:
        for value in sorted(self._stand_ins, key=len, reverse=True):
            text = text.replace(value, self._stand_ins[value])
        return text

    def _value(self, name: str) -> str:
        if BOTS_OWN.fullmatch(name):
            raise UserError(f"{name} is Cord's own and is given to no server. Give it one of its own")
        value = secret(name).strip()
        self._remember(name, value)
        return value

    def _remember(self, name: str, value: str) -> None:
        if len(value) >= SHORTEST_SECRET:
            for form in (value, json.dumps(value)[1:-1], quote(value, safe="")):
                self._stand_ins[form] = f"${{{name}}}"
