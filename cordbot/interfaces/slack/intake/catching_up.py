"""Slack gives up on an event after minutes, so after downtime Cord reads what it may have missed."""

import contextlib

from cordbot.errors import Rejected, StoreError
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake.route_message import hear, hear_edit
from cordbot.interfaces.slack.people import CHANNELS
from cordbot.interfaces.slack.reading import thread_messages
from cordbot.services.inbox import REMEMBERED_SECONDS

# Well inside what the inbox remembers, so that nothing is heard twice.
REREAD_SECONDS = REMEMBERED_SECONDS / 2
# How long Slack retries an event, and so how far out of order one can come.
RETRY_SECONDS = 360
MARK_SECONDS = 60
# Slack lists threads by when they began. Those this much older than the gap are looked into as well.
THREAD_AGE_SECONDS = 86_400
UNPACED_READS = 8
# After the first few, most of the rate limit is left to requests that people are waiting on.
PAUSE_SECONDS = 4


def note_heard(bot: Bot) -> None:
    """Records how far the next start must read back."""
    now = bot.clock.now()

    async def record() -> None:
        with contextlib.suppress(StoreError):
            await bot.services.inbox.mark_heard(now)

    if now >= bot.event_gaps.marked_at + MARK_SECONDS and not bot.event_gaps.unsaved:
        bot.event_gaps.marked_at = now
        bot.later(record())


async def once_saving_works(bot: Bot, since: float) -> None:
    await bot.services.inbox.catch_up_once_saving_works(since)
    bot.event_gaps.unsaved.clear()


async def reread_open_threads(bot: Bot, since: float) -> None:
    """Conversations come first: they hold most requests, and show which threads have anything new."""
    reading = _Rereading(bot, max(since - RETRY_SECONDS, bot.clock.now() - REREAD_SECONDS))
    has_news: dict[tuple[str, str], bool] = {}
    for conversation in await bot.people.joined(f"{CHANNELS},im"):
        has_news |= await reading.conversation(conversation.id)
    open_runs = await bot.services.runs.live()
    live = [(run.channel, run.thread) for run in open_runs if run.channel and run.thread]
    for thread in dict.fromkeys([*live, *has_news]):
        if has_news.get(thread, True):
            await reading.thread(*thread)


class _Rereading:
    def __init__(self, bot: Bot, oldest: float) -> None:
        self._bot, self._oldest, self._reads = bot, oldest, 0

    async def conversation(self, channel: str) -> dict[tuple[str, str], bool]:
        """Returns its recent threads, and whether each was written in during the gap."""
        await self._pace()
        since = f"{self._oldest - THREAD_AGE_SECONDS:.6f}"
        listed = self._bot.api.pages("conversations.history", "messages", channel=channel, oldest=since)
        try:
            messages = [each async for each in listed]
        except Rejected:
            return {}
        for message in reversed(messages):
            await self._hear(channel, message)
        return {(channel, each["ts"]): float(each.get("latest_reply", 0)) > self._oldest for each in messages}

    async def thread(self, channel: str, thread: str) -> None:
        await self._pace()
        with contextlib.suppress(Rejected):
            for message in await thread_messages(self._bot, channel, thread, self._oldest):
                await self._hear(channel, message)

    async def _hear(self, channel: str, message: Json) -> None:
        if float(message["ts"]) > self._oldest:
            await hear(self._bot, channel, message)
        if float(message.get("edited", {}).get("ts", 0)) > self._oldest:
            await hear_edit(self._bot, channel, message)

    async def _pace(self) -> None:
        self._reads += 1
        if self._reads > UNPACED_READS:
            await self._bot.clock.sleep(PAUSE_SECONDS)
