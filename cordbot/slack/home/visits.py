"""Whose App Home is redrawn, and when. Each visitor has one row in the outbox, so redraws merge."""

from collections.abc import Iterable

from sqlalchemy import Connection

from cordbot.slack.bot import Bot
from cordbot.store import outbox
from cordbot.store.database import Transaction
from cordbot.store.outbox import Outgoing

# Slack says when someone opens the tab, but not when they leave it.
WATCHED_SECONDS = 3_600


async def visit(bot: Bot, person: str, part: str | None = "", start: int = 0) -> None:
    """Draw the overview, or one part of it from some item on. With None, the page that they are on."""

    def record(transaction: Transaction) -> None:
        page = {"part": part or "", "start": start}
        if part is None and (row := outbox.with_key(transaction.connection, _key(person))):
            page = row.data
        outbox.queue(transaction, _redraw(person, page | {"at": bot.clock.now()}))

    await bot.database.write(record)


async def refresh(bot: Bot, people: Iterable[str]) -> None:
    """Redraw it for those of them who may be looking."""
    everyone = set(people)
    if await bot.database.read(lambda connection: _watched(bot, connection, everyone)):
        await bot.database.write(lambda transaction: refresh_within(bot, transaction, *everyone))


def refresh_within(bot: Bot, transaction: Transaction, *people: str) -> None:
    if redraws := _watched(bot, transaction.connection, people):
        outbox.queue(transaction, *redraws)


def _watched(bot: Bot, connection: Connection, people: Iterable[str]) -> list[Outgoing]:
    rows = (outbox.with_key(connection, _key(person)) for person in sorted(people))
    since = bot.clock.now() - WATCHED_SECONDS
    return [_redraw(row.channel, row.data) for row in rows if row and row.data["at"] > since]


def _redraw(person: str, page: dict[str, object]) -> Outgoing:
    return Outgoing(_key(person), person, "home", payload=page)


def _key(person: str) -> str:
    return f"home:{person}"
