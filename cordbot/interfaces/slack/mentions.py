"""Mentions in plain text, such as a form's field or a playbook, where Slack does not turn names into ids.

A mention whose id is known is pinned: kept as Slack's `<@U123|Ana>`, and shown to people as `@Ana`.
"""

import asyncio
import contextlib
import html
import json
import re
from collections.abc import Iterable, Mapping
from itertools import accumulate

from cordbot.errors import ChatFailure
from cordbot.interfaces.slack.people import People, is_user_id
from cordbot.tree.model import Person

LOOKUP_SECONDS = 20
MAX_NAME = 80
MAX_METADATA = 2_500
_PINNED = re.compile(r"<(@|#|!subteam\^)([A-Z0-9]+)\|([^<>]+)>")
_SIGN = re.compile(r"(?<![\w/])[@#](?=\w)")
_NAME_END = re.compile(r"(?<=\S)(?!\w|[.-]\w)")


def is_channel(mentioned: Person) -> bool:
    return mentioned.id.startswith(("C", "G"))


def pin(text: str, known: Iterable[Person]) -> str:
    return _pin(text, _by_name((_typed(each), each) for each in known))


def for_metadata(known: Iterable[Person]) -> str:
    """As many as fit in a form's metadata, for `pinned_in` to read. The others are looked up by name."""
    tokens = list(dict.fromkeys(map(_token, known)))
    sizes = accumulate(len(json.dumps(token)) for token in tokens)
    return "".join(token for token, size in zip(tokens, sizes, strict=True) if size <= MAX_METADATA)


def pinned_in(text: str) -> list[Person]:
    return [
        Person(slack_id, f"#{name}" if sign == "#" else name)
        for sign, slack_id, name in _PINNED.findall(text)
    ]


def shown(text: str) -> str:
    return _PINNED.sub(lambda found: ("#" if found[1] == "#" else "@") + found[3], text)


async def encode_typed(people: People, text: str) -> str:
    """The text as Slack would have sent it in a message. A name that fits several people stays as typed."""
    signs = set(_SIGN.findall(_PINNED.sub("", text)))
    names: list[tuple[str, Person]] = []
    # Without Slack's lists the run still starts, and its agent can search for the names.
    with contextlib.suppress(ChatFailure, TimeoutError):
        async with asyncio.timeout(LOOKUP_SECONDS):
            if "@" in signs:
                groups = (await people.groups()).values()
                names += ((f"@{each['handle']}", Person(each["id"], each["handle"])) for each in groups)
                for member in (await people.names()).values():
                    if not member.cannot_answer:
                        names += (
                            (f"@{as_}", member.person) for as_ in (member.handle, member.name, member.id)
                        )
            if "#" in signs:
                channels = (await people.public_channels()).items()
                names += ((f"#{name}", Person(each, f"#{name}")) for each, name in channels)
    # Unpinned text is escaped, so that nothing typed becomes a link or a mention by accident.
    pieces = re.split(f"({_PINNED.pattern})", _pin(text, _by_name(names)))
    plain, tokens = pieces[:: _PINNED.groups + 2], pieces[1 :: _PINNED.groups + 2]
    return "".join(
        html.escape(before, quote=False) + token for before, token in zip(plain, [*tokens, ""], strict=True)
    )


def _by_name(named: Iterable[tuple[str, Person]]) -> dict[str, Person | None]:
    """A name that several have maps to None."""
    found: dict[str, Person | None] = {}
    for name, each in named:
        first = found.setdefault(name.casefold(), each)
        if first and first.id != each.id:
            found[name.casefold()] = None
    return found


def _pin(text: str, names: Mapping[str, Person | None]) -> str:
    """The longest name wins, so `@Ana Silva` is not taken for `@Ana`."""
    pieces: list[str] = []
    done = 0
    for sign in _SIGN.finditer(text):
        start = sign.start()
        if start < done or _PINNED.match(text, max(start - 1, 0)):
            continue
        ends = [end.start() for end in _NAME_END.finditer(text, start + 1, start + MAX_NAME)]
        end = next((end for end in reversed(ends) if text[start:end].casefold() in names), start)
        if meant := names.get(text[start:end].casefold()):
            pieces += text[done:start], _token(meant)
            done = end
    return "".join((*pieces, text[done:]))


def _typed(mentioned: Person) -> str:
    return mentioned.name if is_channel(mentioned) else f"@{mentioned.name}"


def _token(mentioned: Person) -> str:
    sign = "#" if is_channel(mentioned) else "@" if is_user_id(mentioned.id) else "!subteam^"
    return f"<{sign}{mentioned.id}|{re.sub('[<>]', '', _typed(mentioned)[1:])}>"
