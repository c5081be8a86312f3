"""The last defence against a secret in a log line: values that we know, and shapes that are always secret."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from urllib.parse import unquote

from cordbot.connectors.secrets import REFERENCE, SECRET_NAME, Mask, written_out
from cordbot.settings import Config, SettingsError, load_config, load_settings, saved_variables

HIDDEN = "[redacted]"
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)([^\s/]+)(?=@)")
_SHAPES = re.compile(
    r"(?:xox[a-z][.-]|xapp-|sk-ant-)[\w.-]{8,}"
    # Whoever has a response URL can post, and whoever has a socket's ticket gets its events.
    r"|(?<=hooks\.slack\.com/)[\w/-]+|(?<=[?&]ticket=)[\w-]+|(?<=[?&]password=)[^\s&\"']+"
)


def redactor() -> Callable[[str], str]:
    mask = Mask()
    for secret in _known_secrets():
        mask.add(secret.strip(), HIDDEN)
    return lambda text: _URL_PASSWORD.sub(rf"\1{HIDDEN}", _SHAPES.sub(HIDDEN, mask.hide(text)))


def _known_secrets() -> Iterator[str]:
    """From the environment, `.env` and `cord.toml`. Whoever needs those files reports what is wrong there."""
    variables, config = list(os.environ.items()), Config()
    with contextlib.suppress(OSError, ValueError, SettingsError):
        variables += [(name, value) for name, value in saved_variables().items() if value]
        config = load_config(load_settings())
    named = {
        *REFERENCE.findall(config.model_dump_json()),
        *(p.api_key_env for p in config.providers.values()),
    }
    written = [each.env | each.headers for each in config.mcp.values()]
    for fields in (*written, *(each.env for each in config.commands.values())):
        variables += written_out(fields)
    for name, value in variables:
        if name in named or SECRET_NAME.search(name):
            yield value
        for _, password in _URL_PASSWORD.findall(value):
            yield from (password, unquote(password))
