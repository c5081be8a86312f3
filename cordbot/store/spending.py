"""Dollars by UTC day, person and channel, for the caps and the spending report."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, literal_column, select

from cordbot.spend_report import Period, SpendReport, Spent, month_of_day
from cordbot.store.runs import COST_IS_ESTIMATE
from cordbot.store.statements import PreparedStatement, Upsert
from cordbot.store.tables import cap_alerts, names, runs, spend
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
_IN_PERIOD = select(func.sum(spend.c.dollars)).where(
    spend.c.day.between(bindparam("first"), bindparam("last"))
)
_anywhere = PreparedStatement(select(_IN_PERIOD.scalar_subquery(), _RESERVED.scalar_subquery()))
_in_channel = PreparedStatement(
    select(
        _IN_PERIOD.where(spend.c.channel == bindparam("channel")).scalar_subquery(),
        _RESERVED.where(
            func.coalesce(runs.c.channel, literal_column("''")) == bindparam("channel")
        ).scalar_subquery(),
    )
)
_add_alert = Upsert(cap_alerts, ["key"])
_name = PreparedStatement(Upsert(names, ["id"], lambda new: {"name": new.name}))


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


def in_period(connection: Connection, period: Period, channel: str | None, now: float) -> tuple[float, float]:
    """Returns what is spent and what is reserved, in one channel or in all."""
    first, last = period.day_numbers
    where = {"first": first, "last": last, "since": now - _RESERVATION_SECONDS}
    if channel is None:
        [(spent, reserved)] = _anywhere(connection, where)
    else:
        [(spent, reserved)] = _in_channel(connection, where | {"channel": channel})
    return spent or 0.0, reserved or 0.0


def is_first_alert(connection: Connection, key: str) -> bool:
    """Records that admins are being told this, and says whether they had not been before."""
    statement = _add_alert.by_dialect[connection.dialect.name].returning(cap_alerts.c.key)
    return connection.execute(statement, {"key": key}).first() is not None


def remember_name(connection: Connection, id_: str, name: str) -> None:
    _name(connection, {"id": id_, "name": name.replace("\0", "")})


def report(connection: Connection, period: Period, person: str | None = None) -> SpendReport:
    first, last = period.day_numbers
    estimated = select(runs.c.requester, func.coalesce(runs.c.channel, "")).where(
        runs.c.updated_at >= first * DAY, runs.c.created_at < (last + 1) * DAY, COST_IS_ESTIMATE
    )
    marked = {tuple(row) for row in connection.execute(estimated.distinct())}
    query = select(spend).where(spend.c.day.between(first, last))
    sums: defaultdict[tuple[str, str, str], float] = defaultdict(float)
    for row in connection.execute(query.where(spend.c.person == person) if person else query):
        sums[month_of_day(row.day), row.person, row.channel] += row.dollars
    rows = [Spent(*key, dollars, key[1:] in marked) for key, dollars in sorted(sums.items())]
    return SpendReport(period, rows, {row.id: row.name for row in connection.execute(select(names))})
