"""Turns the command line into a run."""

import getpass
import secrets
from collections.abc import Sequence
from pathlib import Path

from tzlocal import get_localzone_name

from cordbot.engine.engine import Engine
from cordbot.engine.starting import MAX_FILE_BYTES, NewRun, check_goal, start
from cordbot.store.files import File
from cordbot.tree.calls import MAX_GOAL
from cordbot.tree.model import Person, Refused, Run

OWNER_PREFIX = "terminal-"
REQUESTER_ID = "terminal"


class AnyoneNamed:
    """There is no workspace here, so whoever is at the keyboard answers for each person an agent names."""

    async def resolve(self, run: Run, reference: str) -> tuple[Person, ...] | str:
        name = reference.strip().removeprefix("@")
        return (run.requester,) if name in (REQUESTER_ID, run.requester.name) else (Person(name, name),)

    async def search(self, run: Run, query: str) -> list[str]:
        return [f"{query} (id {query}): this run is at a terminal, where any name serves as an id"]


async def new_run(goal: str | None, paths: Sequence[Path], budget: float | None) -> NewRun:
    if goal is None and paths:
        goal = f"Carry out the plan in {', '.join(path.name for path in paths)}."
    goal = (goal or "").encode(errors="replace").decode()
    check_goal(goal)
    files = tuple(map(_read, paths))
    texts = (f"{file.name}:\n{_text(file)}" for file in files)
    return NewRun(
        goal,
        owner=OWNER_PREFIX + secrets.token_hex(6),
        requester=Person(REQUESTER_ID, getpass.getuser(), admin=True),
        background="\n\n".join(texts)[: 5 * MAX_GOAL],
        files=files,
        timezone=get_localzone_name() or "UTC",
        budget=budget,
    )


async def begin(engine: Engine, new_or_id: NewRun | str) -> tuple[str, str]:
    """The id and owner of the run to work."""
    if isinstance(new_or_id, NewRun):
        return await start(engine, new_or_id), new_or_id.owner
    run = (await engine.view(new_or_id)).run
    if not run.owner.startswith(OWNER_PREFIX):
        raise Refused(f"Run {run.id} belongs to Slack. `cordbot serve` goes on with it.")
    return run.id, run.owner


def _read(path: Path) -> File:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Refused(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MB.")
    return File(path.name, "text/plain", path.read_bytes())


def _text(file: File) -> str:
    try:
        return file.data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refused(f"{file.name} is not UTF-8 text.") from None
