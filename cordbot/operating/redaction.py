"""The last defence against a secret in a log line: values that we know, and shapes that are always secret."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

from dotenv import dotenv_values

from cordbot.connectors.secrets import REFERENCE, SECRET_NAME, SHORTEST_SECRET
from cordbot.settings import ENV_FILE, TEXT_ENCODING, Config, SettingsError, load_config, load_settings

HIDDEN = "[redacted]"
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)([^\s/]+)(?=@)")
_SHAPES = re.compile(
    r"(?:xox[a-z][.-]|xapp-|sk-ant-)[\w.-]{8,}"
    # Whoever has a response URL can post, and whoever has a socket's ticket gets its events.
    r"|(?<=hooks\.slack\.com/)[\w/-]+|(?<=[?&]ticket=)[\w-]+|(?<=[?&]password=)[^\s&\"']+"
)


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {
            form
            for secret in map(str.strip, secrets)
            if len(secret) >= SHORTEST_SECRET
            for form in (secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], quote(secret, safe=""))
        }
        self._longest_first = sorted(forms, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._longest_first:
            text = text.replace(secret, HIDDEN)
        return _URL_PASSWORD.sub(rf"\1{HIDDEN}", _SHAPES.sub(HIDDEN, text))


def known_secrets() -> Iterator[str]:
    """From the environment, `.env` and `cord.toml`. Whoever needs those files reports what is wrong there."""
    variables, config = list(os.environ.items()), Config()
    with contextlib.suppress(OSError, ValueError, SettingsError):
        saved = dotenv_values(ENV_FILE, encoding=TEXT_ENCODING)
        variables += [(name, value) for name, value in saved.items() if value]
        config = load_config(load_settings())
    named = {
        *REFERENCE.findall(config.model_dump_json()),
        *(p.api_key_env for p in config.providers.values()),
    }
    written = [each.env | each.headers for each in config.mcp.values()]
    for fields in (*written, *(each.env for each in config.commands.values())):
        variables += [(name, value.rpartition(" ")[2]) for name, value in fields.items() if "${" not in value]
    for name, value in variables:
        if name in named or SECRET_NAME.search(name):
            yield value
        for _, password in _URL_PASSWORD.findall(value):
            yield from (password, unquote(password))
