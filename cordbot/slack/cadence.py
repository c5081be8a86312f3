"""When a schedule is due."""

import calendar
import difflib
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import count
from zoneinfo import ZoneInfo, available_timezones

from cordbot.tree.model import Refused

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
EVERY_DAY, WEEKDAYS = [*range(7)], [*range(5)]
LAST_DAY = 31
# To the time zone database "EST" never has summer time, which is not what anyone means by it.
_SHORT_NAMES = {
    "UTC": ("utc", "gmt"),
    "America/New_York": ("et", "est", "edt", "eastern"),
    "America/Los_Angeles": ("pt", "pst", "pdt", "pacific"),
    "Europe/Berlin": ("cet", "cest"),
}


@dataclass(frozen=True)
class Cadence:
    """On these `days` of the week, where Monday is 0, or without any, on `day_of_month`."""

    days: list[int]
    day_of_month: int
    hour: int
    minute: int
    zone: str

    def next_after(self, moment: float) -> float:
        """A time that the clocks skip comes as much later as they jump; one they repeat comes only first."""
        zone = ZoneInfo(self.zone)
        yesterday = datetime.fromtimestamp(moment, zone).date() - timedelta(days=1)
        days = filter(self._falls_on, (yesterday + timedelta(days=n) for n in count()))
        times = (datetime.combine(day, time(self.hour, self.minute), zone).timestamp() for day in days)
        return next(due for due in times if due > moment)

    def _falls_on(self, day: date) -> bool:
        if self.days:
            return day.weekday() in self.days
        return day.day == min(self.day_of_month, calendar.monthrange(day.year, day.month)[1])

    def __str__(self) -> str:
        if self.days:
            *first, last = (DAYS[day] for day in self.days)
            named = f"{', '.join(first)} and {last}" if first else last
            days = "day" if self.days == EVERY_DAY else "weekday" if self.days == WEEKDAYS else named
        else:
            days = "month on " + (
                "the last day" if self.day_of_month == LAST_DAY else f"day {self.day_of_month}"
            )
        return f"Every {days} at {self.hour:02}:{self.minute:02} {self.zone}"


def zone_named(typed: str) -> str:
    """From its name or its city, in any case."""
    zones, name = _zones(), "_".join(typed.casefold().removesuffix(" time").split())
    if name in zones:
        return zones[name]
    near = difflib.get_close_matches(name, zones, n=1, cutoff=0.8)
    advice = (
        f"Did you mean {zones[near[0]]}?" if near else "Use a name like Europe/Berlin or America/New_York."
    )
    raise Refused(f"Cord does not know the time zone “{typed[:60]}”. {advice}")


@cache
def _zones() -> dict[str, str]:
    names = sorted((name for name in available_timezones() if "/" in name), reverse=True)
    cities = {name.rpartition("/")[2].casefold(): name for name in names if name.startswith(_CONTINENTS)}
    short = {each: name for name, shorts in _SHORT_NAMES.items() for each in shorts}
    return cities | short | {name.casefold(): name for name in names}


_CONTINENTS = ("Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/")
