"""What all methods share: their table, their arguments, look-ups and paging."""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from ..content import Json
from ..errors import Invalid, SlackError
from ..installation import Installation
from ..model import Channel, User

T = TypeVar("T")


class Args(dict[str, Any]):
    """Arguments from a query, a form or JSON, read alike."""

    def text(self, name: str, default: str | None = None) -> str:
        value = self.get(name)
        if value in (None, "") and default is not None:
            return default
        if not value or not isinstance(value, str):
            raise Invalid("invalid_arguments", f"`{name}` must be given as a string")
        return value

    def flag(self, name: str, default: bool = False) -> bool:
        return default if self.get(name) is None else self[name] in (True, "1", "true")

    def number(self, name: str, default: float = 0) -> float:
        try:
            return float(self.get(name) or default)
        except (TypeError, ValueError):
            raise Invalid("invalid_arguments", f"`{name}` must be a number") from None

    def structure(self, name: str, error: str = "invalid_arguments") -> Any:
        value = self.get(name)
        try:
            return json.loads(value) if isinstance(value, str) else value
        except ValueError:
            raise Invalid(error, f"`{name}` is not JSON") from None


Handler = Callable[[Installation, Args], Json]
Token = Literal["bot", "app"]


@dataclass(frozen=True)
class Method:
    handler: Handler
    per_minute: int
    scope: str | None
    token: Token
    takes_json: bool


METHODS: dict[str, Method] = {}


def method(
    name: str, per_minute: int, scope: str | None = None, *, token: Token = "bot", takes_json: bool = True
) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        METHODS[name] = Method(handler, per_minute, scope, token, takes_json)
        return handler

    return register


def find_user(slack: Installation, user_id: str) -> User:
    if user_id not in slack.users:
        raise SlackError("user_not_found")
    return slack.users[user_id]


def find_channel(slack: Installation, channel_id: str) -> Channel:
    """A private conversation without the bot does not exist, as far as the bot can tell."""
    channel = slack.channels.get(channel_id)
    if not channel or not slack.can_see(slack.bot, channel):
        raise SlackError("channel_not_found")
    return channel


def require_member(slack: Installation, channel: Channel) -> None:
    if slack.bot.id not in channel.members:
        raise SlackError("not_in_channel")


def require_writable(channel: Channel) -> None:
    if channel.archived:
        raise SlackError("is_archived")
    if channel.read_only:
        raise SlackError("restricted_action")


def open_dm(slack: Installation, users: Sequence[User]) -> Channel:
    if any(user.bot for user in users):
        raise SlackError("cannot_dm_bot")
    if any(user.deleted for user in users):
        raise SlackError("user_disabled")
    return slack.dm(*users, slack.bot)


def page(items: Sequence[T], args: Args, most: int = 1000) -> tuple[Sequence[T], Json]:
    """One page, and the fields that lead to the next."""
    try:
        start = int(base64.b64decode(args.text("cursor", "")).removeprefix(b"next:") or 0)
    except ValueError:
        raise Invalid("invalid_cursor") from None
    end = start + min(max(int(args.number("limit")), 0) or 100, most)
    cursor = base64.b64encode(b"next:%d" % end).decode() if end < len(items) else ""
    return items[start:end], {"response_metadata": {"next_cursor": cursor}}
