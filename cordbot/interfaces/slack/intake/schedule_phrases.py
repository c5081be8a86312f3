"""Reads `schedule every Monday at 9 Europe/Berlin: goal` without a model. The fast tier reads the rest."""

import re

from cordbot.cadence import (
    DAYS,
    EVERY_DAY,
    LAST_DAY,
    WEEKDAYS,
    AmbiguousZone,
    Cadence,
    zone_named,
)
from cordbot.errors import Refused

ALWAYS_WORKS = (
    "Cord cannot read other wordings just now, but this one always works: "
    "/cord schedule every Monday at 09:00 Europe/Berlin: your goal"
)
# Without am or pm, these hours are as likely to be in the afternoon.
_DOUBTFUL_HOURS = ("1", "2", "3", "4", "5", "6")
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
        rf"(?P<weekly>{_RECURRING}{_SEVERAL}(?:\s+mornings?)?|weekly|{_EVERY}week)",
        rf"(?P<monthly>(?:monthly|{_EVERY}month)(?:\s+on\s+{_DATE})?"
        rf"|(?:on\s+)?{_DATE}\s+of\s+(?:{_EVERY}|the\s+)month)",
    )
)
_CLOCK = r"(?P<hour>\d{1,2})(?:[:.](?P<minute>\d\d))?(?:\s*(?P<half>[ap])\.?m\.?)?"
_CLOCK += r"(?:\s+in\s+the\s+(?P<part>morning|afternoon|evening))?"
_TIME = rf"(?:at\s+)?(?P<time>noon|midnight|{_CLOCK})"
# Any word is taken for a zone after a time. Without one, "schedule daily standups: …" is a goal.
_ZONE = r"(?:in\s+)?\(?(?P<zone>(?(time)[a-z][\w/+-]*(?::\d\d)?(?:\ \w+){0,2}|(?:\w+/[\w/+-]+|utc)))\)?"
PATTERN = rf"schedule\s+(?:{_WHEN})(?:,?\s+{_TIME})?(?:,?\s+{_ZONE})?\s*:(?!(?<=\d:)\d)\s*(?P<goal>.*)"


class Unclear(Refused):
    """The phrase has no one meaning. `readings` has the whole command for each that it may have, by label."""

    def __init__(self, why: str, readings: dict[str, str] | None = None) -> None:
        super().__init__(why)
        self.readings = readings or {}


def cadence_in(match: re.Match[str], own_zone: str) -> Cadence:
    days = WEEKDAYS if match["weekdays"] else EVERY_DAY if match["daily"] else _days(match["weekly"])
    zone = _zone(match, own_zone) if match["zone"] else own_zone
    return Cadence(days, _day_of_month(match["monthly"] or ""), *_time(match), zone)


def _zone(match: re.Match[str], own_zone: str) -> str:
    try:
        return zone_named(match["zone"], own_zone)
    except AmbiguousZone as doubt:
        raise Unclear(str(doubt), _readings(match, "zone", doubt.candidates)) from None
    except Refused as refusal:
        # Other words can follow a time too, such as "until June".
        is_a_zone = "/" in match["zone"] or " " not in match["zone"].removesuffix(" time")
        why = (
            str(refusal) if is_a_zone else f"Cord does not understand “{match['zone'][:60]}”. {ALWAYS_WORKS}"
        )
        raise Unclear(why) from None


def _readings(match: re.Match[str], group: str, spellings: list[str]) -> dict[str, str]:
    before, after = match.string[: match.start(group)], match.string[match.end(group) :]
    return {each: f"{before}{each}{after}" for each in spellings}


def _days(phrase: str | None) -> tuple[int, ...]:
    if phrase is None:
        return ()
    numbers, days = {name[:3].lower(): number for number, name in enumerate(DAYS)}, set[int]()
    for first, last in re.findall(_RANGE, phrase.lower()):
        start, end = numbers[first[:3]], numbers[(last or first)[:3]]
        days |= {(start + step) % 7 for step in range((end - start) % 7 + 1)}
    return tuple(sorted(days)) or (0,)


def _day_of_month(phrase: str) -> int:
    number = re.search(r"\d+", phrase)
    day = int(number[0]) if number else LAST_DAY if "last" in phrase.lower() else 1
    if not 1 <= day <= LAST_DAY:
        raise Unclear(f"No month has a day {day}.")
    return day


def _time(match: re.Match[str]) -> tuple[int, int]:
    if not match["hour"]:
        return {"": 9, "noon": 12, "midnight": 0}[(match["time"] or "").lower()], 0
    hour, minute, half = int(match["hour"]), int(match["minute"] or 0), (match["half"] or "").lower()
    if minute > 59 or not (1 <= hour <= 12 if half else hour <= 23):
        raise Unclear(f"“{match['time']}” is not a time of day. Write it like 09:00, 17:30 or 5:30pm.")
    if not half and match["part"] and hour <= 12:
        half = "a" if match["part"].lower() == "morning" else "p"
    says_morning = "morning" in match.string[: match.start("time")].lower()
    if not half and not says_morning and match["hour"] in _DOUBTFUL_HOURS:
        times = [f"{hour + 12}:{minute:02}", f"{hour:02}:{minute:02}"]
        raise Unclear(f"Is “{match['time']}” {' or '.join(times)}?", _readings(match, "time", times))
    return (hour % 12 + 12 * (half == "p") if half else hour), minute
