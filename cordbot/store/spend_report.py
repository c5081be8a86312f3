"""What was spent over some days, by person and by channel."""

from datetime import date, timedelta
from typing import Any

from sqlalchemy import Connection, func, select

from cordbot.store.runs import COST_IS_ESTIMATE
from cordbot.store.tables import runs, spend
from cordbot.tree.budget import DAY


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
