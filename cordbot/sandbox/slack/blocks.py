"""Block Kit's grammar, with the limits that Slack's reference gives for each field."""

import copy
import secrets
import sys
from collections.abc import Iterable
from typing import Any, Literal

from markdown_it import MarkdownIt

from . import content
from .block_validators import Rule, among, array, boolean, fail, integer, one_of, record, string, unchecked
from .content import Json
from .errors import Invalid

BlockSurface = Literal["home", "message", "modal"]
_NOT_ON: dict[BlockSurface, set[str]] = {
    "message": set(),
    "home": {"markdown"},
    "modal": {"markdown", "table"},
}
MAX_MESSAGE_BLOCKS, MAX_VIEW_BLOCKS = 50, 100
MAX_FILES, MAX_INPUT_LENGTH = 10, 3000
# These three count all the blocks of a message together.
MAX_TEXT_LENGTH = 13_200
MAX_MARKDOWN_LENGTH = 12_000
MAX_TABLE_LENGTH = 10_000
_MARKDOWN = MarkdownIt("commonmark").enable("table")


def _text(most: int, mrkdwn: bool = False) -> Rule:
    kinds = {"plain_text": record({"text": string(most)}, emoji=boolean)}
    if mrkdwn:
        kinds["mrkdwn"] = record({"text": string(most)}, verbatim=boolean)
    return one_of(kinds)


def _option(mrkdwn: bool = False) -> Rule:
    return record(
        {"text": _text(75, mrkdwn), "value": string(150)},
        description=_text(75, mrkdwn),
        url=string(3000),
    )


_CONFIRM = record(
    {
        "title": _text(100),
        "text": _text(300, mrkdwn=True),
        "confirm": _text(30),
        "deny": _text(30),
    },
    style=among("primary", "danger"),
)
_ACTION = {"action_id": string(255), "confirm": _CONFIRM}
_CHOICE = {**_ACTION, "focus_on_load": boolean}
_FIELD = {**_CHOICE, "placeholder": _text(150)}
_TYPED = {**_FIELD, "initial_value": string(3000, 0), "dispatch_action_config": unchecked}
_MULTI = {**_FIELD, "max_selected_items": integer(1)}
_OPTIONS = array(_option(), 100)
_GROUP = record({"label": _text(75), "options": _OPTIONS})
_MENU = {"options": _OPTIONS, "option_groups": array(_GROUP, 100)}
_FILTER = record(
    {},
    include=array(among("im", "mpim", "private", "public")),
    exclude_external_shared_channels=boolean,
    exclude_bot_users=boolean,
)
_ID = string(255)
_IMAGE = {"image_url": string(3000), "slack_file": unchecked}
_ALT_TEXT = {"alt_text": string(2000)}

_BUTTONS = {
    "button": record(
        {"text": _text(75)},
        **_ACTION,
        value=string(2000),
        url=string(3000),
        style=among("primary", "danger"),
        accessibility_label=string(75),
    ),
    "overflow": record({"options": array(_option(), 5)}, **_ACTION),
}
_PICKERS = {
    "checkboxes": record(
        {"options": array(_option(mrkdwn=True), 10)},
        **_CHOICE,
        initial_options=array(unchecked),
    ),
    "radio_buttons": record(
        {"options": array(_option(mrkdwn=True), 10)},
        **_CHOICE,
        initial_option=unchecked,
    ),
    "static_select": record({}, **_FIELD, **_MENU, initial_option=unchecked),
    "users_select": record({}, **_FIELD, initial_user=_ID),
    "channels_select": record({}, **_FIELD, initial_channel=_ID),
    "conversations_select": record(
        {}, **_FIELD, initial_conversation=_ID, default_to_current_conversation=boolean, filter=_FILTER
    ),
    "datepicker": record({}, **_FIELD, initial_date=string(10, 10)),
    "timepicker": record({}, **_FIELD, initial_time=string(5, 5), timezone=_ID),
}
_MULTI_SELECTS = {
    "multi_static_select": record({}, **_MULTI, **_MENU, initial_options=array(unchecked)),
    "multi_users_select": record({}, **_MULTI, initial_users=array(_ID)),
}
_TYPED_INPUTS = {
    "plain_text_input": record(
        {},
        **_TYPED,
        multiline=boolean,
        min_length=integer(0, MAX_INPUT_LENGTH),
        max_length=integer(1, MAX_INPUT_LENGTH),
    ),
    "number_input": record({"is_decimal_allowed": boolean}, **_TYPED, min_value=_ID, max_value=_ID),
    "email_text_input": record({}, **_TYPED),
    "url_text_input": record({}, **_TYPED),
    "file_input": record({}, action_id=_ID, filetypes=array(_ID), max_files=integer(1, MAX_FILES)),
}
_MODAL_ONLY = {"number_input", "email_text_input", "url_text_input", "file_input"}
_IMAGE_ELEMENT = {"image": record(_ALT_TEXT, **_IMAGE)}
_ANY_TEXT = _text(3000, mrkdwn=True)
_CONTEXT_ELEMENT = one_of({"mrkdwn": _ANY_TEXT, "plain_text": _ANY_TEXT, **_IMAGE_ELEMENT})

