"""Queues what services tell people, and keeps the books for whichever platform delivers it."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from cordbot.engine.engine import Engine
from cordbot.messages import HomePage, OutgoingMessage, Payload
from cordbot.store import outbox
from cordbot.store.database import Transaction

# A platform may say when someone opens their Home, but not when they leave it.
WATCHED_SECONDS = 3_600


def notify(transaction: Transaction, to: str, payload: Payload) -> None:
    """Queues a message for a person's DM, or for a channel."""
    outbox.queue(transaction, OutgoingMessage(f"{payload.kind}:{secrets.token_hex(8)}", to, payload))


def refresh_home(transaction: Transaction, now: float, *people: str) -> None:
    """Redraws the Home of those who may be looking at it."""
    for person, page in _watched(transaction.connection, now, people).items():
        _redraw_home(transaction, person, page)


@dataclass(frozen=True)
class Outbox:
    engine: Engine

    async def visit_home(
        self, person: str, part: str | None = "", start: int = 0, clicked_at: float | None = None
    ) -> None:
        """Draws the overview, or one part of it from some item on. With None, they stay on their page."""

        def record(transaction: Transaction) -> None:
            page = _home_page(transaction.connection, person)
            page = HomePage(
                part=page.part if part is None else part,
                start=page.start if part is None else start,
                at=self.engine.clock.now(),
                clicked_at=clicked_at or page.clicked_at,
            )
            _redraw_home(transaction, person, page)

        await self.engine.database.write(record)

    async def click_over_home(self, person: str) -> None:
        """A click in a window counts as one in the Home behind it, if they may be looking at that."""
        now, database = self.engine.clock.now(), self.engine.database

        def record(transaction: Transaction) -> None:
            for page in _watched(transaction.connection, now, [person]).values():
                _redraw_home(transaction, person, page.model_copy(update={"clicked_at": now}))

        if await database.read(partial(_watched, now=now, people=[person])):
            await database.write(record)

    async def last_home_click(self, person: str) -> float:
        return (await self.engine.database.read(partial(_home_page, person=person))).clicked_at

    async def refresh_homes(self, *people: str) -> None:
        """Writes nothing unless one of them may be looking."""
        now, database = self.engine.clock.now(), self.engine.database
        if await database.read(partial(_watched, now=now, people=people)):
            await database.write(lambda transaction: refresh_home(transaction, now, *people))


def _watched(connection: Connection, now: float, people: Iterable[str]) -> dict[str, HomePage]:
    pages = {person: _home_page(connection, person) for person in sorted(people)}
    return {person: page for person, page in pages.items() if page.at > now - WATCHED_SECONDS}


def _home_page(connection: Connection, person: str) -> HomePage:
    row = outbox.with_key(connection, f"home:{person}")
    return row.payload if row and isinstance(row.payload, HomePage) else HomePage()


def _redraw_home(transaction: Transaction, person: str, page: HomePage) -> None:
    """Each visitor has one row, so redraws merge."""
    outbox.queue(transaction, OutgoingMessage(f"home:{person}", person, page))
