"""`/cord settings` and `/cord spend`."""

import re

from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import administration as views
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views.blocks import Block, Message
from cordbot.outbox_payloads import OutgoingMessage, SpendExport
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
