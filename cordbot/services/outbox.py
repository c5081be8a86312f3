"""Queues what services tell people, and keeps the books for whichever platform delivers it."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import Connection

from cordbot.engine.engine import Command, Engine
from cordbot.engine.partitioned_worker import LaneStep, PartitionedWorker
from cordbot.errors import ChatFailure, Refused, Rejected
from cordbot.outbox_payloads import (
    AudienceCheck,
    HomePage,
    MadeFile,
    OutboxRow,
    OutgoingMessage,
    Payload,
    PrivateQuestion,
    RunCard,
)
from cordbot.records import File
from cordbot.services.access import Access
from cordbot.services.questions import private_key
from cordbot.services.workspace import Workspace
from cordbot.store import files, outbox, spending, trees
from cordbot.store.database import Transaction
from cordbot.tree import answering
from cordbot.tree.model import ROOT, Event, Node, Place, Run
from cordbot.tree.tree import Tree

# A platform may say when someone opens their Home, but not when they leave it.
WATCHED_SECONDS = 3_600
DIRECT_MESSAGE = "(direct message)"


def notify(transaction: Transaction, to: str, payload: Payload) -> None:
    """Queues a message for a person's DM, or for a channel."""
    outbox.queue(transaction, OutgoingMessage(f"{payload.kind}:{secrets.token_hex(8)}", to, payload))


def refresh_home(transaction: Transaction, now: float, *people: str) -> None:
    """Redraws the Home of those who may be looking at it."""
    for person, page in _watched(transaction.connection, now, people).items():
        _redraw_home(transaction, person, page)


