"""Slack's own timers. They only queue work, so a slow Slack never holds up a deadline."""

from functools import partial

from cordbot.engine.timers import TimerSource
from cordbot.slack.bot import Bot
from cordbot.slack.reminders import digests
from cordbot.slack.schedules import firing


def sources(bot: Bot) -> list[TimerSource]:
    return [partial(digests.queue_due, bot), partial(firing.queue_due, bot)]
