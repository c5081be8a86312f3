"""The ways in which Slack says no."""

from typing import Any


class SlackError(Exception):
    """An `ok: false` that a correct app can meet, such as `not_in_channel`."""

    def __init__(self, code: str, detail: str = "", **fields: Any) -> None:
        super().__init__(f"{code}: {detail}" if detail else code)
        self.code, self.detail, self.fields = code, detail, fields


class Invalid(SlackError):
    """An `ok: false` that is the app's own mistake, such as `invalid_blocks`."""


class NotPossible(AssertionError):
    """Slack's client would not let this person do that."""
