"""The errors that cross from one part of Cord to another, and those that the Python API raises."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError


class UserError(Exception):
    """Its message names the cause and the fix, and is safe to show."""


class StoreError(UserError):
    """The database cannot be used. The message names the cause and the fix."""


class Refused(UserError):
    """A command that changes nothing. Its message tells the caller what to do instead."""


class InvalidAnswer(Refused):
    """An answer that will not do as it is written. Its author can put it right."""


class InvalidField(Refused):
    """One named part of a program's request is wrong."""

    def __init__(self, field: str, why: str) -> None:
        super().__init__(why)
        self.field = field


class TooFast(Refused):
    """The same request will be taken within a minute."""


class NoSuchRun(Refused):
    def __init__(self, run_id: str) -> None:
        super().__init__(f"There is no run {run_id!r}. It may have been deleted.")


class RunBusy(Refused):
    """Another process is working the run."""


class KeyConflict(Refused):
    """The key has already started a run with another goal."""


class InvalidTool(UserError):
    """A function cannot be a tool as it is written."""


class AnswerNeeded(UserError):
    """A run can go no further until one of its questions is answered."""


class NoResult(UserError):
    """A run ended without the result that was asked for. `raw` is what it left instead, if anything."""

    def __init__(self, message: str, raw: Any = None) -> None:
        super().__init__(message)
        self.raw = raw


class RunStopped(NoResult):
    """The run was stopped before it finished."""


class RunRejected(NoResult):
    """Somebody refused an approval that the run's result needed."""


class InvalidResult(NoResult):
    """The run completed, but its result is not of the type that was asked for."""


def list_faults(error: "ValidationError") -> str:
    """Says where and how a value is wrong, for the first few of its faults."""
    faults = error.errors()[:8]
    return "; ".join(
        f"{'.'.join(map(str, each['loc']))}: {each['msg']}".removeprefix(": ") for each in faults
    )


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
