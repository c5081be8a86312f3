"""A playbook's {blanks}."""

import re
from collections.abc import Mapping

from cordbot.records import Playbook

# A name with a letter in it, in single braces. JSON, code, `a{2,3}`, `${shell}` and `{{templates}}` stay.
_BLANK = re.compile(r"(?<![${])\{ ?(?=[^{}]{0,79}?[^\W\d])([\w#@$€£%][^{}\"\\:=;|<>\n]{0,79})\}(?!\})")


def blanks_in(playbook: Playbook) -> list[str]:
    """Each once, however it is capitalised."""
    return list(dict.fromkeys(map(_name, _BLANK.finditer(f"{playbook.goal}\n{playbook.plan}"))))


def filled(text: str, values: Mapping[str, str]) -> str:
    return _BLANK.sub(lambda blank: values[_name(blank)], text)


def _name(blank: re.Match[str]) -> str:
    return " ".join(blank[1].lower().split())
