"""Runs that have no chat platform: those of the Python API, `cordbot run` and `cordbot mcp`.

Each such process is an owner of its own, and holds a lock of that name for as long as it lives. So a run is
worked by one process at a time, and another can take it over as soon as that one ends, however it ends.
"""

import asyncio
import getpass
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tzlocal import get_localzone_name

from cordbot.engine.engine import Engine
from cordbot.errors import KeyConflict, Refused, Rejected, RunBusy, StoreError
from cordbot.records import MAX_FILE_BYTES, File, check_size, named_apart
from cordbot.services.access import Actor
from cordbot.services.container import Services, build_services
from cordbot.services.runs import Attachments, NodeRef
from cordbot.services.workspace import Channel, Member, Workspace
from cordbot.settings import OWNER_PREFIX, Config
from cordbot.store import runs
from cordbot.store.database import ANYTHING, Transaction
from cordbot.tree.budget import unblock
from cordbot.tree.model import Answer, AnyQuestion, Person, Run
from cordbot.tree.result_validation import check_schema
from cordbot.tree.tree import Tree

REQUESTER_ID = "terminal"
MAX_BUDGET = 10_000
MAX_KEY_LENGTH = 200


class LocalWorkspace(Workspace):
    """It has no channels, and any name is a member: the local user answers for whomever an agent names."""

    async def resolve(self, run: Run, reference: str) -> tuple[Person, ...]:
        name = reference.strip().removeprefix("@")
        return (run.requester,) if name in (REQUESTER_ID, run.requester.name) else (Person(name, name),)

    async def search(self, run: Run, query: str) -> list[str]:
        return [f"{query} (id {query}): this run is at a terminal, where any name serves as an id"]

    async def member(self, user_id: str, fresh: bool = False) -> Member:
        return local_user() if user_id == REQUESTER_ID else Member(user_id, user_id)

    async def channel(self, channel_id: str, fresh: bool = False) -> Channel:
        raise Rejected("channel", "channel_not_found")

    def is_dm(self, channel_id: str) -> bool:
        return False

    async def dm(self, user_id: str) -> str:
        raise Rejected("dm", "channel_not_found")

    async def is_in(self, user_id: str, channel_id: str) -> bool:
        return False

    async def only_full_members(self, channel_id: str, fresh: bool = False) -> bool:
        return False

    async def join(self, channel_id: str) -> None:
        raise Rejected("join", "channel_not_found")


def local_user() -> Member:
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user with no name.
        name = REQUESTER_ID
    return Member(REQUESTER_ID, name, timezone=get_localzone_name() or "UTC", admin=True)


@dataclass(frozen=True)
class LocalRuns:
    engine: Engine
    services: Services
    owner: str
    _taking_over: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def start(
        self,
        goal: str | None,
        paths: Sequence[Path] = (),
        budget: float | None = None,
        result_schema: dict[str, Any] | None = None,
        key: str | None = None,
    ) -> str:
        """Returns the run's id. A `key` that has been used before resumes the run that it started."""
        if budget is not None and not 0 < budget <= MAX_BUDGET:
            raise Refused(f"A budget must be above $0 and at most ${MAX_BUDGET:,}.")
        if key is not None and not (0 < len(key) <= MAX_KEY_LENGTH and key.isprintable()):
            raise Refused(f"A key must have 1 to {MAX_KEY_LENGTH} printable characters.")
        if result_schema is not None:
            check_schema(result_schema)
        files = named_apart([await asyncio.to_thread(_read, path) for path in paths])
        if goal is None:
            goal = f"Carry out the plan in {', '.join(file.name for file in files)}." if files else ""
        check_encoding(goal)
        draft = await self.services.runs.draft(local_user(), goal)
        draft.budget, draft.result_schema = budget, result_schema
        await draft.attach(Attachments([*files]))
        if draft.gaps:
            raise Refused("\n".join(draft.gaps))
        run_id = await self.services.runs.start(draft, origin=key and f"key:{key}")
        if key is not None:
            if (await self.view(run_id)).root.goal != goal.strip():
                raise KeyConflict(
                    f"The key {key!r} started run {run_id}, which has another goal. Use a new key."
                )
            await self.take_over(run_id)
        return run_id

    async def take_over(self, run_id: str) -> None:
        """Makes this process the one that works the run. Raises `RunBusy` while another one does."""
        busy = f"Run {run_id} is being worked by another `cordbot run`, `cordbot mcp` or Python program."

        def claim(tree: Tree) -> None:
            if tree.run.owner != previous:
                raise RunBusy(busy)
            tree.change_run(owner=self.owner)
            unblock(tree, "outage")  # Its cause may have been fixed.

        def claim_and_dispatch(transaction: Transaction) -> None:
            self.engine.command_within(transaction, run_id, lambda command: claim(command.tree))
            runs.set_owner(transaction.connection, run_id, self.owner)
            jobs = [job for job in runs.jobs(transaction.connection, self.owner) if job.run == run_id]
            self.engine.runner.dispatch(transaction, jobs, ())
            transaction.signal("timers")

        async with self._taking_over:
            tree = await self.view(run_id)
            previous = tree.run.owner
            if not previous.startswith(OWNER_PREFIX):
                raise Refused(f"Run {run_id} belongs to Slack. `cordbot serve` goes on with it.")
            if previous == self.owner or tree.finished:
                return
            try:
                async with self.engine.database.exclusively(previous, busy):
                    await self.engine.database.write(claim_and_dispatch)
            except StoreError as error:
                if str(error) == busy:
                    raise RunBusy(busy) from None
                raise

    async def view(self, run_id: str) -> Tree:
        """Returns a run whoever owns it, since one that has finished is not taken over."""
        return await self.engine.view(run_id)

    async def answer(self, person: Person, ref: NodeRef, given: Callable[[AnyQuestion], Answer]) -> None:
        """Answers in the name of the person who is asked."""
        await self.services.questions.answer(
            Actor(Member(person.id, person.name, admin=person.admin)), ref, given
        )

    async def stop(self, run_id: str) -> None:
        if not (await self.view(run_id)).finished:
            await self.services.runs.steer(Actor(local_user()), run_id, "stop")

    def on_change(self, run_id: str, callback: Callable[[], object]) -> AbstractContextManager[None]:
        return self.services.runs.watching(lambda changed: changed in (run_id, ANYTHING) and callback())


@asynccontextmanager
async def open_local_runs(engine: Engine, config: Config) -> AsyncIterator[LocalRuns]:
    owner = OWNER_PREFIX + secrets.token_hex(6)
    async with engine.database.exclusively(owner, f"Another process has the name {owner}. Try again."):
        yield LocalRuns(engine, build_services(engine, LocalWorkspace(), config, owner), owner)


def only_people_can_move(tree: Tree) -> bool:
    """Says whether the run waits for answers alone. A deadline does not count, as it may be days away."""
    alive = tree.each(tree.alive)
    asked = any(node.awaits_people for node in alive)
    return asked and not any(node.id in tree.working or node.status == "running" for node in alive)


def check_encoding(text: str) -> None:
    """Refuses what Python makes of bytes that are not UTF-8, since no database can store it."""
    if text.encode(errors="replace").decode() != text:
        raise Refused("That text is not valid Unicode. Check the encoding of where it came from.")


def _read(path: Path) -> File:
    name = path.name.encode(errors="replace").decode()
    try:
        with path.open("rb") as source:  # A pipe has no size to ask for.
            data = source.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from None
    check_size(name, len(data))
    return File.typed_by_name(name, data)
