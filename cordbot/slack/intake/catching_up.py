"""Slack gives up on an event after minutes, so after downtime Cord rereads the threads of open runs."""

import contextlib

from sqlalchemy import Connection

from cordbot.slack.api import Rejected
from cordbot.slack.bot import OWNER, Bot
from cordbot.slack.intake.hearing import hear
from cordbot.slack.intake.reading import thread_messages
from cordbot.slack.intake.requests import Request
from cordbot.slack.intake.task import Task
from cordbot.store import inbox, runs, tables
from cordbot.store.inbox import Item
from cordbot.store.runs import Summary

LANE = "catch_up"
# Well inside what the inbox remembers, so that nothing is heard twice.
REREAD_SECONDS = inbox.REMEMBERED_SECONDS / 2
AT_ONCE = 8
# After the first few, most of the rate limit is left to requests that people are waiting on.
PAUSE_SECONDS = 4


async def request_catch_up(bot: Bot) -> None:
    now = bot.clock.now()
    item = Item(f"{LANE}:{now}", LANE, "catch_up", vars(Request("", None, "")), now)
    await bot.database.write(lambda transaction: inbox.add(transaction, item))


async def reread_open_threads(task: Task) -> None:
    bot, columns = task.bot, tables.runs.c

    def open_runs(connection: Connection) -> list[Summary]:
        before = columns.created_at < task.item.received_at
        return runs.newest(connection, columns.owner == OWNER, ~columns.finished, before)

    for done, run in enumerate(await bot.database.read(open_runs)):
        if done >= AT_ONCE:
            await bot.clock.sleep(PAUSE_SECONDS)
        if run.channel and run.thread:
            oldest = max(run.created_at, bot.clock.now() - REREAD_SECONDS)
            with contextlib.suppress(Rejected):
                for message in await thread_messages(bot, run.channel, run.thread, oldest):
                    if float(message["ts"]) > oldest:
                        await hear(bot, run.channel, message)
    await task.finish()
