"""Dollars by UTC day, person and channel, for the daily budgets."""

from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, literal_column, select

from cordbot.store.statements import Frequent, Upsert
from cordbot.store.tables import runs, spend
from cordbot.tree.budget import DAY
from cordbot.tree.model import Run

# No call lasts this long, so an older reservation belongs to a process that died and was never resumed.
_RESERVATION_SECONDS = 900

_add = Frequent(
    Upsert(spend, ["day", "person", "channel"], lambda new: {"dollars": spend.c.dollars + new.dollars})
)
_SPENT = select(func.sum(spend.c.dollars)).where(spend.c.day == bindparam("day"))
_RESERVED = select(func.sum(runs.c.reserved)).where(
    runs.c.reserved > literal_column("0"), runs.c.updated_at > bindparam("since")
)
_today = Frequent(
    select(
        _SPENT.scalar_subquery(),
        _RESERVED.scalar_subquery(),
        _SPENT.where(spend.c.person == bindparam("person")).scalar_subquery(),
        _RESERVED.where(runs.c.requester == bindparam("person")).scalar_subquery(),
    )
)


@dataclass(frozen=True)
class Today:
    spent: float
    reserved: float
    person_spent: float
    person_reserved: float


def add(connection: Connection, run: Run, dollars: float, now: float) -> None:
    channel = run.place.channel if run.place else ""
    _add(
        connection,
        {"day": int(now // DAY), "person": run.requester.id, "channel": channel, "dollars": dollars},
    )


def today(connection: Connection, person: str, now: float) -> Today:
    where = {"day": int(now // DAY), "person": person, "since": now - _RESERVATION_SECONDS}
    return Today(*(total or 0.0 for total in _today(connection, where)[0]))
