"""Alembic migrations, applied when a database is opened."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from cordbot.errors import StoreError

_FOLDER = Path(__file__).parent
# Revisions are numbered, so an up-to-date database is recognised without importing Alembic.
REVISIONS = sorted(script.name[:4] for script in _FOLDER.glob("versions/[0-9]*.py"))


def is_current(connection: Connection) -> bool:
    if not inspect(connection).has_table("alembic_version"):
        return False
    revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision not in REVISIONS:
        raise StoreError(
            f"This database was written by a newer cordbot (format {revision}; this one knows up to "
            f"{REVISIONS[-1]}). Upgrade cordbot. The database was not changed."
        )
    return bool(revision == REVISIONS[-1])


def upgrade(connection: Connection) -> None:
    if is_current(connection):
        return
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
