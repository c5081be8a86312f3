"""views.* and blocks.validate."""

import secrets
from typing import Any

from ..blocks import BlockSurface, message_blocks, view_blocks
from ..content import Json
from ..errors import Invalid, SlackError
from ..installation import Installation
from ..model import User, View
from ..shapes import view_json
from .base import Args, find_user, method

MAX_STACKED_MODALS = 3


@method("views.open", 100)
def open_(slack: Installation, args: Args) -> Json:
    user = slack.exchange_trigger(args.text("trigger_id"))
    view = _new(slack, user, args.structure("view"), "modal")
    slack.modals[user.id] = [view]
    return {"view": view_json(slack, view)}


@method("views.push", 100)
def push(slack: Installation, args: Args) -> Json:
    user = slack.exchange_trigger(args.text("trigger_id"))
    return {"view": view_json(slack, push_modal(slack, user, args.structure("view")))}


@method("views.update", 100)
def update(slack: Installation, args: Args) -> Json:
    external_id = args.text("external_id", "")
    wanted = external_id or args.text("view_id")
    for view in [*slack.homes.values(), *(view for stack in slack.modals.values() for view in stack)]:
        if wanted == (view.definition.get("external_id") if external_id else view.id):
            _check_hash(view, args)
            redraw(view, args.structure("view"), view.definition["type"])
            return {"view": view_json(slack, view)}
    raise SlackError("not_found")


@method("views.publish", 100)
def publish(slack: Installation, args: Args) -> Json:
    if not slack.settings.home_enabled:
        raise SlackError("not_enabled")
    user = find_user(slack, args.text("user_id"))
    if view := slack.home(user):
        _check_hash(view, args)
        redraw(view, args.structure("view"), "home")
    else:
        view = slack.homes[user.id] = _new(slack, user, args.structure("view"), "home")
    return {"view": view_json(slack, view)}


# Slack says only that a special rate limit applies.
@method("blocks.validate", 600)
def validate(slack: Installation, args: Args) -> Json:
    given = [name for name in ("blocks", "message", "view") if name in args]
    if len(given) != 1:
        raise Invalid("invalid_arguments", "give exactly one of `blocks`, `message` and `view`")
    [name] = given
    payload = args.structure(name)
    try:
        if name == "view":
            view_blocks(payload, "home" if payload.get("type") == "home" else "modal")
        else:
            message_blocks(payload if name == "blocks" else payload.get("blocks"))
    except Invalid as error:
        message, _, pointer = error.detail.removesuffix("]").partition(" [json-pointer:")
        fault = {"pointer": pointer, "code": "failed_constraint", "message": message or error.code}
        raise SlackError(f"invalid_{name}", errors=[fault]) from None
    return {}


def push_modal(slack: Installation, user: User, definition: Any) -> View:
    if not (stack := slack.modals.get(user.id)):
        raise SlackError("not_found")
    if len(stack) >= MAX_STACKED_MODALS:
        raise Invalid("push_limit_reached")
    stack.append(_new(slack, user, definition, "modal"))
    return stack[-1]


def redraw(view: View, definition: Any, surface: BlockSurface) -> None:
    view.blocks = view_blocks(definition, surface)
    view.definition, view.hash, view.errors = definition, secrets.token_hex(8), {}


def _new(slack: Installation, user: User, definition: Any, surface: BlockSurface) -> View:
    view = View(id=slack.new_id("V"), user=user.id, name_of=slack.name_of)
    redraw(view, definition, surface)
    if any(control.type == "file_input" for control in view.controls):
        slack.require_scope("files:read")
    return view


def _check_hash(view: View, args: Args) -> None:
    if args.text("hash", view.hash) != view.hash:
        raise SlackError("hash_conflict")
