"""A playbook's {blanks}."""

import re
from collections.abc import Mapping

from cordbot.store.playbooks import Playbook

# Words in single braces. JSON, `${shell}` and `{{templates}}` are left as they are.
_BLANK = re.compile(r"(?<![${])\{ ?([^\W\d][\w '’-]{0,49})\}(?!\})")


def blanks_in(playbook: Playbook) -> list[str]:
    """Each once, however it is capitalised."""
    return list(dict.fromkeys(map(_name, _BLANK.finditer(f"{playbook.goal}\n{playbook.plan}"))))


def filled(text: str, values: Mapping[str, str]) -> str:
    return _BLANK.sub(lambda blank: values[_name(blank)], text)


def _name(blank: re.Match[str]) -> str:
    return " ".join(blank[1].lower().split())
