"""A number in the database, changed by reading and then writing, so that races show."""

import asyncio

from sqlalchemy import func, select

from cordbot.store.statements import Upsert
from cordbot.store.tables import spend

_set = Upsert(spend, ["day", "person", "channel"], lambda new: {"dollars": new.dollars})


def value(connection):
    return connection.scalar(select(func.sum(spend.c.dollars))) or 0


def increment(transaction):
    new = value(transaction.connection) + 1
    _set(transaction.connection, {"day": 0, "person": "", "channel": "", "dollars": new})
    return new


async def eventually(predicate, seconds=15):
    async with asyncio.timeout(seconds):
        while not predicate():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
