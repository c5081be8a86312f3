"""The errors that cross from one part of Cord to another."""


class UserError(Exception):
    """Its message names the cause and the fix, and is safe to show."""


class StoreError(UserError):
    """The database cannot be used. The message names the cause and the fix."""


class Refused(UserError):
    """A command that changes nothing. Its message tells the caller what to do instead."""


class InvalidAnswer(Refused):
    """An answer that will not do as it is written. Its author can put it right."""


class NoSuchRun(Refused):
    def __init__(self, run_id: str) -> None:
        super().__init__(f"There is no run {run_id!r}. It may have been deleted.")


class ChatFailure(Exception):
    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"{method}: {code}")
        self.code = code


class Unavailable(ChatFailure):
    """Worth trying again. The call may have taken effect."""


class Throttled(Unavailable):
    """The call had no effect, and the pacer knows how long to wait."""


class Rejected(ChatFailure):
    """The chat platform said no, and would say so again."""
