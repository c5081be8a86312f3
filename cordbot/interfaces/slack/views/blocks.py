"""Builds Block Kit. Whatever is passed as mrkdwn must have been escaped already."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

from cordbot.errors import Refused
from cordbot.interfaces.slack.people import is_dm
from cordbot.interfaces.slack.views.rich_text import MAX_TABLE_TEXT, size, without_tables
from cordbot.interfaces.slack.views.rich_text import Block as Block
from cordbot.interfaces.slack.views.splitting import chunks
from cordbot.services.runs import NodeRef
from cordbot.tree.model import Node
from cordbot.tree.text import one_line
from cordbot.tree.tree import Tree

LABEL = 75
TYPED = 3_000
# Slack folds any more into "+N more".
BUTTONS_PER_ROW = 5
MAX_BLOCKS_IN_A_VIEW = 100
# Slack takes a view of 250 kB.
MAX_BYTES_IN_A_VIEW = 230_000
NOT_OURS = "That control is not one of Cord's."
# Nothing else may reach a query: a NUL or a huge number would make it fail.
_REF = re.compile(r"([\w-]+):(-?\d{1,9}):(\d{1,9}):([ -~]*)", re.ASCII)


@dataclass(frozen=True)
class Message:
    """`text` is what a notification shows."""

    text: str
    blocks: list[Block] = field(default_factory=list)


@dataclass(frozen=True)
class Ref(NodeRef):
    """Says what a control is about, as it stood when the control was drawn."""

    extra: str = ""

    def __str__(self) -> str:
        return f"{self.run}:{self.node}:{self.epoch}:{self.extra}"

    @classmethod
    def to(cls, tree: Tree, node: Node, extra: object = "") -> Self:
        return cls(tree.run.id, node.id, node.epoch, str(extra))

    @classmethod
    def parse(cls, written: str) -> Self:
        if not (parts := _REF.fullmatch(written)):
            raise Refused(NOT_OURS)
        return cls(parts[1], int(parts[2]), int(parts[3]), parts[4])


def plain(text: str) -> Block:
    return {"type": "plain_text", "text": text, "emoji": False}


def mrkdwn(text: str) -> Block:
    # Without `verbatim`, Slack turns a bare @name or @here into a mention.
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def section(text: str, accessory: Block | None = None) -> Block:
    return {"type": "section", "text": mrkdwn(text)} | ({"accessory": accessory} if accessory else {})


def sections(texts: Iterable[str]) -> list[Block]:
    return [section(text) | {"expand": True} for text in texts]


def as_typed(text: str) -> list[Block]:
    """Shows text in which nothing is markup."""
    return [{"type": "section", "text": plain(each), "expand": True} for each in chunks(text) if each.strip()]


def literal(text: str) -> list[Block]:
    """Shows text exactly as it is, in a monospaced box."""
    boxes = (
        {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": c}]} for c in chunks(text)
    )
    return [{"type": "rich_text", "elements": [box]} for box in boxes]


def context(*parts: str) -> Block:
    return {"type": "context", "elements": [mrkdwn("  ·  ".join(filter(None, parts)))]}


def divider() -> Block:
    return {"type": "divider"}


def button(label: str, action: str, value: object, style: str | None = None) -> Block:
    """An `action` of the form `name:anything` goes to the listener for `name`."""
    drawn = {
        "type": "button",
        "text": plain(one_line(label, LABEL)),
        "action_id": action,
        "value": str(value),
    }
    return drawn | ({"style": style} if style else {})


def link_button(label: str, url: str, value: object, style: str | None = None) -> Block:
    """Slack opens the address itself, but still sends the press, which must be acknowledged."""
    return button(label, "open_link", value, style) | {"url": url}


def confirmed(control: Block, title: str, text: str, yes: str) -> Block:
    dialog = {"title": plain(title), "text": plain(text), "confirm": plain(yes), "deny": plain("Cancel")}
    return control | {"confirm": dialog}


def actions(*controls: Block, block_id: object = None) -> Block:
    """A menu has no value of its own, so its block's id says what it is about."""
    return {"type": "actions", "elements": list(controls)} | ({"block_id": str(block_id)} if block_id else {})


def button_rows(choices: Sequence[Block], others: Sequence[Block]) -> list[Block]:
    """The `others` stay together: after the last choice if its row has room, or else below it."""
    rows = [choices[at : at + BUTTONS_PER_ROW] for at in range(0, len(choices), BUTTONS_PER_ROW)]
    last = rows.pop() if rows and len(rows[-1]) + len(others) <= BUTTONS_PER_ROW else []
    return [actions(*row) for row in (*rows, [*last, *others]) if row]


def option(label: str, value: object) -> Block:
    return {"text": plain(one_line(label, LABEL)), "value": str(value)}


def entry(name: str, label: str, element: Block, optional: bool = False, hint: str = "") -> Block:
    """Draws a form's input. Its value comes back under `name`."""
    drawn = {
        "type": "input",
        "block_id": name,
        "label": plain(label),
        "element": element | {"action_id": name},
    }
    return drawn | {"optional": optional} | ({"hint": plain(hint)} if hint else {})


def text_box(initial: str = "") -> Block:
    fits = 0 < len(initial) <= TYPED
    return {"type": "plain_text_input", "multiline": True} | ({"initial_value": initial} if fits else {})


def channel_entry(initial: str | None, offer_shared: bool) -> Block:
    """Asks where a run is to be. Cord cannot enter other people's DMs, so none is offered."""
    offered = {"include": ["public", "private", "mpim"], "exclude_external_shared_channels": not offer_shared}
    picker: Block = {"type": "conversations_select", "filter": offered}
    if initial and not is_dm(initial):
        picker["initial_conversation"] = initial
    hint = "Leave it empty to use your direct messages with Cord."
    return entry("channel", "Channel", picker, optional=True, hint=hint)


def dollars(initial: float | None, most: float) -> Block:
    box = {"type": "number_input", "is_decimal_allowed": True, "min_value": "0.01", "max_value": f"{most:g}"}
    return box | ({"initial_value": f"{initial:.2f}"} if initial else {})


def fits_a_view(blocks: Sequence[Block]) -> bool:
    if sum(size(block) for block in blocks if block["type"] == "table") > MAX_TABLE_TEXT:
        return False
    return len(blocks) <= MAX_BLOCKS_IN_A_VIEW and len(json.dumps(blocks)) <= MAX_BYTES_IN_A_VIEW


def modal(
    title: str, blocks: Sequence[Block], form: str = "", about: object = "", submit: str = "Send"
) -> Block:
    """With `form`, sending it goes to the listener of that name."""
    shown = without_tables(blocks)  # Slack takes none in a modal.
    view = {"type": "modal", "title": plain(title), "blocks": shown, "private_metadata": str(about)}
    if form:
        return view | {"callback_id": form, "submit": plain(submit), "close": plain("Cancel")}
    return view | {"close": plain("Close")}
