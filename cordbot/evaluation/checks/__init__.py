"""Lists the checks. A scenario never names the tool to call, and a judge accepts every sound answer."""

from cordbot.errors import UserError
from cordbot.evaluation.check import Check
from cordbot.evaluation.checks import context, people, planning, steering

CHECKS = {check.name: check for group in (planning, context, people, steering) for check in group.CHECKS}


def select_checks(names: list[str]) -> list[Check]:
    """Returns the checks with these names, or all of them if there are no names."""
    if unknown := [name for name in names if name not in CHECKS]:
        raise UserError(f"There is no check named {unknown[0]!r}. See them all with `cordbot eval --list`.")
    return [check for name, check in CHECKS.items() if name in names or not names]
