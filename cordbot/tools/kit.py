"""What a built-in tool is made from."""

from dataclasses import dataclass

from cordbot.agent.tiers import Tiers
from cordbot.documents.content import Selection
from cordbot.documents.converting import content_of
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
        """Raises `Refused` if the run has none of that name. "a.eml/b.csv" names an attachment."""
        holder, _, attachment = name.rpartition("/")
        if holder and attachment and name.partition("/")[0] in run.files:
            part = await content_of(await self.file(run, holder), Selection(attachment=attachment[:300]))
            return File.typed_by_name(attachment, part.media)
        files.check_listed(name, run.files)
        file = await self.engine.database.read(lambda connection: files.load(connection, run.id, name))
        assert file
        return file
