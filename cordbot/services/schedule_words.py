"""Has the fast tier turn a schedule in anybody's words into a typed rule."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field

from cordbot.cadence import EVERY_DAY, LAST_DAY, MINUTES_IN_A_DAY, Cadence, zone_named
from cordbot.errors import Refused
from cordbot.services import cron_lines
from cordbot.services.access import check_full_member
from cordbot.services.fast_model import FastModel, Payer
from cordbot.services.workspace import Member

# The model reads this much, and the rest of a longer text is the end of its goal.
MAX_READ = 1_000
Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
TimeOfDay = Annotated[str, Field(pattern=r"^([01]?\d|2[0-3]):[0-5]\d$")]
INSTRUCTIONS = """\
Somebody typed `text` to a chat bot that can work on a goal later, or repeatedly. It may be in any language, \
or be a cron line (where 0 and 7 are Sunday). `now` is their local time. Decide what it is:
- "schedule": it says when the bot should work. Fill in the rule, leaving out what does not apply.
- "question": it wants a schedule, but the rule is in real doubt (an hour from 1 to 6 that could be morning \
or afternoon, "biweekly", "twice a week" with no days, no time frame at all), or the fields cannot express \
it exactly (holidays, a list of unrelated dates, different times on different days, an event). Never \
approximate, and never drop a condition. Ask one short question in their language, with wording that works.
- "goal": it is work to do now, such as arranging a meeting, or a statement about something that recurs.
With no time of day, use 09:00. Morning is 09:00, afternoon 14:00, end of day 17:00, evening 18:00, night \
22:00. Weekly is Monday, monthly the 1st, and quarterly the 1st of months 1, 4, 7 and 10."""


class ScheduleRule(BaseModel):
    meaning: Literal["schedule", "question", "goal"]
    question: str = ""
    goal: str = Field("", description="What to do, in their exact words, without the timing. Empty if none.")
    times: list[TimeOfDay] = Field([], max_length=48, description="Times of day, as 24-hour HH:MM.")
    every_minutes: int | None = Field(
        None, ge=1, description="To repeat within a day, from the one entry of `times` (default 00:00)."
    )
    last_time: TimeOfDay | None = Field(None, description="Where `every_minutes` stops. None: all day.")
    weekdays: list[Day] = Field([], description="With neither this nor `days_of_month`, it is every day.")
    positions: list[int] = Field(
        [],
        description="Which of a month's `weekdays` count: [1] the first, [-1] the last. "
        "With mon to fri, these are working days.",
    )
    days_of_month: list[int] = Field([], description="31 is every month's last day. Not with `weekdays`.")
    months: list[int] = Field([], description="Only these months, from 1 to 12.")
    every: int = Field(
        1,
        description="Only every Nth week (with `weekdays`), month (with `days_of_month` or `positions`), "
        "or else day.",
    )
    once_on: date | None = Field(None, description="The date, if it does not repeat on other days.")
    start: date | None = Field(None, description="The earliest date, only if they give one.")
    end: date | None = Field(None, description='The last date, inclusive. "Until June" ends on 31 May.')
    zone: str = Field(
        "",
        description="Only if they name one. Copy an abbreviation or an offset as typed (IST, UTC+2). "
        "For a place or a zone in words, give its IANA name.",
    )
    quiet: bool = Field(False, description="They want to hear only when there is something to report.")


@dataclass(frozen=True)
class Understood:
    cadence: Cadence
    goal: str
    quiet: bool = False


class NotASchedule(Refused):
    """The text is work to be done now."""


async def understand(model: FastModel, member: Member, channel: str, text: str) -> Understood | None:
    """Returns None if the model gives no answer. Raises `Refused` with a question if the text is in doubt."""
    check_full_member(member)
    if exact := cron_lines.read(text, member.timezone):
        return Understood(*exact)
    now = model.engine.clock.now()
    head = text if len(text) <= MAX_READ else text[:MAX_READ].rsplit(" ", 1)[0]
    local = datetime.fromtimestamp(now, ZoneInfo(member.timezone))
    material = {"text": head, "now": f"{local:%A %Y-%m-%d %H:%M}", "their_zone": member.timezone}
    if not (rule := await model.ask(ScheduleRule, INSTRUCTIONS, material, Payer(member.id, channel))):
        return None
    if rule.meaning == "goal":
        raise NotASchedule("That does not say when.")
    if rule.meaning == "question":
        raise Refused(rule.question or "When should it run?")
    zone = zone_named(rule.zone, member.timezone) if rule.zone else member.timezone
    return Understood(_cadence(rule, zone, now), f"{rule.goal}{text[len(head) :]}".strip(), rule.quiet)


def _cadence(rule: ScheduleRule, zone: str, now: float) -> Cadence:
    first, *more_times = _minutes(rule)
    hour, minute = divmod(first, 60)
    daily = Cadence(EVERY_DAY, 1, hour, minute, zone, tuple(more_times))
    if rule.once_on:
        return replace(daily, start=str(rule.once_on), end=str(rule.once_on))
    if rule.weekdays and rule.days_of_month:
        raise Refused("Should it go by the day of the week, or by the day of the month? It cannot do both.")
    days = tuple(sorted({get_args(Day).index(each) for each in rule.weekdays}))
    day, *more_days = sorted({LAST_DAY if each == -1 else each for each in rule.days_of_month}) or [1]
    cadence = replace(
        daily,
        days=days or (() if rule.days_of_month else EVERY_DAY),
        day_of_month=day,
        more_days_of_month=tuple(more_days),
        positions=tuple(dict.fromkeys(rule.positions)),
        months=tuple(sorted(set(rule.months))),
        start=str(rule.start or ""),
        end=str(rule.end or ""),
    )
    if rule.every == 1 or not (upcoming := cadence.upcoming(now, 1)):
        return cadence
    # "Every other Friday" begins with the next Friday, even if this week's is over.
    local = ZoneInfo(zone)
    if rule.start and rule.start <= datetime.fromtimestamp(now, local).date():
        return replace(cadence, every=rule.every)
    return replace(cadence, every=rule.every, start=str(datetime.fromtimestamp(upcoming[0], local).date()))


def _minutes(rule: ScheduleRule) -> list[int]:
    """Returns its times of day in order, as minutes after midnight."""
    times = sorted({_after_midnight(each) for each in rule.times})
    if not (step := rule.every_minutes):
        return times or [9 * 60]
    first = times[0] if times else 0
    if rule.last_time:
        span = (_after_midnight(rule.last_time) - first) % MINUTES_IN_A_DAY + 1
    elif MINUTES_IN_A_DAY % step:
        raise Refused("That interval does not fit evenly into a day. From what time to what time each day?")
    else:
        span = MINUTES_IN_A_DAY
    return sorted((first + each) % MINUTES_IN_A_DAY for each in range(0, span, step))


def _after_midnight(time_of_day: str) -> int:
    hour, minute = map(int, time_of_day.split(":"))
    return hour * 60 + minute
