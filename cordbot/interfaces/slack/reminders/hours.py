"""When a person may be reminded."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from cordbot.errors import Rejected
from cordbot.interfaces.slack.bot import Bot
from cordbot.services.people import Member

OPENS, CLOSES = time(9), time(17)
SATURDAY = 5


def next_morning(after: float, zone: str) -> float:
    """The start of the next working day."""
    local = datetime.fromtimestamp(after, ZoneInfo(zone))
    days = (local.date() + timedelta(days) for days in range(4))
    mornings = (datetime.combine(day, OPENS, local.tzinfo) for day in days if day.weekday() < SATURDAY)
    return next(morning.timestamp() for morning in mornings if morning.timestamp() > after)


async def free_from(bot: Bot, member: Member, now: float) -> float:
    """`now` if they may be reminded now, or else when to look again."""
    local = datetime.fromtimestamp(now, ZoneInfo(member.timezone))
    if local.weekday() >= SATURDAY or not OPENS <= local.time() < CLOSES:
        return next_morning(now, member.timezone)
    try:
        dnd = await bot.api.call("dnd.info", user=member.id)
    except Rejected:
        return now  # Slack does not tell for everyone, such as another organisation's people.
    start, end = dnd.get("next_dnd_start_ts", 0), dnd.get("next_dnd_end_ts", 0)
    return float(end) if dnd.get("dnd_enabled") and start <= now < end else now
