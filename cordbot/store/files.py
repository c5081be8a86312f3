"""A run's files: attachments, and what its nodes produce."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, insert, select

from cordbot.store.tables import files


@dataclass(frozen=True)
class File:
    name: str
    media_type: str
    data: bytes


def add(connection: Connection, run_id: str, file: File) -> None:
    connection.execute(insert(files), {"run_id": run_id} | asdict(file))


def load(connection: Connection, run_id: str, name: str) -> File | None:
    query = select(files.c.media_type, files.c.data).where(files.c.run_id == run_id, files.c.name == name)
    row = connection.execute(query).first()
    return File(name, *row) if row else None
