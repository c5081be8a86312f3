"""The hours in which a person may be reminded, and the arithmetic of working time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import count, takewhile
from zoneinfo import ZoneInfo

from cordbot.cadence import DAYS, WEEKDAYS
from cordbot.errors import Refused

# A deadline's reminder leaves this much working time to answer in.
WARNING_SECONDS = 2 * 3_600


@dataclass(frozen=True)
class WorkingHours:
    """A shift that begins on each of `days`, where Monday is 0. One may end on the day after."""

    start: time = time(9)
    end: time = time(17)
    days: tuple[int, ...] = WEEKDAYS

    def __post_init__(self) -> None:
        if self.start == self.end or not self.days:
            raise Refused("Working hours need at least one day, and an end that differs from their start.")

    def __str__(self) -> str:
        return f"{self.start:%H:%M}–{self.end:%H:%M} on {', '.join(DAYS[day][:3] for day in self.days)}"

    def next_working(self, moment: float, zone: str) -> float:
        """Returns `moment` itself if they are at work then."""
        return next(self._shifts(moment, zone))[0]

    def next_start(self, moment: float, zone: str) -> float:
        return next(start for start, _ in self._shifts(moment, zone) if start > moment)

    def warning_time(self, since: float, deadline: float, zone: str) -> float | None:
        """Returns when two working hours are left, or half of the working time if that is less.

        It is None if they do not work between the two times.
        """
        before = takewhile(lambda shift: shift[0] < deadline, self._shifts(since, zone))
        shifts = [(start, min(end, deadline)) for start, end in before]
        left = min(WARNING_SECONDS, sum(end - start for start, end in shifts) / 2)
        for start, end in reversed(shifts):
            if end - start >= left:
                return end - left
            left -= end - start
        return None

    def _shifts(self, moment: float, zone: str) -> Iterator[tuple[float, float]]:
        """Yields the start and end of all working time from `moment` on."""
        local = ZoneInfo(zone)
        today, overnight = datetime.fromtimestamp(moment, local).date(), timedelta(self.end < self.start)
        for day in (today + timedelta(offset) for offset in count(-1)):
            end = datetime.combine(day + overnight, self.end, local).timestamp()
            if day.weekday() in self.days and end > moment:
                yield max(moment, datetime.combine(day, self.start, local).timestamp()), end
