"""Draws the spending report as a file, and the alerts about caps."""

from collections.abc import Sequence

from cordbot.errors import Refused
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.delivery.parcels import RenderedMessage, Upload
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.people import is_dm
from cordbot.interfaces.slack.views import administration as views
from cordbot.interfaces.slack.views import replies
from cordbot.outbox_payloads import CapAlert, OutboxRow, OutgoingMessage, SpendExport
from cordbot.records import File
from cordbot.services.administration import is_admin


async def spend_export(bot: Bot, rows: Sequence[OutboxRow[SpendExport]]) -> RenderedMessage:
    member, month = await bot.people.member(rows[0].channel), rows[0].payload.month
    if member is None:
        return []
    try:
        report = await bot.services.administration.spend_to_export(member, month)
    except Refused:
        return []
    # Excel reads a file as UTF-8 only if it begins with a byte order mark.
    file = File(f"cord-spend-{month}.csv", "text/csv", report.as_csv().encode("utf-8-sig"))
    sorry = f"This workspace does not let Cord upload files. Run `cordbot spend --month {month} --csv`."
    return Upload(file, f"Spend in {report.period.first:%B %Y}", lambda: [replies.brief(sorry)])


async def cap_alert(bot: Bot, rows: Sequence[OutboxRow[CapAlert]]) -> RenderedMessage:
    """Becomes a direct message to each admin."""
    row, place = rows[0], rows[0].payload.stopped_in
    url = bot.installation.link(place.channel, place.thread) if place and not is_dm(place.channel) else None
    message = private_replies.prerendered(views.cap_alert(row.payload, url))
    admins = filter(is_admin, (await bot.people.roster()).values())
    return [OutgoingMessage(f"{row.key}:{admin.id}", admin.id, message) for admin in admins]
