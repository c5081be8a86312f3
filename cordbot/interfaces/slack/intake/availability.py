"""Carries out `/cord away`, `/cord back` and `/cord hours`."""

import re
from datetime import date, datetime, time, timedelta

from dateutil.parser import parse

from cordbot.cadence import DAYS, EVERY_DAY, WEEKDAYS
from cordbot.errors import Refused
from cordbot.interfaces.slack.intake import mistyped_commands
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import replies, words
from cordbot.records import Away
from cordbot.services.workspace import Member
from cordbot.working_hours import WorkingHours

AWAY = r"(?:i(?:['’]m| am)\s+)?(?:away|ooo)\s+(?=(?:from|until|till|through|today|tomorrow|on)\b)(?P<rest>.*)"
# The buttons under a typed absence carry it out in this exact form.
CONFIRMED = r"set away (?P<first>[\d-]{10}) (?P<last>[\d-]{10})(?: <@(?P<to>\w+)>(?P<approvals> approvals)?)?"
_CLOCK = r"\d\d?(?:[:.]\d\d)?\s?(?:[ap]m)?"
HOURS = rf"(?:working\s+)?hours\s+(?P<start>{_CLOCK})\s?(?:-|–|to)\s?(?P<end>{_CLOCK})(?P<days>[a-z\s,–-]*)"
_I_AM = r"(?:i(?:['’]?m| am|['’]ll be| will be)\s+)"
_ABSENT = r"(?:away|ooo|out of (?:the )?office|(?:on )?(?:vacation|holiday|leave|pto))"
_WHEN = rf"(?:until|till|through|(?:(?:for|from|on|next|this|the|a|all)\s+)*{mistyped_commands.PERIOD})"
NEARLY_AWAY = rf"{_I_AM}?{_ABSENT}\s+{_WHEN}.*|{_I_AM}(?:{_ABSENT}|back)\W*|delegate\s+(?:to\s+)?<@[^<>]+>"
NEARLY_HOURS = (
    rf"(?:set\s+)?(?:my\s+)?(?:work(?:ing)?\s+)?hours(?::|\s+(?:are|from|to))?\s+{_CLOCK}\b.{{0,30}}"
)
_DELEGATE = re.compile(r"\bask\s+(?:<@(?P<id>\w+)[^<>]*>)?", re.IGNORECASE)
_UNTIL = re.compile(r"\b(?:until|till|through|to)\b", re.IGNORECASE)
_EXAMPLE = "/cord away until 30 March, ask @someone"
_HOURS_EXAMPLE = "/cord hours 8:30-17 Mon-Thu"
MAX_LENGTH = 200


async def show(task: Task, _: re.Match[str]) -> None:
    author, availability = await task.author(), task.bot.services.availability
    lines = [f"Cord reminds you {await availability.hours(author.id)}, {author.timezone} time."]
    if away := (await availability.planned([author.id])).get(author.id):
        delegate = await task.bot.people.member(away.delegate) if away.delegate else None
        lines.append(f"You are {_period(away)}. {_cover(away, delegate)} `/cord back` ends that.")
    lines.append(f"To change this, type `{_HOURS_EXAMPLE}` or `{_EXAMPLE}`.")
    await task.finish(replies.brief("\n".join(lines)))


async def propose(task: Task, match: re.Match[str]) -> None:
    author, availability = await task.author(), task.bot.services.availability
    away = _away_in(match["rest"][:MAX_LENGTH], availability.today(author), author.timezone)
    delegate = await availability.check_away(author, away)
    command = f"set away {away.first_day} {away.last_day}"
    if delegate is None:
        choices = {"Confirm": command}
        cover = _cover(away, None)
    else:
        command += f" <@{delegate.id}>"
        choices = {"Questions only": command, "Questions and approvals": f"{command} approvals"}
        cover = f"What should {words.name(delegate.person)} be asked in your place?"
    buttons = replies.command_buttons([*choices], task.item.key)
    offer = mistyped_commands.PossibleGoal.of(task, *buttons, commands=tuple(choices.values()))
    await offer.finish(replies.brief(f"Mark you as {_period(away)}? {cover}"))


async def confirm(task: Task, match: re.Match[str]) -> None:
    author, availability = await task.author(), task.bot.services.availability
    first, last = (_day(match[name], availability.today(author)) for name in ("first", "last"))
    away = Away(first, last, author.timezone, match["to"], bool(match["approvals"]))
    cover = _cover(away, await availability.check_away(author, away))
    said = replies.brief(f"🌴 You are {_period(away)}. {cover} `/cord back` ends it early.")
    await availability.set_away(author, away, task.receipt(said))


