"""The words that agents are sent: the system prompt, the tool descriptions and the message templates."""

import re
import tomllib
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


SYSTEM = _read("system.md")
TOOL_WORDS: dict[str, Any] = tomllib.loads(_read("tools.toml"))

_TEMPLATES = _read("messages.j2")
_OUR_TAG = re.compile(rf"<(?=\s*/?\s*(?:{'|'.join(set(re.findall(r'</([a-z_]+)>', _TEMPLATES)))})\b)", re.I)


def quoted(value: object) -> str:
    """Text that cannot pass for a note, a task or any other part of a message."""
    return _OUR_TAG.sub("&lt;", str(value))


_environment = Environment(trim_blocks=True, lstrip_blocks=True, finalize=quoted, undefined=StrictUndefined)
_macros = _environment.from_string(_TEMPLATES).module


def render(macro: str, *arguments: object) -> str:
    return str(getattr(_macros, macro)(*arguments)).strip()
