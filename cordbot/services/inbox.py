"""Requests that are saved before they are acknowledged, and carried out afterwards, once each."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from typing import Any, ClassVar, Self, TypeVar

import structlog
from pydantic import TypeAdapter

from cordbot.engine.engine import Engine
from cordbot.engine.partitioned_worker import PartitionedWorker, backoff
from cordbot.errors import StoreError, Unavailable, UserError
from cordbot.records import InboxItem
from cordbot.services.transactions import AlreadyDone, Receipt, commit
from cordbot.store import inbox
from cordbot.store.database import Transaction, until_saved

A = TypeVar("A", bound="Authored")
REMEMBERED_SECONDS = inbox.REMEMBERED_SECONDS
# A request is given up only after this many tries and this much time.
MIN_TRIES, GIVE_UP_SECONDS = 10, 6 * 3_600
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
log = structlog.get_logger()


@dataclass(frozen=True)
class InboxPayload:
    """What an inbox row holds. The row's `kind` says which subclass it is."""

    kind: ClassVar[str]

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Self:
        # The first release nested what is particular to a kind under "fields".
        parsed: Self = _adapter(cls).validate_python(stored | stored.get("fields", {}))
        return parsed

    def as_item(self, key: str, lane: str, now: float) -> InboxItem:
        return InboxItem(key, lane, self.kind, asdict(self), now)


@dataclass(frozen=True)
class Authored(InboxPayload):
    """What services know of any request that a person made. An interface adds the rest."""

    user: str
    # Whether it was written in their DM with Cord.
    direct: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class CatchUp(InboxPayload):
    """Asks the interface to read what it may have missed."""

    kind = "catch_up"
    since: float


@dataclass(frozen=True)
class ScheduleDue(InboxPayload):
    kind = "schedule_due"
    id: str


@dataclass(frozen=True)
class Inbox:
    engine: Engine

    async def add(self, key: str, request: InboxPayload, thread: tuple[str, str] | None = None) -> None:
        """A second request with this key is ignored. Those of one thread are carried out in order."""
        item = request.as_item(key, inbox.thread_lane(*thread) if thread else key, self.engine.clock.now())
        await self.engine.database.write(partial(inbox.add, item=item))

    async def finish(self, receipt: Receipt[None]) -> None:
        """Strikes off a request that changes nothing, and queues its replies."""
        await commit(self.engine.database, lambda _: None, receipt)

    async def keep(self, key: str, request: Authored) -> None:
        """Keeps a request for a later click, without carrying it out."""
        item = request.as_item(key, key, self.engine.clock.now())

        def keep(transaction: Transaction) -> None:
            inbox.add(transaction, item)
            inbox.finish(transaction, item, keep=True)

        await self.engine.database.write(keep)

    async def kept(self, as_type: type[A], user_id: str, *keys: str) -> list[A]:
        """Returns those of these requests that are still kept, and that this person wrote."""
        stored = await self.engine.database.read(lambda db: [inbox.kept(db, key) for key in keys])
        return [each for each in map(as_type.parse, filter(None, stored)) if each.user == user_id]

    async def forget(self, key: str) -> None:
        await self.engine.database.write(partial(inbox.forget, keys=[key]))

    async def mark_heard(self, at: float) -> None:
        """Records how far back the next start must read."""
        await self.engine.database.write(partial(inbox.mark_heard, at=at))

    async def request_catch_up(self, since: float | None = None) -> None:
        """By default it goes back to the last event, of which a new installation has had none."""
        now, lane = self.engine.clock.now(), CatchUp.kind

        def request(transaction: Transaction) -> None:
            starts = [since or inbox.last_heard(transaction.connection)]
            while unfinished := inbox.first_in(transaction.connection, lane):
                starts.append(CatchUp.parse(unfinished.payload).since)
                inbox.finish(transaction, unfinished)
            inbox.mark_heard(transaction, now)
            if earliest := min(filter(None, starts), default=None):
                inbox.add(transaction, CatchUp(earliest).as_item(f"{lane}:{now}", lane, now))

        await self.engine.database.write(request)

    async def catch_up_once_saving_works(self, since: float) -> None:
        await until_saved(partial(self.request_catch_up, since))

    def worker(
        self,
        carry_out: Callable[[InboxItem], Awaitable[None]],
        refuse: Callable[[InboxItem, Exception], Awaitable[None]],
    ) -> PartitionedWorker:
        """Both functions must finish the item. One that the platform's downtime interrupts is retried."""
        failures: Counter[str] = Counter()

        async def attempt(item: InboxItem) -> float:
            try:
                await carry_out(item)
            except (StoreError, AlreadyDone):
                raise
            except Unavailable as error:
                failures[item.lane] += 1
                log.warning("request will be retried", kind=item.kind, error=str(error))
                is_recent = self.engine.clock.now() < item.received_at + GIVE_UP_SECONDS
                if is_recent or failures[item.lane] < MIN_TRIES:
                    return backoff(failures[item.lane])
                await refuse(item, error)
            except Exception as error:
                if not isinstance(error, UserError):
                    log.exception("request failed", kind=item.kind)
                await refuse(item, error)
            del failures[item.lane]
            return 0

        async def step(lane: str) -> float | None:
            item = await self.engine.database.read(partial(inbox.first_in, lane=lane))
            try:
                return await attempt(item) if item else None
            except AlreadyDone:
                del failures[lane]
                return 0

        return PartitionedWorker(self.engine, "inbox", inbox.pending_lanes, step)
