"""A run's files: attachments, and what its nodes produce.

Bytes are kept in chunks under their digest, so runs that share a file store it once. Chunks are written
and deleted one transaction each, so that no command waits for a whole file.
"""

import asyncio
import contextlib
import io
from collections.abc import AsyncIterator, Collection, Iterable
from dataclasses import replace
from functools import partial
from hashlib import sha256

from sqlalchemy import Connection, bindparam, exists, func, select

from cordbot.errors import StoreError
from cordbot.records import AnyFile, File, FileRef
from cordbot.store.database import Database
from cordbot.store.statements import Upsert
from cordbot.store.tables import chunks, files

# This is part of the stored format: a file's size says which chunks it has.
CHUNK_BYTES = 2**20

_add_file = Upsert(files, ["run_id", "name"])
_add_chunk = Upsert(chunks, ["digest", "position"])
_OF_FILE = chunks.c.digest == bindparam("digest")
_THIS_CHUNK = _OF_FILE & (chunks.c.position == bindparam("position"))
_UNUSED = ~exists().where(files.c.digest == chunks.c.digest)
_POSITIONS = select(chunks.c.position).where(_OF_FILE)
# Each file that is inside `staged` in this process, with its digest.
_staged: list[tuple[str, AnyFile]] = []


@contextlib.asynccontextmanager
async def staged(database: Database, new: Collection[AnyFile]) -> AsyncIterator[None]:
    """Write large files ahead of the transaction that adds them, which then only has to name them."""
    if sum(file.size for file in new) <= CHUNK_BYTES:
        yield
        return
    entries = [(await asyncio.to_thread(digest_of, file), file) for file in new]
    _staged.extend(entries)
    try:
        # `add` writes whatever is still missing, so it is the one to report a database that fails.
        with contextlib.suppress(StoreError):
            for digest, file in entries:
                for position in await database.read(partial(_missing, digest, file)):
                    await database.write_bytes(partial(_write_chunk, digest, file, position))
        yield
    finally:
        for entry in entries:
            _staged.remove(entry)
        with contextlib.suppress(StoreError):  # A later sweep finds what this one leaves.
            await sweep(database, [digest for digest, _ in entries])


def add(connection: Connection, run_id: str, file: AnyFile) -> None:
    """The run has the whole file if the transaction commits, whatever became of its staged chunks."""
    digest = digest_of(file)
    # Looking again locks the chunks that another process wrote at the same time.
    while missing := _missing(digest, file, connection, lock=True):
        for position in missing:
            _write_chunk(digest, file, position, connection)
    row = {"name": file.name, "media_type": file.media_type, "digest": digest, "size": file.size}
    _add_file(connection, {"run_id": run_id} | row)


def digest_of(file: AnyFile) -> str:
    if isinstance(file, FileRef):
        return file.digest
    known = (digest for digest, each in _staged if isinstance(each, File) and each.data is file.data)
    return next(known, None) or sha256(file.data).hexdigest()


def keep_shown(connection: Connection, run_id: str, file: File) -> str:
    """Store what a tool shows a model, under a key with a slash, which no file's own name has."""
    key = f"{digest_of(file)[:16]}/{file.name}"
    add(connection, run_id, replace(file, name=key))
    return key


def copied(connection: Connection, from_run: str, to_run: str) -> set[str]:
    """The names of the files that both runs have, with the same content."""
    original = files.alias()
    same = (original.c.name == files.c.name) & (original.c.digest == files.c.digest)
    query = select(files.c.name).join(original, same).where(original.c.run_id == from_run)
    return set(connection.scalars(query.where(files.c.run_id == to_run)))


def keep_only(connection: Connection, run_id: str, names: Collection[str]) -> None:
    connection.execute(files.delete().where(files.c.run_id == run_id, files.c.name.not_in(names)))


def total_size(connection: Connection, run_id: str, names: Iterable[str]) -> int:
    """A file counts as often as it is named."""
    size = select(func.coalesce(func.max(files.c.size), 0)).where(files.c.run_id == run_id)
    return sum(connection.scalars(size.where(files.c.name == name)).one() for name in names)


def refs(connection: Connection, run_id: str, names: Iterable[str]) -> list[FileRef]:
    """Another run can be given these files without their bytes being read."""
    rows = connection.execute(select(files).where(files.c.run_id == run_id))
    found = {row.name: FileRef(row.name, row.media_type, row.digest, row.size) for row in rows}
    return [found[name] for name in names if name in found]


def load(connection: Connection, run_id: str, name: str) -> File | None:
    row = connection.execute(select(files).where(files.c.run_id == run_id, files.c.name == name)).first()
    if row is None:
        return None
    content, query = io.BytesIO(), select(chunks.c.data).where(_THIS_CHUNK)
    # With a query for each chunk, a read gives way to the event loop between them.
    for position in _positions(row.size):
        content.write(connection.scalars(query, {"digest": row.digest, "position": position}).one())
    return File(name.rpartition("/")[2], row.media_type, content.getvalue())


async def sweep(database: Database, among: Collection[str] | None = None) -> None:
    """Delete the chunks that no run has: those of deleted runs, refused requests and crashed processes."""
    query = select(chunks.c.digest, chunks.c.position).where(_UNUSED)
    if among is not None:
        query = query.where(chunks.c.digest.in_(among))
    for digest, position in await database.read(lambda connection: connection.execute(query).all()):
        if all(digest != in_use for in_use, _ in _staged):
            await database.write_bytes(partial(_delete_if_unused, digest, position))


def _positions(size: int) -> range:
    return range((size + CHUNK_BYTES - 1) // CHUNK_BYTES)


def _missing(digest: str, file: AnyFile, connection: Connection, lock: bool = False) -> list[int]:
    """With `lock`, no sweep can take the chunks that are there until the transaction ends."""
    query = _POSITIONS.with_for_update(read=True) if lock else _POSITIONS
    stored = set(connection.scalars(query, {"digest": digest}))
    return [position for position in _positions(file.size) if position not in stored]


def _write_chunk(digest: str, file: AnyFile, position: int, connection: Connection) -> None:
    part = file.read(position * CHUNK_BYTES, CHUNK_BYTES)
    _add_chunk(connection, {"digest": digest, "position": position, "data": part})


def _delete_if_unused(digest: str, position: int, connection: Connection) -> None:
    key = {"digest": digest, "position": position}
    # The lock waits for a transaction that is adding this file, so that the next statement sees its row.
    connection.execute(select(chunks.c.position).where(_THIS_CHUNK).with_for_update(), key)
    connection.execute(chunks.delete().where(_THIS_CHUNK, _UNUSED), key)
