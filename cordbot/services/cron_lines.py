"""Reads a cron line exactly. APScheduler's own reader would take day 0 of the week for Monday."""

import calendar
import re

from cordbot.cadence import EVERY_DAY, LAST_DAY, Cadence, zone_named
from cordbot.errors import Refused

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_VALUE = rf"(?:\d{{1,2}}|{'|'.join(_WEEKDAYS + _MONTHS)})"
_PART = rf"(?:\*|{_VALUE}(?:-{_VALUE})?)(?:/\d{{1,2}})?"
_FIELD = rf"{_PART}(?:,{_PART}){{0,59}}"
_LINE = re.compile(
    rf"(?:schedule\s+)?(?:cron\s+)?[`\"“]?(?P<fields>{_FIELD}(?: +{_FIELD}){{4}})[`\"”]?"
    r"(?:\s+(?P<zone>utc|\w+/[\w/+-]+))?\s*:(?!\d)\s*(?P<goal>.*)",
    re.IGNORECASE | re.DOTALL,
)


def read(text: str, own_zone: str) -> tuple[Cadence, str] | None:
    """Returns the cadence and the goal, or None unless the text is five fields, a colon and a goal."""
    if not (line := _LINE.fullmatch(text)):
        return None
    minute, hour, day, month, weekday = line["fields"].lower().split()
    minutes, hours = _values(minute, "minute", 0, 59), _values(hour, "hour", 0, 23)
    days, months = _values(day, "day", 1, LAST_DAY), _values(month, "month", 1, 12, _MONTHS)
    weekdays = tuple(sorted({(each - 1) % 7 for each in _values(weekday, "weekday", 0, 7, _WEEKDAYS)}))
    if len(days) == LAST_DAY and (day.startswith("*") or weekdays == EVERY_DAY):
        days = []
    elif weekday == "*":
        weekdays, months = (), _months_with(days, months)
    else:
        raise Refused("Should it go by the day of the week, or by the day of the month? It cannot do both.")
    first, *more = (60 * each + past for each in hours for past in minutes)
    cadence = Cadence(
        weekdays,
        days[0] if days else 1,
        *divmod(first, 60),
        zone=zone_named(line["zone"], own_zone) if line["zone"] else own_zone,
        more_times=tuple(more),
        more_days_of_month=tuple(days[1:]),
        months=tuple(months) if len(months) < len(_MONTHS) else (),
    )
    return cadence, line["goal"].strip()


def _values(field: str, what: str, low: int, high: int, names: tuple[str, ...] = ()) -> list[int]:
    numbers = {name: low + at for at, name in enumerate(names)}
    found: set[int] = set()
    for part in field.split(","):
        span, _, step = part.partition("/")
        ends = [numbers.get(each, int(each) if each.isdecimal() else -1) for each in span.split("-")]
        first, last = (low, high) if span == "*" else (ends[0], ends[-1])
        if (step and "-" not in span) or (span.endswith("-sun") and first > 0):
            last = high
        if not (low <= first <= last <= high and int(step or 1)):
            raise Refused(f"“{part}” is not a cron line's {what}, which goes from {low} up to {high}.")
        found.update(range(first, last + 1, int(step or 1)))
    return sorted(found)


def _months_with(days: list[int], months: list[int]) -> list[int]:
    """Cron skips a day that a month lacks, whereas a cadence would use that month's last day."""
    kept = []
    for month in months:
        lengths = {calendar.monthrange(year, month)[1] for year in (2027, 2028)}
        if days[0] > max(lengths):
            continue
        if any(days[-1] > each and each not in days for each in lengths):
            raise Refused(
                f"{calendar.month_name[month]} can lack day {days[-1]}. Do you mean the last day of the "
                "month, or every few days? Say that in words."
            )
        kept.append(month)
    if not kept:
        raise Refused(f"That would never run, since none of its months has a day {days[0]}.")
    return kept