_EMPHASIS = {"bold": boolean, "italic": boolean, "strike": boolean}
_STYLE = record({}, **_EMPHASIS, code=boolean)
_MENTION_STYLE = record({}, **_EMPHASIS, highlight=boolean, client_highlight=boolean, unlink=boolean)
_WORDS = string(sys.maxsize)
_SPANS = {
    "text": record({"text": _WORDS}, style=_STYLE),
    "link": record({"url": string(3000)}, text=_WORDS, unsafe=boolean, style=_STYLE),
}
_INLINE = array(
    one_of(
        {
            **_SPANS,
            "user": record({"user_id": _ID}, style=_MENTION_STYLE),
            "usergroup": record({"usergroup_id": _ID}, style=_MENTION_STYLE),
            "channel": record({"channel_id": _ID}, style=_MENTION_STYLE),
            "broadcast": record({"range": among(*content.BROADCASTS)}),
            "emoji": record({"name": _ID}, unicode=_ID),
        }
    )
)
_BORDER = integer(0, 1)
_RICH_SECTION = {"rich_text_section": record({"elements": _INLINE})}
_RICH_ELEMENTS = {
    **_RICH_SECTION,
    # A list holds only sections. One inside another is the next element, indented.
    "rich_text_list": record(
        {"style": among("bullet", "ordered"), "elements": array(one_of(_RICH_SECTION))},
        indent=integer(0, 8),
        offset=integer(0),
        border=_BORDER,
    ),
    "rich_text_quote": record({"elements": _INLINE}, border=_BORDER),
    "rich_text_preformatted": record({"elements": array(one_of(_SPANS))}, border=_BORDER, language=_ID),
}
_RICH_TEXT = record({"elements": array(one_of(_RICH_ELEMENTS))}, block_id=_ID)
_CELL = one_of({"raw_text": record({"text": _WORDS}), "rich_text": _RICH_TEXT})
_COLUMN = record({}, align=among("left", "center", "right"), is_wrapped=boolean)

# Kinds of block missing here are refused: passing them unchecked would hide mistakes.
_BLOCKS = {
    "section": record(
        {},
        block_id=_ID,
        text=_text(3000, mrkdwn=True),
        fields=array(_text(2000, True), 10),
        accessory=one_of(_BUTTONS | _PICKERS | _MULTI_SELECTS | _IMAGE_ELEMENT),
        expand=boolean,
    ),
    "actions": record({"elements": array(one_of(_BUTTONS | _PICKERS), 25)}, block_id=_ID),
    "context": record({"elements": array(_CONTEXT_ELEMENT, 10)}, block_id=_ID),
    "divider": record({}, block_id=_ID),
    "header": record({"text": _text(150)}, block_id=_ID),
    "image": record(_ALT_TEXT, **_IMAGE, title=_text(2000), block_id=_ID),
    "input": record(
        {
            "label": _text(2000),
            "element": one_of(_PICKERS | _MULTI_SELECTS | _TYPED_INPUTS),
        },
        block_id=_ID,
        hint=_text(2000),
        optional=boolean,
        dispatch_action=boolean,
    ),
    "markdown": record({"text": string(MAX_MARKDOWN_LENGTH)}, block_id=_ID),
    "rich_text": _RICH_TEXT,
    "table": record(
        {"rows": array(array(_CELL, 20), 100)},
        block_id=_ID,
        column_settings=array(_COLUMN, 20),
    ),
}
_VIEW_FIELDS = {
    "private_metadata": string(3000, 0),
    "callback_id": string(255, 0),
    "external_id": string(255, 0),
}
_VIEWS = {
    "home": record({"blocks": unchecked}, **_VIEW_FIELDS),
    "modal": record(
        {"blocks": unchecked, "title": _text(24)},
        **_VIEW_FIELDS,
        submit=_text(24),
        close=_text(24),
        clear_on_close=boolean,
        notify_on_close=boolean,
    ),
}


