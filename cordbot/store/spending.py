"""Dollars by UTC day, person and channel, for the daily budgets and the spending report."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from sqlalchemy import Connection, bindparam, func, literal_column, select

from cordbot.store.runs import COST_IS_ESTIMATE
from cordbot.store.statements import PreparedStatement, Upsert
from cordbot.store.tables import runs, spend
from cordbot.tree.budget import DAY
from cordbot.tree.model import Run

# No call lasts this long, so an older reservation belongs to a process that died and was never resumed.
_RESERVATION_SECONDS = 900

_add = PreparedStatement(
    Upsert(spend, ["day", "person", "channel"], lambda new: {"dollars": spend.c.dollars + new.dollars})
)
_SPENT = select(func.sum(spend.c.dollars)).where(spend.c.day == bindparam("day"))
_RESERVED = select(func.sum(runs.c.reserved)).where(
    runs.c.reserved > literal_column("0"), runs.c.updated_at > bindparam("since")
)
_today = PreparedStatement(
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
    add_for(connection, run.requester.id, run.place.channel if run.place else "", dollars, now)


def add_for(connection: Connection, person: str, channel: str, dollars: float, now: float) -> None:
    _add(connection, {"day": int(now // DAY), "person": person, "channel": channel, "dollars": dollars})


def today(connection: Connection, person: str, now: float) -> Today:
    where = {"day": int(now // DAY), "person": person, "since": now - _RESERVATION_SECONDS}
    return Today(*(total or 0.0 for total in _today(connection, where)[0]))


def spend_report(connection: Connection, days: int, now: float) -> dict[str, Any]:
    first = int(now // DAY) - days + 1
    total, recent = func.sum(spend.c.dollars), spend.c.day >= first
    estimated = connection.execute(
        select(runs.c.requester.label("person"), func.coalesce(runs.c.channel, "").label("channel"))
        .where(runs.c.updated_at >= first * DAY, COST_IS_ESTIMATE)
        .distinct()
    ).all()

    def by(name: str) -> list[dict[str, Any]]:
        query = select(spend.c[name], total).where(recent).group_by(name).order_by(total.desc(), name)
        marked = {getattr(run, name) for run in estimated}
        return [
            {name: key or None, "cost": round(cost, 6)} | ({"costIsEstimate": True} if key in marked else {})
            for key, cost in connection.execute(query)
        ]

    return {
        "since": (date(1970, 1, 1) + timedelta(first)).isoformat(),
        "total": round(connection.scalar(select(total).where(recent)) or 0.0, 6),
        "people": by("person"),
        "channels": by("channel"),
    } | ({"costIsEstimate": True} if estimated else {})
