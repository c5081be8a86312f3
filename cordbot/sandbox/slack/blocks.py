"""Block Kit validation. The numbers come from slackblocks, whose own parser misses too much to be used."""

import copy
import secrets
import sys
from collections.abc import Iterable
from typing import Any

from markdown_it import MarkdownIt
from slackblocks import _limits as limit
from slackblocks._surfaces import _BLOCK_TYPES_BY_SURFACE, BlockSurface

from . import content
from .content import Json
from .errors import Invalid
from .rules import Rule, among, array, boolean, fail, integer, one_of, record, string, unchecked

ALL_BLOCKS_TEXT_MAX_LENGTH = 13_200
# Over all the tables of a message.
TABLE_TEXT_MAX_LENGTH = 10_000
_MARKDOWN = MarkdownIt("commonmark").enable("table")


def _text(most: int, mrkdwn: bool = False) -> Rule:
    kinds = {"plain_text": record({"text": string(most)}, emoji=boolean)}
    if mrkdwn:
        kinds["mrkdwn"] = record({"text": string(most)}, verbatim=boolean)
    return one_of(kinds)


def _option(mrkdwn: bool = False) -> Rule:
    return record(
        {"text": _text(limit.OPTION_TEXT_MAX_LENGTH, mrkdwn), "value": string(limit.OPTION_VALUE_MAX_LENGTH)},
        description=_text(limit.OPTION_DESCRIPTION_MAX_LENGTH, mrkdwn),
        url=string(limit.OPTION_URL_MAX_LENGTH),
    )


_CONFIRM = record(
    {
        "title": _text(limit.CONFIRMATION_TITLE_MAX_LENGTH),
        "text": _text(limit.CONFIRMATION_TEXT_MAX_LENGTH, mrkdwn=True),
        "confirm": _text(limit.CONFIRMATION_CONFIRM_MAX_LENGTH),
        "deny": _text(limit.CONFIRMATION_DENY_MAX_LENGTH),
    },
    style=among("primary", "danger"),
)
_ACTION = {"action_id": string(limit.ACTION_ID_MAX_LENGTH), "confirm": _CONFIRM}
_CHOICE = {**_ACTION, "focus_on_load": boolean}
_FIELD = {**_CHOICE, "placeholder": _text(limit.SELECT_PLACEHOLDER_MAX_LENGTH)}
_TYPED = {**_FIELD, "initial_value": string(limit.TEXT_MAX_LENGTH, 0), "dispatch_action_config": unchecked}
_MULTI = {**_FIELD, "max_selected_items": integer(limit.MULTI_SELECT_MAX_SELECTED_ITEMS_MIN)}
_OPTIONS = array(_option(), limit.SELECT_OPTIONS_MAX_ITEMS)
_GROUP = record({"label": _text(limit.OPTION_GROUP_LABEL_MAX_LENGTH), "options": _OPTIONS})
_MENU = {"options": _OPTIONS, "option_groups": array(_GROUP, limit.SELECT_OPTION_GROUPS_MAX_ITEMS)}
_FILTER = record(
    {},
    include=array(among("im", "mpim", "private", "public")),
    exclude_external_shared_channels=boolean,
    exclude_bot_users=boolean,
)
_ID = string(limit.BLOCK_ID_MAX_LENGTH)
_IMAGE = {"image_url": string(limit.IMAGE_IMAGE_URL_MAX_LENGTH), "slack_file": unchecked}
_ALT_TEXT = {"alt_text": string(limit.IMAGE_ALT_TEXT_MAX_LENGTH)}

