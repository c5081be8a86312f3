"""Keeps people's names across restarts, for a workspace that takes long to list."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from cordbot.services.workspace import Member
from cordbot.store import people
from cordbot.store.database import Database

# No command waits behind more rows than this.
ROWS_PER_STATEMENT = 500


@dataclass(frozen=True)
class SavedNames:
    """What it returns may be old, so it is never `verified` and passes no access check."""

    database: Database

    async def exist(self) -> bool:
        return await self.database.read(people.has_any)

    async def everyone(self) -> dict[str, Member]:
        rows = await self.database.read(people.load)
        return {each: Member(**row, verified=False) for each, row in rows.items()}

    async def of(self, ids: Sequence[str]) -> dict[str, Member]:
        parts = [await self.database.read(partial(people.load, ids=part)) for part in _in_parts(ids)]
        return {each: Member(**row, verified=False) for part in parts for each, row in part.items()}

    async def replace(self, members: Iterable[Member]) -> None:
        """Writes only what has changed. Whoever has left, or cannot be asked, is not kept."""
        saved = await self.database.read(people.load)
        kept = (member for member in members if not (member.cannot_answer or member.external))
        rows = {member.id: {name: getattr(member, name) for name in people.FIELDS} for member in kept}
        for part in _in_parts([each for each, row in rows.items() if row != saved.get(each)]):
            await self.database.write(partial(people.save, rows=[rows[each] for each in part]))
        for part in _in_parts([*saved.keys() - rows.keys()]):
            await self.database.write(partial(people.remove, ids=part))


def _in_parts(ids: Sequence[str]) -> list[Sequence[str]]:
    return [ids[start : start + ROWS_PER_STATEMENT] for start in range(0, len(ids), ROWS_PER_STATEMENT)]
