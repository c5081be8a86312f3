"""Moving the injected clock to dates, for the tests of whatever waits or repeats."""

import asyncio
from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import select

from cordbot.store import availability, inbox, outbox, reminders, schedules
from cordbot.store.tables import schedules as schedules_table


def at(when, zone="Europe/Berlin"):
    return datetime.fromisoformat(when).replace(tzinfo=ZoneInfo(zone)).timestamp()


async def settle(office):
    """Until nothing is due or queued, so that whatever has not happened by then will not."""

    def busy(connection):
        due = (
            availability.next_leaving(connection),
            reminders.next_due(connection),
            schedules.next_due(connection),
        )
        starting = select(schedules_table).where(
            schedules_table.c.paused == "", schedules_table.c.next_at <= office.clock.now()
        )
        return (
            any(each is not None and each <= office.clock.now() for each in due)
            or connection.execute(starting).first()
            or inbox.pending_lanes(connection)
            or outbox.pending_channels(connection)
        )

    async with asyncio.timeout(30):
        while await office.database.read(busy):
            office.clock.advance(0.25)
            await asyncio.sleep(0.01)


async def go_to(office, when, zone="Europe/Berlin"):
    if office.bot:
        await settle(office)
    assert at(when, zone) > office.clock.now()
    office.clock.advance(at(when, zone) - office.clock.now())
    if office.bot:
        await settle(office)


async def home_of(office, user, text=""):
    """Open App Home."""
    await office.slack.open_home(user)
    await settle(office)
    return await office.until(lambda: (view := office.slack.home(user)) and text in view.plain and view)
