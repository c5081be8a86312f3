"""What a built-in tool is made from."""

from dataclasses import dataclass

from cordbot.agent.tiers import Tiers
from cordbot.engine.engine import Engine
from cordbot.engine.people import Directory
from cordbot.store import files
from cordbot.store.files import File
from cordbot.tree.model import Run


@dataclass(frozen=True)
class Kit:
    engine: Engine
    directory: Directory
    tiers: Tiers

    async def file(self, run: Run, name: str) -> File:
        """Raises `Refused` if the run has none of that name."""
        files.check_listed(name, run.files)
        file = await self.engine.database.read(lambda connection: files.load(connection, run.id, name))
        assert file
        return file
