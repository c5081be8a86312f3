"""When something that repeats is next due, and which time zone a person means."""

import calendar
import difflib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, partial
from itertools import islice, pairwise
from zoneinfo import ZoneInfo, available_timezones

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

from cordbot.errors import Refused

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
EVERY_DAY, WEEKDAYS = tuple(range(7)), tuple(range(5))
DAYS_IN_EVERY_MONTH, LAST_DAY = 28, 31
MINUTES_IN_A_DAY, MIN_MINUTES_APART = 1_440, 15
_YEARS = range(2000, 2200)
# A cadence with no date for this long is taken to have ended.
_HORIZON = timedelta(days=3_660)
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


@dataclass(frozen=True)
class Cadence:
    """A time of day on these `days` of the week, where Monday is 0, or without any, on `day_of_month`."""

    days: tuple[int, ...]
    day_of_month: int
    hour: int
    minute: int
    zone: str
    # Further times on the same days, in minutes after midnight.
    more_times: tuple[int, ...] = ()
    more_days_of_month: tuple[int, ...] = ()
    # Which of a month's `days` count: 1 is the first and -1 the last. Without any, all do.
    positions: tuple[int, ...] = ()
    # The months that count, where January is 1. Without any, all do.
    months: tuple[int, ...] = ()
    # With 2, only every other day, week or month counts, beginning with that of `start`.
    every: int = 1
    # The first and last dates on which it may be due, in ISO format. If they are equal, it is due once.
    start: str = ""
    end: str = ""

    def __post_init__(self) -> None:
        for what, values, low, high in (
            ("day of the week", self.days, 0, 6),
            ("day of the month", self._days_of_month, 1, LAST_DAY),
            ("hour", [self.hour], 0, 23),
            ("minute", [self.minute], 0, 59),
            ("minute of the day", self.more_times, 0, MINUTES_IN_A_DAY - 1),
            ("position in the month", self.positions, -5, 23),
            ("month", self.months, 1, 12),
            ("interval", [self.every], 1, 366),
        ):
            if wrong := [each for each in values if not low <= each <= high]:
                raise Refused(f"A schedule's {what} must be from {low} to {high}, not {wrong[0]}.")
        if 0 in self.positions or (self.positions and not self.days):
            raise Refused("A position in the month is counted from 1, among days of the week.")
        if self.every > 1 and not self.start:
            raise Refused("A schedule that leaves out days, weeks or months needs a first date.")
        try:
            ZoneInfo(self.zone)
            years = [date.fromisoformat(each).year for each in (self.start, self.end) if each]
        except (KeyError, ValueError, OSError):
            raise Refused("A schedule needs a known time zone, and dates like 2027-03-31.") from None
        if not all(year in _YEARS for year in years):
            raise Refused(f"A schedule's dates must be from {_YEARS[0]} to {_YEARS[-1]}.")
        times = self._times
        if any(b - a < MIN_MINUTES_APART for a, b in pairwise([*times, times[0] + MINUTES_IN_A_DAY])):
            raise Refused(f"A schedule's runs must be at least {MIN_MINUTES_APART} minutes apart.")

    def next_after(self, moment: float) -> float:
        """Returns the next due time, which is infinity once there is none."""
        return next(self._due_after(moment), math.inf)

    def upcoming(self, moment: float, count: int) -> list[float]:
        return list(islice(self._due_after(moment), count))

    def _due_after(self, moment: float) -> Iterator[float]:
        """A time that autumn repeats is due once, and one that spring skips is due that much later."""
        local = ZoneInfo(self.zone)
        # A time that was skipped may still be due, and no zone has ever skipped more than a day.
        for day in self._dates_from(datetime.fromtimestamp(moment, local).date() - timedelta(days=1)):
            walls = (datetime.combine(day, time(*divmod(each, 60)), local) for each in self._times)
            for due in sorted(wall.timestamp() for wall in walls):
                if due > moment:
                    yield (moment := due)

    def _dates_from(self, first: date) -> Iterator[date]:
        first = max(first, date.fromisoformat(self.start)) if self.start else first
        last = min(first + _HORIZON, date.fromisoformat(self.end) if self.end else date.max)
        trigger, wall = self._trigger(), datetime.combine(first, time(), UTC)
        while (wall := trigger.get_next_fire_time(None, wall)).date() <= last:
            if self._counts(wall.date()):
                yield wall.date()
            wall += timedelta(days=1)

    def _trigger(self) -> BaseTrigger:
        """It gives only dates. With times and a zone, it would fire twice in the hour that autumn repeats."""
        on = partial(CronTrigger, hour=0, timezone=UTC)
        if self.days:
            return on(day_of_week=",".join(map(str, self.days)))
        triggers = [on(day="last" if day == LAST_DAY else day) for day in self._days_of_month]
        if max(self._days_of_month) > DAYS_IN_EVERY_MONTH:
            # Cron skips a month that lacks the day, whereas a schedule uses that month's last day.
            triggers.append(on(month="feb", day="last"))
        return OrTrigger(triggers)

    def _counts(self, day: date) -> bool:
        if self.months and day.month not in self.months:
            return False
        if self.positions:
            month = calendar.Calendar().itermonthdays2(day.year, day.month)
            alike = [number for number, weekday in month if number and weekday in self.days]
            at = alike.index(day.day)
            if not {at + 1, at - len(alike)} & set(self.positions):
                return False
        start = date.fromisoformat(self.start) if self.start else day
        passed = {
            "day": (day - start).days,
            "week": ((day - start).days + start.weekday()) // 7,
            "month": (day.year - start.year) * 12 + day.month - start.month,
        }
        return passed[self._period] % self.every == 0

    @property
    def _period(self) -> str:
        return "month" if self.positions or not self.days else "day" if self.days == EVERY_DAY else "week"

    @property
    def _times(self) -> list[int]:
        return sorted({self.hour * 60 + self.minute, *self.more_times})

    @property
    def _days_of_month(self) -> list[int]:
        return sorted({self.day_of_month, *self.more_days_of_month})

    def __str__(self) -> str:
        at = f"{self._times_in_words()} {_label(self.zone)}"
        if self.start and self.start == self.end:
            return f"{'On' if self.more_times else 'Once, on'} {_date_in_words(self.start)}{at}"
        bounds = {"from": self.start, "until": self.end}
        span = "".join(f", {word} {_date_in_words(day)}" for word, day in bounds.items() if day)
        return f"Every {self._days_in_words()}{at}{span}"

    def _days_in_words(self) -> str:
        special = {EVERY_DAY: "day", WEEKDAYS: "weekday"}
        days = special.get(self.days) or _series([DAYS[day] for day in self.days])
        if not self.days:
            days = _series(["the last day" if n == LAST_DAY else f"day {n}" for n in self._days_of_month])
        elif self.positions:
            days = f"the {_series([_position_in_words(each) for each in self.positions])} {days}"
        months = _series([calendar.month_name[each] for each in self.months])
        if self.every > 1:
            on = "" if self._period == "day" else f" on {'weekdays' if days == 'weekday' else days}"
            days = f"{self.every} {self._period}s{on}"
        elif self._period == "month":
            return f"{months or 'month'} on {days}"
        return f"{days} in {months}" if months else days

    def _times_in_words(self) -> str:
        clocks = [f"{each // 60:02}:{each % 60:02}" for each in self._times]
        steps = {later - earlier for earlier, later in pairwise(self._times)}
        if len(clocks) <= 3 or len(steps) > 1:
            return f" at {_series(clocks)}"
        step = steps.pop()
        gap = "hour" if step == 60 else f"{step} minutes" if step % 60 else f"{step // 60} hours"
        return f", every {gap} from {clocks[0]} to {clocks[-1]}"


def _series(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def _date_in_words(iso: str) -> str:
    day = date.fromisoformat(iso)
    return f"{day:%a} {day.day} {day:%B %Y}"


def _position_in_words(position: int) -> str:
    n = abs(position)
    ordinal = f"{n}{'th' if 10 < n < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(n % 10, 'th')}"
    return ordinal if position > 0 else "last" if n == 1 else f"{ordinal} to last"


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
