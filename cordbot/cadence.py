"""When something that repeats is next due, and which time zone a person means."""

import difflib
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from zoneinfo import ZoneInfo, available_timezones

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

from cordbot.errors import Refused

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
EVERY_DAY, WEEKDAYS = tuple(range(7)), tuple(range(5))
DAYS_IN_EVERY_MONTH, LAST_DAY = 28, 31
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
_CONTINENTS = ("Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/")
MAX_CANDIDATES = 3


class AmbiguousZone(Refused):
    def __init__(self, typed: str, candidates: list[str]) -> None:
        super().__init__(f"Which time zone is “{typed}”: {' or '.join(candidates)}?")
        self.candidates = candidates


def next_due(trigger: BaseTrigger, zone: str, after: float) -> float:
    """Returns the first time after `after` at which the clocks in `zone` show one of the trigger's times.

    The trigger must be in UTC, where it stands for a wall clock. In a zone of its own it would fire twice in
    the hour that autumn repeats. This way, a repeated time is due only the first time, and a skipped time is
    due as much later as the clocks jump.
    """
    local = ZoneInfo(zone)
    # A time that was skipped may still be due, and no zone has ever skipped more than a day.
    wall = datetime.fromtimestamp(after, local).replace(tzinfo=UTC) - timedelta(days=1)
    while True:
        wall = trigger.get_next_fire_time(None, wall)
        if (due := wall.replace(tzinfo=local).timestamp()) > after:
            return float(due)
        wall += timedelta(seconds=1)


@dataclass(frozen=True)
class Cadence:
    """A time of day on these `days` of the week, where Monday is 0, or without any, on `day_of_month`."""

    days: tuple[int, ...]
    day_of_month: int
    hour: int
    minute: int
    zone: str

    def next_after(self, moment: float) -> float:
        return next_due(self._trigger(), self.zone, moment)

    def _trigger(self) -> BaseTrigger:
        on = partial(CronTrigger, hour=self.hour, minute=self.minute, timezone=UTC)
        if self.days:
            return on(day_of_week=",".join(map(str, self.days)))
        if self.day_of_month == LAST_DAY:
            return on(day="last")
        if self.day_of_month > DAYS_IN_EVERY_MONTH:
            # Cron skips a month that lacks the day, whereas a schedule uses that month's last day.
            return OrTrigger([on(day=self.day_of_month), on(month="feb", day="last")])
        return on(day=self.day_of_month)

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
    """Finds a zone by its name, city, abbreviation or offset. `own` is the zone of whoever typed it."""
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
    """Returns the zone's abbreviations, except GMT, which is also what people call UTC."""
    return {str(each.tzname()).casefold() for each in _seasons(zone)} - {"gmt"}


def _seasons(zone: str) -> list[datetime]:
    """Returns a day in winter and one in summer."""
    return [datetime(2027, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7)]


@cache
def _zones() -> dict[str, str]:
    names = sorted((name for name in available_timezones() if "/" in name), reverse=True)
    cities = {name.rpartition("/")[2].casefold(): name for name in names if name.startswith(_CONTINENTS)}
    short = {each: name for name, shorts in _SHORT_NAMES.items() for each in shorts}
    return cities | short | {name.casefold(): name for name in names}
