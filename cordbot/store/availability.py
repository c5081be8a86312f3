"""When each person works, and when they are away."""

from collections.abc import Collection

from pydantic import TypeAdapter
from sqlalchemy import Connection, func, select, update

from cordbot.records import Away
from cordbot.store.statements import Upsert
from cordbot.store.tables import availability
from cordbot.working_hours import WorkingHours

_AWAY, _HOURS = TypeAdapter(Away), TypeAdapter(WorkingHours)
_set_away = Upsert(
    availability, ["person"], lambda new: {name: new[name] for name in ("away", "delegate", "leaves_at")}
)
_set_hours = Upsert(availability, ["person"], lambda new: {"hours": new.hours})


def away(connection: Connection, people: Collection[str] | None) -> dict[str, Away]:
    """Returns the last absence that each of them set, or that anybody did, even one that is over."""
    row = availability.c
    query = select(row.person, row.away, row.delegate).where(row.away.is_not(None))
    if people is not None:
        query = query.where(row.person.in_(people))
    return {
        person: _AWAY.validate_python(stored | {"delegate": delegate})
        for person, stored, delegate in connection.execute(query)
    }


def set_away(connection: Connection, person: str, new: Away | None) -> None:
    stored = _AWAY.dump_python(new, mode="json", exclude={"delegate"}) if new else None
    delegate, leaves_at = (new.delegate, new.starts_at) if new else (None, None)
    _set_away(connection, {"person": person, "away": stored, "delegate": delegate, "leaves_at": leaves_at})


def hours(connection: Connection, person: str) -> WorkingHours:
    stored = connection.scalar(select(availability.c.hours).where(availability.c.person == person))
    return _HOURS.validate_python(stored or {})


def set_hours(connection: Connection, person: str, new: WorkingHours) -> None:
    _set_hours(connection, {"person": person, "hours": _HOURS.dump_python(new, mode="json")})


def next_leaving(connection: Connection) -> float | None:
    leaves_at = availability.c.leaves_at
    return connection.scalars(select(func.min(leaves_at)).where(leaves_at.is_not(None))).first()


def claim_leaving(connection: Connection, now: float) -> list[str]:
    """Returns each person whose absence has begun, once."""
    claimed = update(availability).where(availability.c.leaves_at <= now).values(leaves_at=None)
    return list(connection.scalars(claimed.returning(availability.c.person)))
