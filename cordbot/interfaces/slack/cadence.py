"""When a schedule is due."""

import calendar
import difflib
import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import count
from zoneinfo import ZoneInfo, available_timezones

from cordbot.errors import Refused

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
EVERY_DAY, WEEKDAYS = [*range(7)], [*range(5)]
LAST_DAY = 31
# To the time zone database "EST" never has summer time, which is not what anyone means by it.
_SHORT_NAMES = {
    "UTC": ("utc", "gmt"),
    "America/New_York": ("et", "est", "edt", "eastern"),
    "America/Chicago": ("ct", "cst", "cdt", "central"),
    "America/Denver": ("mt", "mst", "mdt", "mountain"),
    "America/Los_Angeles": ("pt", "pst", "pdt", "pacific"),
    "Europe/London": ("bst", "uk"),
    "Europe/Berlin": ("cet", "cest"),
    "Europe/Athens": ("eet", "eest"),
    "Asia/Kolkata": ("india",),
    "Asia/Singapore": ("sgt",),
    "Asia/Tokyo": ("jst",),
    "Australia/Sydney": ("aet", "aest", "aedt"),
}
_SHARED_NAMES = {"ist": ["Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"]}
_OFFSET = re.compile(r"(?:utc|gmt)_?([+-])_?(\d\d?)(?::?([0-5]\d))?")
MAX_CANDIDATES = 3


class AmbiguousZone(Refused):
    def __init__(self, typed: str, candidates: list[str]) -> None:
        super().__init__(f"Which time zone is “{typed}”: {' or '.join(candidates)}?")
        self.candidates = candidates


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
        return f"Every {days} at {self.hour:02}:{self.minute:02} {_label(self.zone)}"


def zone_named(typed: str, own: str = "") -> str:
    """From its name, city, abbreviation or offset, in any case. `own` is the zone of whoever typed it."""
    zones, name = _zones(), "_".join(typed.casefold().removesuffix(" time").split())
    # To someone in Shanghai, CST is not Chicago's time.
    if own and (
        name in ("my", "local", "my_local", "my_timezone", "my_time_zone") or name in _short_names(own)
    ):
        return own
    if name in zones:
        return zones[name]
    if name in _SHARED_NAMES:
        raise AmbiguousZone(typed, _SHARED_NAMES[name])
    if (offset := _OFFSET.fullmatch(name)) and (zone := _at_offset(typed, *offset.groups("0"))):
        return zone
    # Any abbreviation is one letter from some other.
    near = difflib.get_close_matches(name, [each for each in zones if len(each) > 4], n=1, cutoff=0.8)
    advice = (
        f"Did you mean {zones[near[0]]}?" if near else "Use a name like Europe/Berlin or America/New_York."
    )
    raise Refused(f"Cord does not know the time zone “{typed[:60]}”. {advice}")


def _at_offset(typed: str, sign: str, hours: str, minutes: str) -> str | None:
    if not int(minutes):
        # The database has fixed zones only for whole hours, and names them with the opposite sign.
        return _zones().get(f"etc/gmt{'-' if sign == '+' else '+'}{int(hours)}")
    offset = timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
    known = dict.fromkeys([*_SHORT_NAMES, *sorted(_zones().values())])
    if places := [zone for zone in known if offset in [each.utcoffset() for each in _seasons(zone)]]:
        raise AmbiguousZone(typed, places[:MAX_CANDIDATES])
    return None


def _label(zone: str) -> str:
    fixed = re.fullmatch(r"Etc/GMT([+-]\d+)", zone)
    return f"UTC{-int(fixed[1]):+}" if fixed else zone


def _short_names(zone: str) -> set[str]:
    """GMT is left out, since it is also what people call UTC."""
    return {str(each.tzname()).casefold() for each in _seasons(zone)} - {"gmt"}


def _seasons(zone: str) -> list[datetime]:
    """A day in winter and one in summer."""
    return [datetime(2027, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7)]


@cache
def _zones() -> dict[str, str]:
    names = sorted((name for name in available_timezones() if "/" in name), reverse=True)
    cities = {name.rpartition("/")[2].casefold(): name for name in names if name.startswith(_CONTINENTS)}
    short = {each: name for name, shorts in _SHORT_NAMES.items() for each in shorts}
    return cities | short | {name.casefold(): name for name in names}


_CONTINENTS = ("Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/")
