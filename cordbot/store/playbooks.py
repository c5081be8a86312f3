"""Saved goals and plans."""

from sqlalchemy import Connection, delete, insert, select, update

from cordbot.records import Playbook
from cordbot.store.tables import playbooks


def save(connection: Connection, playbook: Playbook) -> bool:
    """Returns False if the playbook was changed or deleted after this version was read."""
    row = vars(playbook) | {"version": playbook.version + 1}
    if not playbook.version:
        connection.execute(insert(playbooks), row)
        return True
    unchanged = playbooks.c.id == playbook.id, playbooks.c.version == playbook.version
    return connection.execute(update(playbooks).where(*unchanged).values(row)).rowcount == 1


def remove(connection: Connection, playbook_id: str) -> None:
    connection.execute(delete(playbooks).where(playbooks.c.id == playbook_id))


def with_id(connection: Connection, playbook_id: str) -> Playbook | None:
    row = connection.execute(select(playbooks).where(playbooks.c.id == playbook_id)).mappings().first()
    return Playbook(**row) if row else None


def listed(connection: Connection, owner: str, channel: str | None = None) -> list[Playbook]:
    """List the playbooks of that person and of that channel, ordered by name."""
    which = playbooks.c.owner == owner
    query = select(playbooks).where(which | (playbooks.c.channel == channel) if channel else which)
    found = (Playbook(**row) for row in connection.execute(query).mappings())
    return sorted(found, key=lambda playbook: playbook.name.casefold())
