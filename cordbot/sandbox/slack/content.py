"""What a person makes of blocks and mrkdwn: the visible text, the controls, the mentions and the links."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
NameOf = Callable[[str], str]

BROADCASTS = ("channel", "here", "everyone")
_TARGET = r"[@#][A-Z0-9]+|!subteam\^[A-Z0-9]+|!(?:channel|here|everyone)|!date\^[^|<>]+"
_TOKEN = re.compile(rf"<({_TARGET}|(?:https?://|mailto:)[^\s|<>]+)(?:\|([^<>]*))?>")
_BARE_NAME = r"(?<![\w/])[@#]\w(?:[\w.-]*\w)?"
_URL = r"https?://[^\s<>|)\]]*[^\s<>|)\].,;:!?*_`]"
_TYPED = re.compile(rf"(?P<token>{_TOKEN.pattern})|(?P<url>{_URL})|(?P<name>{_BARE_NAME})|[&<>]")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_MARKS = {"code": "`", "strike": "~", "italic": "_", "bold": "*"}
_TEXT_TYPES = ("plain_text", "mrkdwn", "markdown", "text", "raw_text")


@dataclass(frozen=True)
class Control:
    """A button, menu or input, with the block that holds it."""

    block: Json
    element: Json

    @property
    def type(self) -> str:
        return str(self.element["type"])

    @property
    def key(self) -> tuple[str, str]:
        return self.block["block_id"], self.element["action_id"]

    @property
    def is_input(self) -> bool:
        return bool(self.block["type"] == "input")

    @property
    def label(self) -> str:
        shown = self.block.get("label") or self.element.get("text") or self.element.get("placeholder")
        return str(shown["text"]) if shown else ""

    @property
    def options(self) -> dict[str, Json]:
        """By label; of equal labels, the first."""
        found: dict[str, Json] = {}
        for group in self.element.get("option_groups") or [self.element]:
            for option in group.get("options", []):
                found.setdefault(unescape(option["text"]["text"]), option)
        return found


def elements(block: Json) -> list[Json]:
    """The interactive elements of one block."""
    held = block["elements"] if block["type"] == "actions" else [block.get("accessory"), block.get("element")]
    return [element for element in held if element and element["type"] != "image"]


def nodes(value: Any, skip: tuple[str, ...] = ()) -> Iterator[Json]:
    """Every object nested in `value`, a block's own text first."""
    if isinstance(value, list):
        for item in value:
            yield from nodes(item, skip)
    elif isinstance(value, dict):
        yield value
        for key in sorted(value, key=lambda key: key not in ("text", "label")):
            if key not in skip:
                yield from nodes(value[key], skip)


def texts(value: Any, skip: tuple[str, ...] = ()) -> list[Json]:
    return [n for n in nodes(value, skip) if n.get("type") in _TEXT_TYPES and isinstance(n.get("text"), str)]


def unescape(text: str) -> str:
    for character, entity in _ENTITIES.items():
        text = text.replace(entity, character)
    return text


def _id(target: str) -> str:
    return target.removeprefix("!subteam^").lstrip("@#!")


def shown(mrkdwn: str, name_of: NameOf) -> str:
    """Mentions become names, links their labels and entities their characters. Emphasis marks stay."""

    def show(token: re.Match[str]) -> str:
        target, label = token.groups()
        if target[0] not in "@#!" or target.startswith("!date"):
            return label or target
        return ("#" if target[0] == "#" else "@") + name_of(_id(target))

    return unescape(_TOKEN.sub(show, mrkdwn))


def visible_text(blocks: list[Json], name_of: NameOf) -> str:
    """Rich text is written with mrkdwn's marks, and a table as a line for each row."""
    return "\n".join(line for block in blocks for line in _lines(block, name_of))


def _lines(block: Json, name_of: NameOf) -> list[str]:
    match block.get("type"):
        case "rich_text":
            return [line for element in block["elements"] for line in _rich_lines(element, name_of)]
        case "table":
            return [" | ".join(visible_text([cell or {}], name_of) for cell in row) for row in block["rows"]]
    return [
        shown(text["text"], name_of) if text["type"] in ("mrkdwn", "markdown") else text["text"]
        for text in texts(block, skip=("confirm", "initial_option", "initial_options"))
    ]


