"""Turns anyone's plain text into mrkdwn that mentions nobody, and decides which addresses become links."""

import re
from typing import Literal

from cordbot.tree.text import one_line

# A set names the only addresses that become links. Any other is shown whole, as code.
# An edit cannot switch previews off, so it links only what people wrote.
Links = Literal["live"] | frozenset[str]
NO_LINKS: Links = frozenset()
# This stands for an address in a notification or in another link's label, with "hidden".
PLACEHOLDER = "[link]"

MAX_LINK = 550
MAX_BOLD = 320
# An address keeps the brackets that it opens, and leaves the sentence its punctuation, CJK's too.
URL = re.compile(
    r"https?://(?:[^\s<>()\[\]`\"*“”…\u3000-\u303f\uff00-\uff0f\uff1a-\uff1f]|\*(?!\*)"
    r"|\([^\s<>()`]*\)|\[[^\s<>\[\]`]*\])+(?<![.,;:!?*~'|])",
    re.IGNORECASE,
)
# Slack finds the addresses in a notification by its own rules, so there nothing like one may remain.
_ANY_ADDRESS = re.compile(r"https?://(?:\S*[^\s).,;:!?])?", re.IGNORECASE)


def is_linked(url: str, links: Links) -> bool:
    return links == "live" or url in links


def only_those_in(*texts: str) -> frozenset[str]:
    return frozenset(url for text in texts if "://" in text for url in URL.findall(text))


def escape(text: str, links: Links | Literal["hidden"] = NO_LINKS) -> str:
    """Returns plain text as mrkdwn."""
    if "://" not in text:
        return _entities(text)
    if links == "hidden":
        return _entities(_ANY_ADDRESS.sub(PLACEHOLDER, text))
    pieces, end = [], 0
    for found in URL.finditer(text):
        pieces += [_entities(text[end : found.start()]), _address(found[0], links)]
        end = found.end()
    return "".join([*pieces, _entities(text[end:])])


def _address(url: str, links: Links) -> str:
    return f"<{_target(url)}>" if is_linked(url, links) and len(url) <= MAX_LINK else f"`{_entities(url)}`"


def _entities(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _target(url: str) -> str:
    return _entities(url).replace("|", "%7C")


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def line(text: str, most: int, links: Links | Literal["hidden"] = NO_LINKS) -> str:
    """Returns one line of at most `most` characters of mrkdwn, ending in … if it was cut."""
    room = most
    while len(escaped := escape(_shortened(text, room), links)) > most and room > 2:
        room = max(2, room * most // len(escaped) - 1)
    return escaped


def _shortened(text: str, most: int) -> str:
    """Half an address leads somewhere else, so one that the cut would fall in is left out."""
    short = one_line(text, most)
    if short.endswith("…") and "://" in text[: 4 * most]:
        for found in URL.finditer(" ".join(text[: 4 * most].split())):
            if found.start() < len(short) - 1 < found.end():
                return f"{short[: found.start()]}{PLACEHOLDER}…"
    return short


def bold(mrkdwn: str) -> str:
    """Makes the text bold, unless it is long or has markup of its own, which Slack would not nest."""
    return mrkdwn if len(mrkdwn) > MAX_BOLD or re.search(r"[*\n`]|^>", mrkdwn) else f"*{mrkdwn}*"


def link(url: str, label: str) -> str | None:
    """Returns None unless `url` is a web address that a link can hold."""
    token = f"<{_target(url)}|{_entities(' '.join(label.split()) or url)}>"
    return token if re.fullmatch(r"https?://[^\s<>]+", url) and len(token) <= MAX_LINK else None
