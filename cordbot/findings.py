"""One line of `cordbot doctor`'s report."""

from collections.abc import Awaitable
from dataclasses import dataclass

from cordbot.errors import UserError


@dataclass(frozen=True)
class Finding:
    subject: str
    # None when it could not be checked, because of another finding.
    ok: bool | None
    text: str


async def finding(subject: str, check: Awaitable[str]) -> Finding:
    """A check returns what it found, or raises the fix."""
    try:
        return Finding(subject, True, await check)
    except UserError as error:
        return Finding(subject, False, str(error))
