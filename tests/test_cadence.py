"""Due times, against a statement of the rule that uses no trigger."""

import calendar
import math
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cordbot.cadence import EVERY_DAY, Cadence
from cordbot.errors import Refused

BERLIN = ZoneInfo("Europe/Berlin")
# Each of these days has a change of the clocks: by an hour, by half or two, at midnight, or by a whole day.
CHANGES = [
    ("Europe/Berlin", "2027-03-28"),
    ("Europe/Berlin", "2027-10-31"),
    ("Europe/Dublin", "2027-10-31"),
    ("America/St_Johns", "2027-11-07"),
    ("America/Havana", "2027-03-14"),
    ("America/Havana", "2027-11-07"),
    ("America/Nuuk", "2027-03-27"),
    ("America/Nuuk", "2027-10-30"),
    ("America/Santiago", "2027-04-03"),
    ("Australia/Lord_Howe", "2027-04-04"),
    ("Australia/Lord_Howe", "2027-10-03"),
    ("Antarctica/Troll", "2027-03-28"),
    ("Antarctica/Troll", "2027-10-31"),
    ("Pacific/Chatham", "2027-09-26"),
    ("Pacific/Apia", "2011-12-30"),
]


def by_the_calendar(cadence, after):
    """Lists each day's time for months around. Python reads a skipped or repeated time by the old offset."""
    times = []
    for day in (date(1970, 1, 1) + timedelta(after // 86_400 + n) for n in range(-5, 70)):
        monthly = min(cadence.day_of_month, calendar.monthrange(day.year, day.month)[1])
        if day.weekday() in cadence.days if cadence.days else day.day == monthly:
            times.append(datetime.combine(day, time(cadence.hour, cadence.minute), ZoneInfo(cadence.zone)))
    return min(each.timestamp() for each in times if each.timestamp() > after)


@settings(max_examples=400)
@given(
    cadence=st.builds(
        Cadence,
        st.just(()) | st.sets(st.integers(0, 6)).map(sorted).map(tuple),
        st.integers(28, 31) | st.integers(1, 31),
        st.integers(0, 23),
        st.integers(0, 59),
        st.sampled_from(sorted(available_timezones())),
    ),
    moment=st.floats(1.7e9, 2.2e9),
)
def test_any_cadence_is_due_when_the_calendar_says(cadence, moment):
    for _ in range(3 if cadence.days else 13):
        moment, before = cadence.next_after(moment), moment
        assert moment == by_the_calendar(cadence, before)


@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_a_daily_time_is_due_when_the_calendar_says_around_a_change_of_the_clocks(zone, day):
    midnight = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(zone))
    assert (midnight - timedelta(1)).utcoffset() != (midnight + timedelta(2)).utcoffset()
    for hour in (0, 1, 2, 3, 23):
        for minute in (0, 15, 50):
            cadence = Cadence(EVERY_DAY, 1, hour, minute, zone)
            for half_hours in (*range(-4, 10), *range(44, 52)):
                moment = midnight.timestamp() + half_hours * 1_800
                assert cadence.next_after(moment) == by_the_calendar(cadence, moment)


@pytest.mark.parametrize(
    ("cadence", "after", "expected"),
    [
        ((EVERY_DAY, 1, 2, 30), "2027-03-27 12:00", ["03-28 03:30+0200", "03-29 02:30+0200"]),
        ((EVERY_DAY, 1, 2, 30), "2027-10-30 12:00", ["10-31 02:30+0200", "11-01 02:30+0100"]),
        (((), 30, 9, 0), "2027-01-30 12:00", ["02-28 09:00+0100", "03-30 09:00+0200", "04-30 09:00+0200"]),
    ],
)
def test_odd_nights_and_short_months_have_one_due_time(cadence, after, expected):
    moment = datetime.fromisoformat(after).replace(tzinfo=BERLIN).timestamp()
    for each in expected:
        moment = Cadence(*cadence, "Europe/Berlin").next_after(moment)
        assert f"{datetime.fromtimestamp(moment, BERLIN):%m-%d %H:%M%z}" == each


@pytest.mark.parametrize(
    "wrong",
    [
        *({"days": (7,)}, {"day_of_month": 0}, {"hour": 24}, {"minute": -1}, {"zone": "Mars/Base"}),
        *({"months": (13,)}, {"positions": (0,)}, {"every": 2}, {"end": "June"}, {"end": "9999-12-31"}),
        *({"more_times": (9 * 60 + 5,)}, {"more_days_of_month": (32,)}),
    ],
)
def test_a_value_out_of_range_is_refused(wrong):
    with pytest.raises(Refused):
        replace(Cadence((0,), 1, 9, 0, "UTC"), **wrong)


def test_a_cadence_that_has_ended_is_never_due():
    cadence = Cadence(EVERY_DAY, 1, 9, 0, "UTC", end="2027-01-02")
    *_, last = times = cadence.upcoming(datetime(2027, 1, 1, tzinfo=BERLIN).timestamp(), 5)
    assert len(times) == 2 and cadence.next_after(last) == math.inf
