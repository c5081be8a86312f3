"""Whose App Home is redrawn, and when. Each visitor has one row in the outbox, so redraws merge."""

from collections.abc import Iterable

from sqlalchemy import Connection

from cordbot.interfaces.slack.bot import Bot
from cordbot.records import OutgoingMessage
from cordbot.store import outbox
from cordbot.store.database import Transaction

# Slack says when someone opens the tab, but not when they leave it.
WATCHED_SECONDS = 3_600
# Longer than the slowest double click that desktops allow, and too short to read a question.
DOUBLE_CLICK_SECONDS = 1


async def visit(
    bot: Bot, person: str, part: str | None = "", start: int = 0, clicked_at: float | None = None
) -> None:
    """Draw the overview, or one part of it from some item on. With None, the page that they are on."""

    def record(transaction: Transaction) -> None:
        row = outbox.with_key(transaction.connection, _key(person))
        page = {"part": "", "start": 0} | (row.data if row else {}) | {"at": bot.clock.now()}
        page |= {} if part is None else {"part": part, "start": start}
        page |= {} if clicked_at is None else {"clicked_at": clicked_at}
        outbox.queue(transaction, _redraw(person, page))

    await bot.database.write(record)


async def after_window(bot: Bot, person: str) -> None:
    """Redraw it if they may be looking. A click in a window counts as one in the App Home behind it."""
    now = bot.clock.now()

    def record(transaction: Transaction) -> None:
        for each in _watched(bot, transaction.connection, [person]):
            outbox.queue(transaction, _redraw(person, (each.payload or {}) | {"clicked_at": now}))

    if await bot.database.read(lambda connection: _watched(bot, connection, [person])):
        await bot.database.write(record)


async def has_just_clicked(bot: Bot, person: str, at: float) -> bool:
    row = await bot.database.read(lambda connection: outbox.with_key(connection, _key(person)))
    return row is not None and abs(at - row.data.get("clicked_at", 0)) < DOUBLE_CLICK_SECONDS


async def refresh(bot: Bot, people: Iterable[str]) -> None:
    """Redraw it for those of them who may be looking."""
    everyone = set(people)
    if await bot.database.read(lambda connection: _watched(bot, connection, everyone)):
        await bot.database.write(lambda transaction: refresh_within(bot, transaction, *everyone))


def refresh_within(bot: Bot, transaction: Transaction, *people: str) -> None:
    if redraws := _watched(bot, transaction.connection, people):
        outbox.queue(transaction, *redraws)


def _watched(bot: Bot, connection: Connection, people: Iterable[str]) -> list[OutgoingMessage]:
    rows = (outbox.with_key(connection, _key(person)) for person in sorted(people))
    since = bot.clock.now() - WATCHED_SECONDS
    return [_redraw(row.channel, row.data) for row in rows if row and row.data["at"] > since]


def _redraw(person: str, page: dict[str, object]) -> OutgoingMessage:
    return OutgoingMessage(_key(person), person, "home", payload=page)


def _key(person: str) -> str:
    return f"home:{person}"