_BUTTONS = {
    "button": record(
        {"text": _text(limit.BUTTON_TEXT_MAX_LENGTH)},
        **_ACTION,
        value=string(limit.BUTTON_VALUE_MAX_LENGTH),
        url=string(limit.BUTTON_URL_MAX_LENGTH),
        style=among("primary", "danger"),
        accessibility_label=string(limit.BUTTON_ACCESSIBILITY_LABEL_MAX_LENGTH),
    ),
    "overflow": record({"options": array(_option(), limit.OVERFLOW_OPTIONS_MAX_ITEMS)}, **_ACTION),
}
_PICKERS = {
    "checkboxes": record(
        {"options": array(_option(mrkdwn=True), limit.CHECKBOXES_OPTIONS_MAX_ITEMS)},
        **_CHOICE,
        initial_options=array(unchecked),
    ),
    "radio_buttons": record(
        {"options": array(_option(mrkdwn=True), limit.RADIO_BUTTONS_OPTIONS_MAX_ITEMS)},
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
        min_length=integer(0, limit.PLAIN_TEXT_INPUT_MIN_LENGTH_MAX),
        max_length=integer(1, limit.PLAIN_TEXT_INPUT_MAX_LENGTH_MAX),
    ),
    "number_input": record({"is_decimal_allowed": boolean}, **_TYPED, min_value=_ID, max_value=_ID),
    "email_text_input": record({}, **_TYPED),
    "url_text_input": record({}, **_TYPED),
    "file_input": record(
        {}, action_id=_ID, filetypes=array(_ID), max_files=integer(1, limit.FILE_INPUT_MAX_FILES_MAX)
    ),
}
_MODAL_ONLY = {"number_input", "email_text_input", "url_text_input", "file_input"}
_IMAGE_ELEMENT = {"image": record(_ALT_TEXT, **_IMAGE)}
_ANY_TEXT = _text(limit.TEXT_MAX_LENGTH, mrkdwn=True)
_CONTEXT_ELEMENT = one_of({"mrkdwn": _ANY_TEXT, "plain_text": _ANY_TEXT, **_IMAGE_ELEMENT})

