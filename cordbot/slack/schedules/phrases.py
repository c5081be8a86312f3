"""`schedule every Monday at 9 Europe/Berlin: goal`, and the other ways that people put it."""

import re

from cordbot.slack.cadence import DAYS, EVERY_DAY, LAST_DAY, WEEKDAYS, Cadence, zone_named
from cordbot.tree.model import Refused

EXAMPLE = "/cord schedule every Monday at 09:00 Europe/Berlin: your goal"
_DAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:days?)?\b"
_RANGE = rf"({_DAY})(?:\s*(?:-|–|to|through)\s*({_DAY}))?"
_SEVERAL = rf"{_RANGE}(?:\s*(?:(?:,\s*and|,|and|&amp;|/)\s*)?{_RANGE}){{0,6}}"
_DATE = r"(?:the\s+)?(?:day\s+)?(?:\d{1,2}(?:st|nd|rd|th)?|first|last)(?:\s+day)?"
_EVERY = r"(?:every|each)\s+"
# "Schedule Monday at 10: the review" asks for one meeting, and is a goal.
_RECURRING = rf"(?:(?:weekly|{_EVERY}week)\s+(?:on\s+)?|{_EVERY}|(?:on\s+)?(?=\w+days\b|\w+\s*[-–]))"
_WHEN = "|".join(
    (
        rf"(?P<weekdays>(?:{_EVERY}|on\s+)?(?:week|work|working|business)\s?days?)",
        rf"(?P<daily>daily|everyday|{_EVERY}(?:day|morning))",
        rf"(?P<weekly>{_RECURRING}{_SEVERAL}|weekly|{_EVERY}week)",
        rf"(?P<monthly>(?:monthly|{_EVERY}month)(?:\s+on\s+{_DATE})?"
        rf"|(?:on\s+)?{_DATE}\s+of\s+(?:{_EVERY}|the\s+)month)",
        rf"(?P<other>hourly|yearly|quarterly|biweekly|{_EVERY}(?:other\s+|\d+\s*)?"
        rf"(?:(?:minute|hour|day|week|month|quarter|year)s?|{_DAY}))",
    )
)
_CLOCK = r"(?P<hour>\d{1,2})(?:[:.](?P<minute>\d\d))?(?:\s*(?P<half>[ap])\.?m\.?)?"
_TIME = rf"(?:at\s+)?(?P<time>noon|midnight|{_CLOCK})"
# Any word is taken for a zone after a time. Without one, "schedule daily standups: …" is a goal.
_ZONE = r"(?:in\s+)?\(?(?P<zone>(?(time)[a-z][\w/+-]*(?::\d\d)?(?:\ \w+){0,2}|(?:\w+/[\w/+-]+|utc)))\)?"
PATTERN = rf"schedule\s+(?:{_WHEN})(?:,?\s+{_TIME})?(?:,?\s+{_ZONE})?\s*:(?!(?<=\d:)\d)\s*(?P<goal>.*)"


def cadence_in(match: re.Match[str], own_zone: str) -> Cadence:
    if match["other"]:
        raise Refused(f"A schedule repeats daily, on certain days of the week, or monthly. Try {EXAMPLE}")
    days = WEEKDAYS if match["weekdays"] else EVERY_DAY if match["daily"] else _days(match["weekly"])
    zone = zone_named(match["zone"]) if match["zone"] else own_zone
    return Cadence(days, _day_of_month(match["monthly"] or ""), *_time(match), zone)


def _days(phrase: str | None) -> list[int]:
    if phrase is None:
        return []
    numbers, days = {name[:3].lower(): number for number, name in enumerate(DAYS)}, set[int]()
    for first, last in re.findall(_RANGE, phrase.lower()):
        start, end = numbers[first[:3]], numbers[(last or first)[:3]]
        days |= {(start + step) % 7 for step in range((end - start) % 7 + 1)}
    return sorted(days) or [0]


def _day_of_month(phrase: str) -> int:
    number = re.search(r"\d+", phrase)
    day = int(number[0]) if number else LAST_DAY if "last" in phrase.lower() else 1
    if not 1 <= day <= LAST_DAY:
        raise Refused(f"No month has a day {day}.")
    return day


def _time(match: re.Match[str]) -> tuple[int, int]:
    if not match["hour"]:
        return {"": 9, "noon": 12, "midnight": 0}[(match["time"] or "").lower()], 0
    hour, minute, half = int(match["hour"]), int(match["minute"] or 0), (match["half"] or "").lower()
    if minute > 59 or not (1 <= hour <= 12 if half else hour <= 23):
        raise Refused(f"“{match['time']}” is not a time of day. Write it like 09:00, 17:30 or 5:30pm.")
    return (hour % 12 + 12 * (half == "p") if half else hour), minute
