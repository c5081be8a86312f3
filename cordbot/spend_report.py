"""What was spent in a span of UTC days, as totals and as CSV."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal, Self

from cordbot.errors import Refused

_EPOCH = date(1970, 1, 1)
# A spreadsheet may begin a cell at any of these separators, whichever its locale uses.
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"]{0,200}[=+\-@＝＋－＠])")
Grouping = Literal["month", "person", "channel"]


@dataclass(frozen=True)
class Period:
    """The UTC days from `first` to `last`, both included."""

    first: date
    last: date

    @classmethod
    def days_until(cls, now: float, days: int = 1) -> Self:
        today = datetime.fromtimestamp(now, UTC).date()
        return cls(today - timedelta(days - 1), today)

    @classmethod
    def month_of(cls, day: date) -> Self:
        first = day.replace(day=1)
        return cls(first, (first + timedelta(31)).replace(day=1) - timedelta(1))

    @classmethod
    def month(cls, written: str, now: float) -> Self:
        """Reads "2027-01", "this" or "last"."""
        this, word = cls.month_of(cls.days_until(now).first), written.strip().lower()
        if word in ("this", "last"):
            return this if word == "this" else this.month_before
        if not (parts := re.fullmatch(r"(2\d{3})-(0?[1-9]|1[0-2])", word, re.ASCII)):
            raise Refused(f"Give the month as {this.first:%Y-%m}, this or last.")
        return cls.month_of(date(int(parts[1]), int(parts[2]), 1))

    @property
    def month_before(self) -> Self:
        return self.month_of(self.first.replace(day=1) - timedelta(1))

    @property
    def month_after(self) -> Self:
        return self.month_of(self.last + timedelta(1))

    @property
    def day_numbers(self) -> tuple[int, int]:
        """Returns its first and last day, counted from 1970 as the database does."""
        return (self.first - _EPOCH).days, (self.last - _EPOCH).days


@dataclass(frozen=True)
class Spent:
    """What one person's runs in one conversation cost in one month. The terminal's channel is empty."""

    month: str
    person: str
    channel: str
    dollars: float
    is_estimate: bool


@dataclass(frozen=True)
class Total:
    key: str
    dollars: float
    is_estimate: bool


@dataclass(frozen=True)
class SpendReport:
    period: Period
    rows: Sequence[Spent]
    # The names of people and channels by id, where they are known.
    names: Mapping[str, str]

    @property
    def total(self) -> Total:
        return total_of("", self.rows)

    def by(self, grouping: Grouping) -> list[Total]:
        """Months come in order, and people and channels with the largest first."""
        groups = defaultdict(list)
        for row in self.rows:
            groups[getattr(row, grouping)].append(row)
        totals = [total_of(key, rows) for key, rows in sorted(groups.items())]
        return totals if grouping == "month" else sorted(totals, key=lambda each: -each.dollars)

    def as_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(("month", "person_id", "person", "channel_id", "channel", "dollars", "is_estimate"))
        for row in self.rows:
            cells = row.person, self.names.get(row.person, ""), row.channel, self.names.get(row.channel, "")
            inert = (_FORMULA_START.sub(r"\1'", cell) for cell in cells)
            writer.writerow((row.month, *inert, f"{row.dollars:.6f}", str(row.is_estimate).lower()))
        return text.getvalue()


def total_of(key: str, rows: Sequence[Spent]) -> Total:
    return Total(key, round(sum(row.dollars for row in rows), 6), any(row.is_estimate for row in rows))


def month_of_day(number: int) -> str:
    return f"{_EPOCH + timedelta(number):%Y-%m}"
