"""A run's files: attachments, and what its nodes produce."""

from dataclasses import asdict, dataclass, replace
from hashlib import sha256

from sqlalchemy import Connection, select

from cordbot.store.statements import Upsert
from cordbot.store.tables import files

_add = Upsert(files, ["run_id", "name"])


@dataclass(frozen=True)
class File:
    name: str
    media_type: str
    data: bytes


def add(connection: Connection, run_id: str, file: File) -> None:
    _add(connection, {"run_id": run_id} | asdict(file))


def keep_shown(connection: Connection, run_id: str, file: File) -> str:
    """Store what a tool shows a model, under a key with a slash, which no file's own name has."""
    key = f"{sha256(file.data).hexdigest()[:16]}/{file.name}"
    add(connection, run_id, replace(file, name=key))
    return key


def load(connection: Connection, run_id: str, name: str) -> File | None:
    query = select(files.c.media_type, files.c.data).where(files.c.run_id == run_id, files.c.name == name)
    row = connection.execute(query).first()
    return File(name.rpartition("/")[2], *row) if row else None
