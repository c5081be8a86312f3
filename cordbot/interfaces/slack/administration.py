"""`/cord settings` and `/cord spend`, and the messages about spending that wait in the outbox."""

import re
from collections.abc import Sequence

from cordbot.errors import Refused
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.delivery.parcels import RenderedMessage, Upload
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.people import is_dm
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import administration as views
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views.blocks import Block, Message
from cordbot.outbox_payloads import CapAlert, OutboxRow, OutgoingMessage, SpendExport
from cordbot.records import File
from cordbot.services.administration import is_admin
from cordbot.services.workspace import Member
from cordbot.spend_report import Period

SPEND_PATTERN = r"spend(?:\s+(?:(?P<word>this|last)(?:\s+month)?|(?P<month>\d{4}-\d{1,2})))?(?P<csv>\s+csv)?"
CSV_IS_COMING = "The CSV is on its way to your direct messages with Cord."


async def show_settings(task: Task, _: re.Match[str]) -> None:
    by = await task.actor()
    settings = await task.bot.services.administration.settings(by, await task.conversation())
    await task.finish(views.settings_message(settings, is_admin(by.member)))


async def show_spend(task: Task, match: re.Match[str]) -> None:
    member, month = await task.author(), match["word"] or match["month"] or "this"
    if match["csv"]:
        offers = [await csv_request(task.bot, member, month, task.item.key)]
        await task.bot.services.inbox.finish(task.receipt(replies.brief(CSV_IS_COMING), offers=offers))
    else:
        await task.finish(Message("What Cord has spent", await spend_blocks(task.bot, member, month)))


async def spend_blocks(bot: Bot, member: Member, month: str) -> list[Block]:
    service = bot.services.administration
    report = await service.spend(member, month)
    is_latest = report.period.last >= Period.days_until(bot.clock.now()).last
    return views.spend_blocks(report, is_admin(member), service.monthly_budget, is_latest)


async def csv_request(bot: Bot, member: Member, month: str, key: str) -> OutgoingMessage:
    report = await bot.services.administration.spend(member, month)
    return OutgoingMessage(f"spend:{key}", member.id, SpendExport(month=f"{report.period.first:%Y-%m}"))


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
