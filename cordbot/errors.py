"""The base of every error whose message is meant for people."""


class UserError(Exception):
    """Its message names the cause and the fix, and is safe to show."""