@dataclass(frozen=True)
class Outbox:
    """A delivery reads a channel's rows, draws and sends each, and then records that it landed."""

    engine: Engine
    access: Access
    workspace: Workspace
    # It is given the channel that a run has lost, the run's id and the reason.
    on_channel_lost: Callable[[Transaction, str, str, str], None]

    async def queue(self, *messages: OutgoingMessage) -> None:
        if messages:
            await self.engine.database.write(lambda transaction: outbox.queue(transaction, *messages))

    def worker(self, deliver: LaneStep) -> PartitionedWorker:
        """Calls `deliver` with each channel, or person, that has rows waiting, and again if it raises."""
        return PartitionedWorker(self.engine, "outbox", outbox.pending_channels, deliver)

    async def pending(self, channel: str) -> list[OutboxRow]:
        """Returns all that waits to be posted or edited there, oldest first."""
        return await self.engine.database.read(partial(outbox.pending, channel=channel))

    async def front(self, channel: str, runs: int) -> list[OutboxRow]:
        """Returns the first rows of each kind for the first few runs, at less cost than a whole backlog."""
        return await self.engine.database.read(partial(outbox.front, channel=channel, runs=runs))

    async def alike(self, row: OutboxRow, limit: int) -> list[OutboxRow]:
        """Returns the first waiting rows that can share this one's message."""
        return await self.engine.database.read(lambda connection: outbox.alike(connection, row, limit))

    async def in_one_message(self, row: OutboxRow) -> list[OutboxRow]:
        return await self.engine.database.read(partial(outbox.in_one_message, row=row))

    async def is_posted(self, key: str) -> bool:
        row = await self.engine.database.read(partial(outbox.with_key, key=key))
        return bool(row and row.message_ts)

    async def subject(self, row: OutboxRow) -> tuple[Tree, Node]:
        """Returns the run and the node that the row is about, as they stand now."""
        assert row.run_id
        tree = await self.engine.view(row.run_id)
        return tree, tree[row.node_id or ROOT]

    async def events(self, row: OutboxRow) -> list[Event]:
        """Returns what happened to the row's node in the row's epoch."""
        assert row.run_id
        history = await self.engine.database.read(partial(trees.history, run_id=row.run_id))
        return [each for each in history if (each.node, each.epoch) == (row.node_id, row.epoch)]

    async def file(self, row: OutboxRow[MadeFile]) -> File | None:
        assert row.run_id
        return await self.engine.database.read(partial(files.load, run_id=row.run_id, name=row.payload.name))

    async def private_text(self, row: OutboxRow, user_id: str) -> str | None:
        """Returns what this person was sent privately in place of the row's question."""
        assert row.run_id
        key = private_key(row.run_id, row.node_id or ROOT, row.epoch or 0, user_id)
        found = await self.engine.database.read(partial(outbox.with_key, key=key))
        return found.payload.text if found and isinstance(found.payload, PrivateQuestion) else None

    async def attempting(self, rows: Sequence[OutboxRow], attempt: str | None) -> None:
        """Records the mark by which to look for the message, if the fate of this send is never known."""
        now = self.engine.clock.now()
        await self.engine.database.write(partial(outbox.attempting, rows=rows, attempt=attempt, at=now))

    async def landed(self, rows: Sequence[OutboxRow], message_id: str, settled: bool = True) -> None:
        """Records the rows' message. A run that has no thread yet gets one under its card."""
        row = rows[0]
        name = await self._name_of(row.channel) if isinstance(row.payload, RunCard) else ""

        def start_thread(command: Command) -> None:
            place = command.tree.run.place
            if place and place.thread is None:
                command.tree.change_run(place=replace(place, thread=message_id))

        def record(transaction: Transaction) -> None:
            if isinstance(row.payload, RunCard) and row.run_id:
                self.engine.command_within(transaction, row.run_id, start_thread)
            if name:
                spending.remember_name(transaction.connection, row.channel, name)
            outbox.landed(transaction, rows, message_id)
            if settled:
                outbox.settle(transaction, rows)

        await self.engine.database.write(record)

    async def _name_of(self, channel_id: str) -> str:
        """Names it for the spending report. A group DM's own name would list the people in it."""
        if self.workspace.is_dm(channel_id):
            return DIRECT_MESSAGE
        try:
            name = (await self.workspace.channel(channel_id)).name
        except ChatFailure:
            return ""
        return DIRECT_MESSAGE if name.startswith("mpdm-") else name and f"#{name}"

    async def settle(self, rows: Sequence[OutboxRow], instead: Sequence[OutgoingMessage] = ()) -> None:
        """Records that the rows need no more work, and queues whatever takes their place."""

        def record(transaction: Transaction) -> None:
            outbox.settle(transaction, rows)
            outbox.queue(transaction, *instead)

        await self.engine.database.write(record)

    async def removed(self, row: OutboxRow) -> None:
        """Records that the row has no message now. If it is queued again, it gets a new one."""

        def record(transaction: Transaction) -> None:
            outbox.landed(transaction, [row], None)
            outbox.settle(transaction, [row])

        await self.engine.database.write(record)

    async def post_afresh(self, row: OutboxRow) -> None:
        """Queues a new message for a row whose own is gone, or can no longer be edited."""
        await self.engine.database.write(partial(outbox.post_afresh, row=row))

    async def repost_deleted(self, channel: str, message_id: str) -> None:
        """Only what is still needed comes back, such as an open question."""
        row = await self.engine.database.read(
            partial(outbox.posted_as, channel=channel, message_ts=message_id)
        )
        if row and row.editable:
            await self.post_afresh(row)

    async def park(self, rows: Sequence[OutboxRow], notices: Sequence[OutgoingMessage]) -> None:
        """Sets the rows aside until Cord is back in their channel."""

        def record(transaction: Transaction) -> None:
            outbox.park(transaction, rows)
            outbox.queue(transaction, *notices)

        await self.engine.database.write(record)

    async def unpark(self, channel: str) -> None:
        await self.engine.database.write(partial(outbox.unpark, channel=channel))

    async def refuge(self, run: Run) -> str | None:
        """Returns the requester's DM, if the run may go on there now that its conversation is lost."""
        try:
            if await self.access.requester_may_read(run):
                return await self.workspace.dm(run.requester.id)
        except Rejected:
            pass
        return None

    async def move_run(
        self,
        row: OutboxRow,
        lost: Place | None,
        to: str,
        notices: Sequence[OutgoingMessage],
        lasting_reason: str | None,
    ) -> None:
        """Moves the row's run from `lost`. With a reason that later runs would meet, its schedule pauses."""
        assert row.run_id

        def move(command: Command) -> None:
            tree, transaction = command.tree, command.transaction
            if tree.run.place != lost:
                return  # Another of its messages has moved it meanwhile.
            run_id = tree.run.id
            tree.change_run(place=Place(to), moved_from=tree.run.places)
            outbox.move(transaction, run_id, row.channel, to)
            outbox.queue(transaction, *notices)
            if lasting_reason:
                self.on_channel_lost(transaction, row.channel, run_id, lasting_reason)
            for node in tree.each(tree.alive):
                if node.awaits_people:
                    key = f"{run_id}:audience:{to}:{node.id}:{node.epoch}"
                    check = OutgoingMessage(key, to, AudienceCheck(), run_id, node.id, node.epoch)
                    outbox.queue(transaction, check)

        await self.engine.command(row.run_id, move)

    async def mark_undeliverable(self, row: OutboxRow, why: str) -> bool:
        """Tells the asker that nobody can get the row's question. Returns False if that is too late."""
        assert row.run_id and row.node_id is not None and row.epoch is not None
        try:
            await self.engine.change(row.run_id, answering.undeliverable, row.node_id, row.epoch, why)
        except Refused:
            return False
        return True

    async def visit_home(
        self, person: str, part: str | None = "", start: int = 0, clicked_at: float | None = None
    ) -> None:
        """Draws the overview, or one part of it from some item on. With None, they stay on their page."""

        def record(transaction: Transaction) -> None:
            page = _home_page(transaction.connection, person)
            page = HomePage(
                part=page.part if part is None else part,
                start=page.start if part is None else start,
                at=self.engine.clock.now(),
                clicked_at=clicked_at or page.clicked_at,
            )
            _redraw_home(transaction, person, page)

        await self.engine.database.write(record)

    async def click_over_home(self, person: str) -> None:
        """A click in a window counts as one in the Home behind it, if they may be looking at that."""
        now, database = self.engine.clock.now(), self.engine.database

        def record(transaction: Transaction) -> None:
            for page in _watched(transaction.connection, now, [person]).values():
                _redraw_home(transaction, person, page.model_copy(update={"clicked_at": now}))

        if await database.read(partial(_watched, now=now, people=[person])):
            await database.write(record)

    async def last_home_click(self, person: str) -> float:
        return (await self.engine.database.read(partial(_home_page, person=person))).clicked_at

    async def refresh_homes(self, *people: str) -> None:
        """Writes nothing unless one of them may be looking."""
        now, database = self.engine.clock.now(), self.engine.database
        if await database.read(partial(_watched, now=now, people=people)):
            await database.write(lambda transaction: refresh_home(transaction, now, *people))


def _watched(connection: Connection, now: float, people: Iterable[str]) -> dict[str, HomePage]:
    pages = {person: _home_page(connection, person) for person in sorted(people)}
    return {person: page for person, page in pages.items() if page.at > now - WATCHED_SECONDS}


def _home_page(connection: Connection, person: str) -> HomePage:
    row = outbox.with_key(connection, f"home:{person}")
    return row.payload if row and isinstance(row.payload, HomePage) else HomePage()


def _redraw_home(transaction: Transaction, person: str, page: HomePage) -> None:
    """Each visitor has one row, so redraws merge."""
    outbox.queue(transaction, OutgoingMessage(f"home:{person}", person, page))
