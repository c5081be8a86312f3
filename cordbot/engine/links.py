"""Finds the links in what people wrote, which are the ones that agents may fetch."""

import re

_URL = re.compile(r"https?://[^\s<>|\"]*[^\s<>|\".,;:!?)\]']")


def links_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_URL.findall(text)))
