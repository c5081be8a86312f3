"""A run's files: attachments, and what its nodes produce."""

from collections.abc import Collection
from dataclasses import replace
from hashlib import sha256

from sqlalchemy import Connection, select

from cordbot.records import File
from cordbot.store.statements import Upsert
from cordbot.store.tables import files

_add = Upsert(files, ["run_id", "name"])


def add(connection: Connection, run_id: str, file: File) -> None:
    _add(connection, {"run_id": run_id} | vars(file))


def keep_shown(connection: Connection, run_id: str, file: File) -> str:
    """Store what a tool shows a model, under a key with a slash, which no file's own name has."""
    key = f"{sha256(file.data).hexdigest()[:16]}/{file.name}"
    add(connection, run_id, replace(file, name=key))
    return key


def copied(connection: Connection, from_run: str, to_run: str) -> set[str]:
    """The names of the files that both runs have, with the same content."""
    original = files.alias()
    same = (original.c.name == files.c.name) & (original.c.data == files.c.data)
    query = select(files.c.name).join(original, same).where(original.c.run_id == from_run)
    return set(connection.scalars(query.where(files.c.run_id == to_run)))


def keep_only(connection: Connection, run_id: str, names: Collection[str]) -> None:
    connection.execute(files.delete().where(files.c.run_id == run_id, files.c.name.not_in(names)))


def load(connection: Connection, run_id: str, name: str) -> File | None:
    query = select(files.c.media_type, files.c.data).where(files.c.run_id == run_id, files.c.name == name)
    row = connection.execute(query).first()
    return File(name.rpartition("/")[2], *row) if row else None
