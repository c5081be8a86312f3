"""Whose App Home is redrawn, and when. Each visitor has one row in the outbox, so redraws merge."""

from collections.abc import Iterable

from cordbot.interfaces.slack.bot import Bot
from cordbot.services import outbox
from cordbot.store.database import Transaction

# Longer than the slowest double click that desktops allow, and too short to read a question.
DOUBLE_CLICK_SECONDS = 1


async def visit(
    bot: Bot, person: str, part: str | None = "", start: int = 0, clicked_at: float | None = None
) -> None:
    await outbox.Outbox(bot.engine).visit_home(person, part, start, clicked_at)


async def after_window(bot: Bot, person: str) -> None:
    await outbox.Outbox(bot.engine).click_over_home(person)


async def has_just_clicked(bot: Bot, person: str, at: float) -> bool:
    return abs(at - await outbox.Outbox(bot.engine).last_home_click(person)) < DOUBLE_CLICK_SECONDS


async def refresh(bot: Bot, people: Iterable[str]) -> None:
    await outbox.Outbox(bot.engine).refresh_homes(*people)


def refresh_within(bot: Bot, transaction: Transaction, *people: str) -> None:
    outbox.refresh_home(transaction, bot.clock.now(), *people)
