"""Turns the command line into a run."""

import getpass
import os
import secrets
from collections.abc import Sequence
from pathlib import Path

from tzlocal import get_localzone_name

from cordbot.agent.tools.documents.background import background
from cordbot.engine.engine import Engine
from cordbot.engine.starting import NewRun, check_goal, start
from cordbot.errors import Refused
from cordbot.records import MAX_FILE_BYTES, File, check_size, named_apart
from cordbot.settings import OWNER_PREFIX
from cordbot.tree.model import Person, Run

REQUESTER_ID = "terminal"


class AnyoneNamed:
    """There is no workspace here, so whoever is at the keyboard answers for each person an agent names."""

    async def resolve(self, run: Run, reference: str) -> tuple[Person, ...] | str:
        name = reference.strip().removeprefix("@")
        return (run.requester,) if name in (REQUESTER_ID, run.requester.name) else (Person(name, name),)

    async def search(self, run: Run, query: str) -> list[str]:
        return [f"{query} (id {query}): this run is at a terminal, where any name serves as an id"]


async def new_run(goal: str | None, paths: Sequence[Path], budget: float | None) -> NewRun:
    files = tuple(named_apart(map(_read, paths)))
    if goal is None and files:
        goal = f"Carry out the plan in {', '.join(file.name for file in files)}."
    goal = goal or ""
    check_goal(goal)
    if Path(goal).suffix and os.path.isfile(goal):  # noqa: ASYNC240, PTH113 - a Path refuses a long goal.
        raise Refused(f"{goal} is a file, not a goal. Put --file before each file.")
    told = await background(files)
    if told.problems:
        raise Refused("\n".join(told.problems))
    return NewRun(
        goal,
        owner=OWNER_PREFIX + secrets.token_hex(6),
        requester=Person(REQUESTER_ID, _login_name(), admin=True),
        background=told.text,
        files=files,
        timezone=get_localzone_name() or "UTC",
        budget=budget,
    )


async def begin(engine: Engine, new_or_id: NewRun | str) -> Run:
    run_id = await start(engine, new_or_id) if isinstance(new_or_id, NewRun) else new_or_id
    run = (await engine.view(run_id)).run
    if not run.owner.startswith(OWNER_PREFIX):
        raise Refused(f"Run {run.id} belongs to Slack. `cordbot serve` goes on with it.")
    return run


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user with no name.
        return REQUESTER_ID


def _read(path: Path) -> File:
    name = path.name.encode(errors="replace").decode()
    try:
        with path.open("rb") as source:  # A pipe has no size to ask for.
            data = source.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from None
    check_size(name, len(data))
    return File.typed_by_name(name, data)
