"""Stands in for the fast tier when the demo reads a schedule. It knows only a few phrases."""

import json
from datetime import date, timedelta
from typing import Any

from cordbot.sandbox.model import Call, ModelRequest

TOOL = "ScheduleRule"


def read(request: ModelRequest) -> Call:
    """Text with no colon is taken for a goal."""
    asked = json.loads(request.first_text)
    when, colon, goal = asked["text"].partition(": ")
    rules = _rules(date.fromisoformat(asked["now"].split()[1]))
    if rule := rules.get(when.casefold().removeprefix("schedule ")):
        return Call(TOOL, {"meaning": "schedule", "goal": goal, **rule})
    known = f"I only follow a script here, which knows: {'; '.join(rules)}."
    return Call(TOOL, {"meaning": "question", "question": known} if colon else {"meaning": "goal"})


def _rules(today: date) -> dict[str, dict[str, Any]]:
    end_of_may = date(today.year + (today.month > 5), 5, 31)
    fortnightly = {"weekdays": ["fri"], "every": 2, "times": ["16:00"]}
    return {
        "every other friday at 4pm": fortnightly,
        "jeden zweiten freitag um 16 uhr": fortnightly,
        "first monday of the month": {"weekdays": ["mon"], "positions": [1]},
        "quarterly": {"days_of_month": [1], "months": [1, 4, 7, 10]},
        "every 2 hours": {"every_minutes": 120},
        "tomorrow at 9am": {"once_on": str(today + timedelta(days=1)), "times": ["09:00"]},
        "every monday at 9am until june": {"weekdays": ["mon"], "end": str(end_of_may)},
    }
