"""A run's files: attachments, and what its nodes produce."""

import mimetypes
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from hashlib import sha256
from itertools import count
from pathlib import PurePath

from sqlalchemy import Connection, select

from cordbot.store.statements import Upsert
from cordbot.store.tables import files
from cordbot.tree.model import Refused

MAX_FILE_BYTES = 50 * 2**20
_add = Upsert(files, ["run_id", "name"])


@dataclass(frozen=True)
class File:
    name: str
    media_type: str
    data: bytes = field(repr=False)

    @classmethod
    def typed_by_name(cls, name: str, data: bytes) -> "File":
        return cls(name, mimetypes.guess_type(name)[0] or "application/octet-stream", data)


def check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Refused(f"{name} is larger than the limit of {MAX_FILE_BYTES // 2**20} MB. Send a part of it.")


def check_listed(name: str, names: Sequence[str]) -> None:
    if name not in names:
        nearest = ", ".join(map(repr, get_close_matches(name[:300], names, n=30, cutoff=0))) or "none"
        raise Refused(f"The run has no file {name[:300]!r}. Its nearest: {nearest}.")


def named_apart(new: Iterable[File], taken: Collection[str] = ()) -> list[File]:
    """The files under the names that they will be stored by. Doing it again changes nothing."""
    used, named = set(taken), []
    for file in new:
        given = PurePath(file.name.replace("\0", ""))
        choices = (given.name if n == 1 else f"{given.stem} ({n}){given.suffix}" for n in count(1))
        name = next(name for name in choices if name and name not in used)
        used.add(name)
        named.append(replace(file, name=name))
    return named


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