async def come_back(task: Task, _: re.Match[str]) -> None:
    said = replies.brief("You are not marked as away. What a delegate was already asked stays with them.")
    await task.bot.services.availability.set_away(await task.author(), None, task.receipt(said))


async def set_hours(task: Task, match: re.Match[str]) -> None:
    author, start, end = await task.author(), _time(match["start"]), _time(match["end"])
    # "9-5" is an office day, whereas "22-6" and "9-05:00" run through the night.
    if end <= start and start.hour < 12 and re.fullmatch(r"[1-9](?:[:.]\d\d)?", match["end"].strip()):
        end = end.replace(hour=end.hour + 12)
    hours = WorkingHours(start, end, _days(match["days"]))
    said = replies.brief(f"Cord now reminds you only {hours}, {author.timezone} time.")
    await task.bot.services.availability.set_hours(author, hours, task.receipt(said))


def _period(away: Away) -> str:
    first, last = (f"{day:%A} {day.day} {day:%B %Y}" for day in (away.first_day, away.last_day))
    return f"away on {last}" if first == last else f"away from {first} up to and including {last}"


def _cover(away: Away, delegate: Member | None) -> str:
    if delegate is None:
        return "Nobody is asked in your place, and you get no reminders."
    what = "questions and approvals" if away.approvals else "questions, but not approvals,"
    return f"{words.name(delegate.person)} gets your {what} in the conversations that they can see."


def _away_in(text: str, today: date, zone: str) -> Away:
    delegate = _DELEGATE.search(text)
    if (delegate and not delegate["id"]) or text.count("<") != bool(delegate):
        raise Refused(f"Name one person to ask, by picking them from Slack's list: {_EXAMPLE}")
    *start, end = _UNTIL.split(text[: delegate.start()] if delegate else text, maxsplit=1)
    first = _day(start[0], today) if start and start[0].strip() else today
    last = _day(end, first)
    return Away(first if start else last, last, zone, delegate["id"] if delegate else None)


def _day(typed: str, earliest: date) -> date:
    """Returns the first day from `earliest` on that fits, such as the next 30 March or the next Friday."""
    typed = re.sub(r"^(?:from|on)\s+|^the\s+", "", typed.strip(" ,.;").casefold())
    if typed in ("today", "tomorrow"):
        return earliest + timedelta(typed == "tomorrow")
    start = datetime.combine(earliest, time())
    next_month = (start.replace(day=1) + timedelta(32)).replace(day=1)
    readings: set[date] = set()
    for day_first in {False, not re.match(r"\d{4}", typed)}:
        try:
            defaults = start, next_month, start.replace(start.year + 1, 1, 1)
            days = [parse(typed, default=each, dayfirst=day_first, ignoretz=True).date() for each in defaults]
        except (ValueError, OverflowError):
            continue
        readings.add(next((day for day in days if day >= earliest), days[0]))
    if not readings:
        raise Refused(f"Cord cannot read “{typed[:60]}” as a day. Write it like this: {_EXAMPLE}")
    if len(readings) > 1:
        raise Refused(f"“{typed}” can be read with the day or the month first. Write the month's name.")
    return readings.pop()


def _time(typed: str) -> time:
    hour, *minute = map(int, re.findall(r"\d+", typed))
    half = typed.strip().casefold()[-2:]
    if hour > (12 if half in ("am", "pm") else 24) or sum(minute) > 59:
        raise Refused(f"{typed.strip()} is no time of day. Write it like this: {_HOURS_EXAMPLE}")
    return time(hour % 12 + 12 * (half == "pm") if half in ("am", "pm") else hour % 24, sum(minute))


def _days(typed: str) -> tuple[int, ...]:
    typed = re.sub(r"\s*(?:-|–|\bto\b)\s*", "-", typed.casefold())
    parts = [part for part in re.findall(r"[a-z-]+", typed) if part not in ("on", "and")]
    if parts in ([], ["weekdays"], ["daily"]):
        return EVERY_DAY if parts == ["daily"] else WEEKDAYS
    days: set[int] = set()
    for part in parts:
        first, _, last = part.partition("-")
        start = _weekday(first)
        days |= {(start + offset) % 7 for offset in range((_weekday(last or first) - start) % 7 + 1)}
    return tuple(sorted(days))


def _weekday(typed: str) -> int:
    found = [at for at, day in enumerate(DAYS) if f"{day.casefold()}s".startswith(typed)]
    if len(found) != 1:
        raise Refused(f"“{typed[:30]}” is no day of the week. Write it like this: {_HOURS_EXAMPLE}")
    return found[0]