def _rich_lines(element: Json, name_of: NameOf) -> list[str]:
    if element["type"] == "rich_text_list":
        indent, is_ordered = "    " * element.get("indent", 0), element["style"] == "ordered"
        return [
            f"{indent}{f'{number}.' if is_ordered else '•'} {_rich_lines(item, name_of)[0]}"
            for number, item in enumerate(element["elements"], start=element.get("offset", 0) + 1)
        ]
    said = "".join(_span(span, name_of) for span in element["elements"])
    return [f"> {line}" for line in said.split("\n")] if element["type"] == "rich_text_quote" else [said]


def _span(span: Json, name_of: NameOf) -> str:
    match span:
        case {"user_id": named} | {"usergroup_id": named} | {"range": named}:
            said = f"@{name_of(named)}"
        case {"channel_id": named}:
            said = f"#{name_of(named)}"
        case {"type": "emoji"}:
            said = f":{span['name']}:"
        case _:
            said = span.get("text") or span.get("url", "")
    for style, mark in _MARKS.items():
        said = f"{mark}{said}{mark}" if span.get("style", {}).get(style) else said
    return said


def _parsed(text: str, blocks: list[Json]) -> list[str]:
    return [text, *(t["text"] for t in texts(blocks) if t["type"] in ("mrkdwn", "markdown"))]


def mentions(text: str, blocks: list[Json], handles: Mapping[str, str], link_names: bool) -> set[str]:
    """The user ids, group ids and `@channel`-like words that are live in a message."""
    loose = [t["text"] for t in texts(blocks) if t["type"] == "mrkdwn" and not t.get("verbatim")]
    if link_names:
        loose.append(text)
    targets = [token[1] for source in _parsed(text, blocks) for token in _TOKEN.finditer(source)]
    for source in loose:
        targets += [handles[n] for n in re.findall(_BARE_NAME, _TOKEN.sub(" ", source)) if n in handles]
    found = {_id(t) for t in targets if t[0] in "@!" and not t.startswith("!date")}
    rich = {"user": "user_id", "usergroup": "usergroup_id", "broadcast": "range"}
    found |= {node.get(rich[node["type"]], "") for node in nodes(blocks) if node.get("type") in rich}
    return {f"@{name}" if name in BROADCASTS else name for name in found}


def links(text: str, blocks: list[Json]) -> set[str]:
    """What can be clicked, and so fetched. A bare address is no link in rich text, or with `verbatim`."""
    exact = [t["text"] for t in texts(blocks) if t["type"] == "mrkdwn" and t.get("verbatim")]
    loose = [
        t["text"] for t in texts(blocks) if t["type"] in ("mrkdwn", "markdown") and not t.get("verbatim")
    ]
    targets = [token[1] for source in exact for token in _TOKEN.finditer(source) if token[1][0] not in "@#!"]
    bare = [url for source in (text, *loose) for url in re.findall(_URL, source)]
    written = {unescape(url) for url in (*targets, *bare)}
    return written | {node["url"] for node in nodes(blocks) if node.get("type") == "link" and "url" in node}


def images(blocks: list[Json]) -> set[str]:
    return {node["image_url"] for node in nodes(blocks) if "image_url" in node}


def encode(typed: str, handles: Mapping[str, str], with_names: bool = False) -> str:
    """Typed text as Slack sends it. Tokens such as `<@U1>` pass, so a test can write either form."""

    def replace(match: re.Match[str]) -> str:
        written = match[0]
        if match["url"]:
            return f"<{written.replace('&', '&amp;')}>"
        if match["name"] and written in handles:
            target = handles[written]
            return f"<{target}|{written[1:]}>" if with_names and target[0] != "!" else f"<{target}>"
        return _ENTITIES.get(written, written)

    return _TYPED.sub(replace, typed)
