"""What a person can enter in a control, as the client checks it and as payloads carry it."""

import re
from collections.abc import Mapping
from typing import Any

from .blocks import MAX_FILES, MAX_INPUT_LENGTH
from .content import Control, Json
from .errors import NotPossible
from .model import Channel, File, Surface, User
from .shapes import file_json
from .workspace import Workspace

Files = Mapping[str, bytes] | list[File]

_VALUE_FIELDS = {
    "static_select": "selected_option",
    "radio_buttons": "selected_option",
    "overflow": "selected_option",
    "checkboxes": "selected_options",
    "multi_static_select": "selected_options",
    "users_select": "selected_user",
    "multi_users_select": "selected_users",
    "channels_select": "selected_channel",
    "conversations_select": "selected_conversation",
    "datepicker": "selected_date",
    "timepicker": "selected_time",
    "file_input": "files",
}


def value_field(control: Control) -> str:
    return _VALUE_FIELDS.get(control.type, "value")


def attach(ws: Workspace, user: User, files: Files) -> list[File]:
    if isinstance(files, Mapping):
        return [ws.add_file(user, name, data) for name, data in files.items()]
    return list(files)


def current(surface: Surface, user: User, control: Control) -> Any:
    """An entry outlives an edit only while its block id and action id stay the same."""
    field = value_field(control)
    initial = control.element.get(
        "initial_" + field.removeprefix("selected_"), [] if field[-1] == "s" else None
    )
    return surface.entered.get(user.id, {}).get(control.key, initial)


def state(surface: Surface, user: User) -> Json:
    values: Json = {}
    for control in surface.controls:
        if control.type not in ("button", "overflow"):
            block_id, action_id = control.key
            entry = {"type": control.type, value_field(control): current(surface, user, control)}
            values.setdefault(block_id, {})[action_id] = entry
    return values


def encode(ws: Workspace, user: User, control: Control, given: Any) -> Any:
    """From text, option labels, people, channels or files to the payload's value."""
    field = value_field(control)
    if field == "files":
        files = attach(ws, user, given or [])
        for file in files:
            file.given_to_bot = True
        return [file_json(ws, file) for file in files]
    if field.endswith("s"):
        several = given if isinstance(given, list | tuple) else [given] if given else []
        return [_encode_one(control, each) for each in several]
    return None if given in (None, "") else _encode_one(control, given)


def _offers(control: Control, channel: Channel) -> bool:
    """Whether a conversation picker's filter lets it through."""
    kind = channel.direct or ("private" if channel.private else "public")
    only = control.element.get("filter", {})
    is_excluded = channel.ext_shared and only.get("exclude_external_shared_channels")
    return kind in only.get("include", [kind]) and not is_excluded


def _encode_one(control: Control, given: Any) -> Any:
    if isinstance(given, Channel) and not _offers(control, given):
        raise NotPossible(f"{control.label!r} does not offer {given.name}")
    if isinstance(given, User | Channel):
        return given.id
    if not control.options:
        return str(given)
    if given not in control.options:
        raise NotPossible(f"No option {given!r} among {list(control.options)}")
    return control.options[given]


def check(control: Control, value: Any) -> None:
    """Refuse what the client would not let a person send."""
    element, name = control.element, repr(control.label)
    if not value or (isinstance(value, str) and not value.strip()):
        if not control.block.get("optional"):
            raise NotPossible(f"{name} is required")
        return
    if control.type == "number_input":
        if not re.fullmatch(r"-?\d*\.?\d+" if element["is_decimal_allowed"] else r"-?\d+", value):
            raise NotPossible(f"{name} does not take {value!r}")
        size, least, most = float(value), element.get("min_value", "-inf"), element.get("max_value", "inf")
    elif control.type == "file_input":
        size, least, most = len(value), 0, element.get("max_files", MAX_FILES)
        if "filetypes" in element and any(file.get("filetype") not in element["filetypes"] for file in value):
            raise NotPossible(f"{name} takes only {element['filetypes']}")
    elif isinstance(value, list):
        size, least, most = len(value), 0, element.get("max_selected_items", "inf")
    else:
        size, least = len(value), element.get("min_length", 0)
        most = element.get("max_length", MAX_INPUT_LENGTH)
    if not float(least) <= size <= float(most):
        raise NotPossible(f"{name} takes from {least} to {most}, not {size}")
