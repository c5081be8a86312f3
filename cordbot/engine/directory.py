"""How agents learn who can be asked, without knowing the chat platform."""

from typing import Protocol

from cordbot.tree.model import Person, Run


class Directory(Protocol):
    async def resolve(self, run: Run, reference: str) -> tuple[Person, ...]:
        """Return the people that an id stands for, or raise `CannotBeAsked`."""

    async def search(self, run: Run, query: str) -> list[str]:
        """Return a line, with the id, for each person or group whose name or title matches."""
