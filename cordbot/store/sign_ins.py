"""What signing in to tools leaves behind. Values arrive here already encrypted."""

from sqlalchemy import Connection, delete, insert, select

from cordbot.store.tables import runs, sign_ins, waits


def value_of(connection: Connection, key: str, now: float) -> bytes | None:
    is_live = sign_ins.c.expires_at.is_(None) | (sign_ins.c.expires_at > now)
    value: bytes | None = connection.scalar(select(sign_ins.c.value).where(sign_ins.c.key == key, is_live))
    return value


def put(
    connection: Connection, key: str, person: str, value: bytes | None, now: float, ttl: float | None = None
) -> None:
    """Replaces or deletes one value, and clears away those that have expired."""
    connection.execute(delete(sign_ins).where((sign_ins.c.key == key) | (sign_ins.c.expires_at <= now)))
    if value is not None:
        expires_at = None if ttl is None else now + ttl
        connection.execute(
            insert(sign_ins).values(key=key, person=person, value=value, expires_at=expires_at)
        )


def runs_with_decisions(connection: Connection, owner: str, requester: str | None) -> list[str]:
    """The runs that may be waiting for a sign-in: one person's, or everybody's."""
    query = select(runs.c.id).join(waits).where(runs.c.owner == owner, waits.c.node_id < 0).distinct()
    return list(connection.scalars(query.where(runs.c.requester == requester) if requester else query))