_EMPHASIS = {"bold": boolean, "italic": boolean, "strike": boolean}
_STYLE = record({}, **_EMPHASIS, code=boolean)
_MENTION_STYLE = record({}, **_EMPHASIS, highlight=boolean, client_highlight=boolean, unlink=boolean)
_WORDS = string(sys.maxsize)
_SPANS = {
    "text": record({"text": _WORDS}, style=_STYLE),
    "link": record({"url": string(limit.BUTTON_URL_MAX_LENGTH)}, text=_WORDS, unsafe=boolean, style=_STYLE),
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
_BORDER = integer(0, limit.RICH_TEXT_LIST_BORDER_MAX)
_RICH_SECTION = {"rich_text_section": record({"elements": _INLINE})}
_RICH_ELEMENTS = {
    **_RICH_SECTION,
    # A list holds only sections. One inside another is the next element, indented.
    "rich_text_list": record(
        {"style": among("bullet", "ordered"), "elements": array(one_of(_RICH_SECTION))},
        indent=integer(0, limit.RICH_TEXT_LIST_INDENT_MAX),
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
        text=_text(limit.SECTION_TEXT_MAX_LENGTH, mrkdwn=True),
        fields=array(_text(limit.SECTION_FIELDS_ITEM_MAX_LENGTH, True), limit.SECTION_FIELDS_MAX_ITEMS),
        accessory=one_of(_BUTTONS | _PICKERS | _MULTI_SELECTS | _IMAGE_ELEMENT),
        expand=boolean,
    ),
    "actions": record(
        {"elements": array(one_of(_BUTTONS | _PICKERS), limit.ACTIONS_ELEMENTS_MAX_ITEMS)}, block_id=_ID
    ),
    "context": record({"elements": array(_CONTEXT_ELEMENT, limit.CONTEXT_ELEMENTS_MAX_ITEMS)}, block_id=_ID),
    "divider": record({}, block_id=_ID),
    "header": record({"text": _text(limit.HEADER_TEXT_MAX_LENGTH)}, block_id=_ID),
    "image": record(_ALT_TEXT, **_IMAGE, title=_text(limit.IMAGE_TITLE_MAX_LENGTH), block_id=_ID),
    "input": record(
        {
            "label": _text(limit.INPUT_LABEL_MAX_LENGTH),
            "element": one_of(_PICKERS | _MULTI_SELECTS | _TYPED_INPUTS),
        },
        block_id=_ID,
        hint=_text(limit.INPUT_HINT_MAX_LENGTH),
        optional=boolean,
        dispatch_action=boolean,
    ),
    "markdown": record({"text": string(limit.MARKDOWN_TEXT_MAX_LENGTH)}, block_id=_ID),
    "rich_text": _RICH_TEXT,
    "table": record(
        {"rows": array(array(_CELL, limit.TABLE_COLUMNS_MAX_ITEMS), limit.TABLE_ROWS_MAX_ITEMS)},
        block_id=_ID,
        column_settings=array(_COLUMN, limit.TABLE_COLUMN_SETTINGS_MAX_ITEMS),
    ),
}
_VIEW_FIELDS = {
    "private_metadata": string(limit.VIEW_PRIVATE_METADATA_MAX_LENGTH, 0),
    "callback_id": string(limit.VIEW_CALLBACK_ID_MAX_LENGTH, 0),
    "external_id": string(limit.VIEW_EXTERNAL_ID_MAX_LENGTH, 0),
}
_VIEWS = {
    "home": record({"blocks": unchecked}, **_VIEW_FIELDS),
    "modal": record(
        {"blocks": unchecked, "title": _text(limit.VIEW_TITLE_MAX_LENGTH)},
        **_VIEW_FIELDS,
        submit=_text(limit.VIEW_SUBMIT_MAX_LENGTH),
        close=_text(limit.VIEW_CLOSE_MAX_LENGTH),
        clear_on_close=boolean,
        notify_on_close=boolean,
    ),
}


def message_blocks(blocks: Any) -> list[Json]:
    """A message's blocks as Slack stores them, or `Invalid`."""
    checked = _checked(blocks, "message", limit.MESSAGE_BLOCKS_MAX_ITEMS)
    markdown = [block["text"] for block in checked if block["type"] == "markdown"]
    if sum(map(len, markdown)) > limit.MARKDOWN_TOTAL_TEXT_MAX_LENGTH:
        fail("/blocks", f"markdown blocks hold over {limit.MARKDOWN_TOTAL_TEXT_MAX_LENGTH} characters")
    expanded = len(checked) - len(markdown) + sum(map(_expanded_count, markdown))
    if expanded > limit.MESSAGE_BLOCKS_MAX_ITEMS:
        fail("/blocks", f"markdown expands the message to {expanded} blocks")
    if _length([block for block in checked if block["type"] == "table"]) > TABLE_TEXT_MAX_LENGTH:
        fail("/blocks", f"tables hold over {TABLE_TEXT_MAX_LENGTH} characters")
    length = _length(checked)
    if length > ALL_BLOCKS_TEXT_MAX_LENGTH:
        raise Invalid("msg_blocks_too_long", f"{length} characters over all blocks")
    return checked


def _length(blocks: list[Json]) -> int:
    links = [node for node in content.nodes(blocks) if node.get("type") == "link"]
    return sum(len(each.get("text", "") + each.get("url", "")) for each in (*content.texts(blocks), *links))


def view_blocks(view: Any, surface: BlockSurface) -> list[Json]:
    """A view's blocks as Slack stores them, or `Invalid`."""
    try:
        one_of({surface: _VIEWS[surface]})(view, "/view")
        checked = _checked(view["blocks"], surface, limit.VIEW_BLOCKS_MAX_ITEMS)
        if surface == "modal" and "submit" not in view and any(b["type"] == "input" for b in checked):
            fail("/view", "must define `submit` to use an input block")
    except Invalid as error:
        raise Invalid("invalid_arguments", error.detail) from None
    return checked


def _checked(blocks: Any, surface: BlockSurface, most: int) -> list[Json]:
    allowed = {kind: rule for kind, rule in _BLOCKS.items() if kind in _BLOCK_TYPES_BY_SURFACE[surface]}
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