def message_blocks(blocks: Any) -> list[Json]:
    """A message's blocks as Slack stores them, or `Invalid`."""
    checked = _checked(blocks, "message", MAX_MESSAGE_BLOCKS)
    markdown = [block["text"] for block in checked if block["type"] == "markdown"]
    if sum(map(len, markdown)) > MAX_MARKDOWN_LENGTH:
        fail("/blocks", f"markdown blocks hold over {MAX_MARKDOWN_LENGTH} characters")
    expanded = len(checked) - len(markdown) + sum(map(_expanded_count, markdown))
    if expanded > MAX_MESSAGE_BLOCKS:
        fail("/blocks", f"markdown expands the message to {expanded} blocks")
    if _length([block for block in checked if block["type"] == "table"]) > MAX_TABLE_LENGTH:
        fail("/blocks", f"tables hold over {MAX_TABLE_LENGTH} characters")
    length = _length(checked)
    if length > MAX_TEXT_LENGTH:
        raise Invalid("msg_blocks_too_long", f"{length} characters over all blocks")
    return checked


def _length(blocks: list[Json]) -> int:
    links = [node for node in content.nodes(blocks) if node.get("type") == "link"]
    return sum(len(each.get("text", "") + each.get("url", "")) for each in (*content.texts(blocks), *links))


def view_blocks(view: Any, surface: BlockSurface) -> list[Json]:
    """A view's blocks as Slack stores them, or `Invalid`."""
    try:
        one_of({surface: _VIEWS[surface]})(view, "/view")
        checked = _checked(view["blocks"], surface, MAX_VIEW_BLOCKS)
        if surface == "modal" and "submit" not in view and any(b["type"] == "input" for b in checked):
            fail("/view", "must define `submit` to use an input block")
    except Invalid as error:
        raise Invalid("invalid_arguments", error.detail) from None
    return checked


def _checked(blocks: Any, surface: BlockSurface, most: int) -> list[Json]:
    allowed = {kind: rule for kind, rule in _BLOCKS.items() if kind not in _NOT_ON[surface]}
    array(one_of(allowed), most, least=0)(blocks, "/blocks")
    stored: list[Json] = copy.deepcopy(blocks)
    for index, block in enumerate(stored):
        path = f"/blocks/{index}"
        if block["type"] == "section" and not ("text" in block or "fields" in block):
            fail(path, "must define `text` or `fields`")
        if block["type"] == "table" and len({len(row) for row in block["rows"]}) > 1:
            fail(path, "all rows must have the same number of cells")
        for element in content.elements(block):
            _check_element(element, surface, path)
        _name_uniquely(content.elements(block), "action_id", path)
    _name_uniquely(stored, "block_id", "/blocks")
    return stored


def _check_element(element: Json, surface: BlockSurface, path: str) -> None:
    if element["type"] in _MODAL_ONLY and surface != "modal":
        fail(path, f"{element['type']} works only in modals")
    if element["type"].endswith("static_select") and ("options" in element) == ("option_groups" in element):
        fail(path, "must define either `options` or `option_groups`")
    options = [o for group in element.get("option_groups", [element]) for o in group.get("options", [])]
    _refuse_repeats((option["value"] for option in options), "option value", path)
    for initial in filter(None, [element.get("initial_option"), *element.get("initial_options", [])]):
        if initial not in options:
            fail(path, "an initial option must equal one of the options")


def _name_uniquely(items: list[Json], key: str, path: str) -> None:
    _refuse_repeats([item.setdefault(key, secrets.token_urlsafe(6)) for item in items], key, path)


def _refuse_repeats(values: Iterable[str], what: str, path: str) -> None:
    seen = set()
    for value in values:
        if value in seen:
            fail(path, f"{what} {value!r} already exists")
        seen.add(value)


def _expanded_count(markdown: str) -> int:
    """Slack makes a block of each heading, table and rule, and of each run of prose between them."""
    count, in_prose = 0, False
    for token in _MARKDOWN.parse(markdown):
        if token.level == 0 and token.nesting >= 0:
            prose = token.type not in ("heading_open", "table_open", "hr")
            count += not (prose and in_prose)
            in_prose = prose
    return count
