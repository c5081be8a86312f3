"""Trouble that a test asks for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from .content import Json


@dataclass
class Fault:
    """`answer` is an HTTP status, a Slack error code, or "drop" or "hang", which let the call land first."""

    method: str  # Or "*", or "response_url".
    answer: int | str
    times: int = 1
    retry_after: int = 1
    when: Callable[[Json], object] | None = None  # Given the call's arguments.


@dataclass
class Faults:
    pending: list[Fault] = field(default_factory=list)
    outage: bool = False  # Every request gets 503 and nothing is delivered.
    token_revoked: bool = False
    repeat_events: int = 0  # The next events caused by people arrive twice.
    team_id: str | None = None  # Payloads claim to come from this workspace.
    signature: Literal["bad", "stale"] | None = None

    def fail(
        self,
        method: str,
        answer: int | str,
        times: int = 1,
        *,
        retry_after: int = 1,
        when: Callable[[Json], object] | None = None,
    ) -> Fault:
        """Spoil the next calls of a method. The fault's `times` counts down as they happen."""
        self.pending.append(Fault(method, answer, times, retry_after, when))
        return self.pending[-1]

    def take(self, method: str, args: Json) -> Fault | None:
        if self.outage:
            return Fault(method, 503)
        for fault in self.pending:
            if fault.times > 0 and fault.method in (method, "*") and (not fault.when or fault.when(args)):
                fault.times -= 1
                return fault
        return None
