"""Anyone's plain text as mrkdwn that mentions nobody."""

import re
from typing import Literal

from cordbot.tree.text import one_line

# An edit cannot switch unfurling off, so it gets "inert" links: readable, but not links.
Links = Literal["live", "inert", "hidden"]

LONGEST_LINK = 550
LONGEST_BOLD = 320
_URL = re.compile(r"(?i)https?://\S*")


def escape(text: str, links: Links = "inert") -> str:
    """Plain text as mrkdwn."""
    return unlinked(text, links).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unlinked(text: str, links: Links) -> str:
    if links == "inert":
        return _URL.sub(lambda url: url[0].replace("://", "[:]//"), text)
    return _URL.sub("[link]", text) if links == "hidden" else text


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def line(text: str, most: int, links: Links = "inert") -> str:
    """Plain text as one line of at most `most` characters of mrkdwn, ending in … if it was cut."""
    short = one_line(text, most)
    while len(escaped := escape(short, links)) > most:
        short = one_line(short, max(2, len(short) * most // len(escaped) - 1))
    return escaped


def bold(mrkdwn: str) -> str:
    """Unless it is long or has markup of its own, which Slack would not nest."""
    return mrkdwn if len(mrkdwn) > LONGEST_BOLD or re.search(r"[*\n`]|^>", mrkdwn) else f"*{mrkdwn}*"


def link(url: str, label: str) -> str | None:
    """None unless it is a web address that a link can hold."""
    token = f"<{escape(url, 'live')}|{escape(' '.join(label.split()) or url, 'live')}>"
    return token if re.fullmatch(r"https?://[^\s|<>]+", url) and len(token) <= LONGEST_LINK else None
