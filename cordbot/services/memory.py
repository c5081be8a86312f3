"""What the team said before: who may find it, what a run recalls of it, and each conversation's notes."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from cachetools import TTLCache
from sqlalchemy import Connection

from cordbot.agent.tools import recall as for_agents
from cordbot.engine.engine import Command, Engine
from cordbot.engine.timers import TimerSource
from cordbot.errors import ChatFailure, Refused, Rejected, StoreError, Unavailable
from cordbot.records import Hit
from cordbot.services.access import NOT_ANSWERING, Access, Actor, check_full_member
from cordbot.services.transactions import NO_RECEIPT, Receipt, commit
from cordbot.services.workspace import Member, Workspace
from cordbot.settings import TERMINAL
from cordbot.store import memories, runs
from cordbot.store.database import Database, Transaction
from cordbot.store.search import Query, for_reading, ranked, search
from cordbot.tree import recall, steps
from cordbot.tree.model import ROOT, Job, Person, Place, Recalled, Run
from cordbot.tree.recall import Memory, MemoryKind
from cordbot.tree.text import one_line
from cordbot.tree.tree import Tree

# Each is a number of hits, and the characters of one and of all.
FIRST_MESSAGE, TOOL_OUTPUT = (5, 1_500, 5_000), (8, 4_000, 14_000)
ROOM_FOR_NOTES = 2_000
MAX_NOTES = 100
MAX_EXPERTS = 5
# A search is repeated without the conversations that turned out to be closed, up to this many times.
MAX_ROUNDS = 4
# One recall waits this long in all for the chat platform to say who is where.
LOOKUP_SECONDS = 3
# A run that starts later than this after a look ahead asks again, so that it never rests on an old answer.
AHEAD_SECONDS = 1
# A rush needs the chat platform's allowance for its requests, so only this many in that time look ahead.
MAX_LOOKING_AHEAD = 4
INDEXED_AT_ONCE = 5
_NOT_IN_CHAT = frozenset({TERMINAL, memories.NOWHERE})
_NOT_IN_FIRST_MESSAGE: tuple[MemoryKind, ...] = ("referral", "goal")
_GONE = "That note has been changed or forgotten. `/cord memory` lists them as they are now."
StartTask = Callable[[Coroutine[Any, Any, Any]], "asyncio.Task[Any]"]


async def index_older_runs(database: Database) -> bool:
    """Indexes a few runs from before there was a search. Returns False once none is left."""
    if not await database.read(memories.has_unindexed):
        return False
    await database.write(lambda transaction: memories.index_older(transaction.connection, INDEXED_AT_ONCE))
    return True


def indexing(database: Database) -> TimerSource:
    """Works through the older runs between other timers, so that neither start-up nor a command waits."""
    has_more = True

    async def index_some(now: float) -> float | None:
        nonlocal has_more
        has_more = has_more and await index_older_runs(database)
        return now if has_more else None

    return index_some


async def _best(
    database: Database,
    query: Query,
    limit: int,
    is_open: Callable[[str], Awaitable[bool]],
    wanted: Callable[[Hit], Awaitable[bool]],
) -> list[Hit]:
    """Returns the best hits that are wanted, from open conversations. Each is asked about only if needed."""
    verdicts: dict[str, bool] = {}
    found: list[Hit] = []
    for _ in range(MAX_ROUNDS):
        hits = [hit for hit in await database.read(partial(search, query=query)) if await wanted(hit)]
        while hits and len(found) < limit:
            batch, hits = hits[:limit], hits[limit:]
            unknown = list({hit.conversation for hit in batch} - verdicts.keys())
            verdicts |= zip(unknown, await asyncio.gather(*map(is_open, unknown)), strict=True)
            found = [*_distinct([*found, *(hit for hit in batch if verdicts[hit.conversation])])]
        closed = query.not_in | {each for each, verdict in verdicts.items() if not verdict}
        if len(found) >= limit or closed == query.not_in:
            break
        query = replace(query, not_in=closed)
    return found[:limit]


def _distinct(hits: Iterable[Hit]) -> Iterator[Hit]:
    """A final often repeats a step's result, and a confirmed answer the earlier one."""
    seen = set()
    for hit in hits:
        said = hit.memory
        if (words := (said.by.id, said.text, said.subject if said.by.id else "")) not in seen:
            seen.add(words)
            yield hit


@dataclass(frozen=True)
class Memories:
    """Search and notes, for people."""

    engine: Engine
    access: Access
    workspace: Workspace

    async def search(self, member: Member, words: str, limit: int) -> list[Hit]:
        """Returns only what this person may read."""
        if not member.verified:
            raise Refused(NOT_ANSWERING)

        async def is_open(channel: str) -> bool:
            if self.workspace.is_dm(channel):
                return channel == await self.workspace.dm(member.id)
            try:
                await self.workspace.channel(channel, fresh=True)
            except Rejected:
                return False
            return await self.access.may_read_in(member, channel, member.id)

        async def wanted(hit: Hit) -> bool:
            return member.is_full or not (hit.run and hit.run.read_elsewhere)

        try:
            query = Query(words, not_in=_NOT_IN_CHAT)
            return for_reading(await _best(self.engine.database, query, limit, is_open, wanted), words)
        except Unavailable:
            raise Refused(NOT_ANSWERING) from None

    async def notes(self, by: Actor, channel: str) -> list[Hit]:
        await self._check_is_in(by, channel)
        return await self.engine.database.read(partial(memories.notes, conversation=channel))

    async def note(self, by: Actor, key: str) -> Hit:
        """Returns a note that this person may correct or forget."""
        check_full_member(by.member)
        found = await self.engine.database.read(partial(memories.with_keys, keys=[key]))
        if not found or found[0].run:
            raise Refused(_GONE)
        await self._check_is_in(by, found[0].conversation)
        return found[0]

    async def remember(
        self, by: Actor, channel: str, text: str, replacing: str = "", receipt: Receipt[None] = NO_RECEIPT
    ) -> None:
        """Keeps a note in this person's name. `replacing` is the key of the one that it corrects."""
        check_full_member(by.member)
        recall.check_note(text)
        await self._check_is_in(by, channel)
        note = Memory("note", Person(by.member.id, by.member.name), self.engine.clock.now(), "", text)

        def keep(transaction: Transaction) -> None:
            self.engine.database.lock(transaction, f"notes:{channel}")
            kept = {each.key: each.memory.text for each in memories.notes(transaction.connection, channel)}
            if replacing and not (
                kept.pop(replacing, None) and memories.remove(transaction.connection, [replacing])
            ):
                raise Refused(_GONE)
            if text in kept.values():
                return
            if len(kept) >= MAX_NOTES:
                raise Refused(
                    f"A conversation can keep {MAX_NOTES} notes. Forget one in `/cord memory` first."
                )
            memories.add_note(transaction.connection, channel, note)

        await commit(self.engine.database, keep, receipt)

    async def forget(self, by: Actor, key: str, receipt: Receipt[Hit] = NO_RECEIPT) -> None:
        note = await self.note(by, key)

        def remove(transaction: Transaction) -> Hit:
            if not memories.remove(transaction.connection, [key]):
                raise Refused(_GONE)
            return note

        await commit(self.engine.database, remove, receipt)

    async def _check_is_in(self, by: Actor, channel: str) -> None:
        is_in = by.seen_in == channel or await by.look_up(self.workspace.can_see(by.member, channel))
        if not is_in or self.access.is_unwelcome(by.member, channel):
            raise Refused(NOT_ANSWERING if is_in is None else "You are not in that conversation.")


@dataclass(frozen=True)
class _FirstHits:
    """What is found for a root's first message."""

    notes: list[Hit]
    best: list[Hit]


def _first_hits(connection: Connection, run: Run, goal: str) -> _FirstHits:
    """Those from other conversations have yet to be checked."""
    limit = FIRST_MESSAGE[0]
    notes = _within(memories.notes(connection, _recalls_in(run)), recall.MAX_NOTE, ROOM_FOR_NOTES)
    hits = ranked(connection, _query(run, goal, _NOT_IN_FIRST_MESSAGE), page_size=2 * limit)
    news = (hit for hit in hits if not _is_of(run, hit) and _is_news(run, goal, notes, hit))
    return _FirstHits(notes, [*islice(_distinct(news), limit)])


class Recall:
    """Memory for agents: their run's own conversation and, if all there are members, public channels."""

    def __init__(self, engine: Engine, access: Access, workspace: Workspace) -> None:
        self.engine, self.access, self.workspace = engine, access, workspace
        # What is being recalled ahead of its run, by the request's origin, its conversation and its goal.
        self._ahead: TTLCache[tuple[str | None, str, str], asyncio.Task[_FirstHits | None]] = TTLCache(
            MAX_LOOKING_AHEAD, AHEAD_SECONDS, engine.clock.now
        )

    def look_ahead(self, origin: str, requester: Person, place: Place, goal: str, start: StartTask) -> None:
        """Begins to recall for a request that may become a run, so that the run need not wait for that."""
        run = Run("", "", requester, 0, self.engine.clock.now(), self.engine.policy.limits, place)

        def candidates(connection: Connection) -> _FirstHits | None:
            return _first_hits(connection, run, goal) if self._is_on(connection, run) else None

        async def find() -> _FirstHits | None:
            with contextlib.suppress(StoreError):
                found = await self.engine.database.read(candidates)
                return found and await self._checked(run, goal, found)
            return None

        if len(self._ahead) < MAX_LOOKING_AHEAD and (key := (origin, place.channel, goal)) not in self._ahead:
            self._ahead[key] = start(find())

    def prime(self, command: Command, job: Job) -> for_agents.Unchecked | None:
        tree, connection = command.tree, command.connection
        if job.node != ROOT or job.ticket != 1 or tree.root.conversation or tree.root.memories:
            return None
        if not self._is_on(connection, tree.run):
            return None
        run, goal, here = replace(tree.run), tree.root.goal, _recalls_in(tree.run)

        def give(found: _FirstHits | None, command: Command) -> None:
            root, (_, each, room) = steps.current_node(command.tree, job), FIRST_MESSAGE
            hits = [*found.notes, *_within(found.best, each, room)] if found else []
            if hits and root and not root.conversation:
                command.tree.change(root, memories=self._show(hits, each, command))

        async def once_checked(check: Callable[[], Awaitable[_FirstHits | None]]) -> for_agents.Give:
            # The step that follows reports a database that cannot be used, and waits for it.
            with contextlib.suppress(StoreError):
                return partial(give, await check())
            return partial(give, None)

        ahead = self._ahead.get((runs.origin_of(connection, run.id), here, goal)) if self._ahead else None
        if ahead and not ahead.done():
            return for_agents.Unchecked(partial(once_checked, partial(asyncio.shield, ahead)))
        if not (found := ahead.result() if ahead else None):
            found = _first_hits(connection, run, goal)
            if run.place and any(_is_from_elsewhere(hit, here) for hit in found.best):
                return for_agents.Unchecked(partial(once_checked, partial(self._checked, run, goal, found)))
        give(found, command)
        return None

    def _is_on(self, connection: Connection, run: Run) -> bool:
        here = _recalls_in(run)
        return here != memories.NOWHERE and self.engine.channel_settings(connection, here).memory

    async def _checked(self, run: Run, goal: str, found: _FirstHits) -> _FirstHits:
        """Replaces the hits that the run may not have with the best that it may."""
        reach = _Reach(self.access, run)
        if await reach.covers(found.best):
            return found
        limit, is_news = FIRST_MESSAGE[0], partial(_is_news, run, goal, found.notes)
        return replace(found, best=await self._find(run, goal, limit, _NOT_IN_FIRST_MESSAGE, is_news, reach))

    async def recall(self, run: Run, words: str) -> str:
        limit, each, room = TOOL_OUTPUT
        reach = _Reach(self.access, run)
        hits = _within(await self._find(run, words, limit, asked=reach), each, room)
        shown = await self.engine.command(run.id, partial(self._show, hits, each)) if hits else ""
        return f"{shown}\n{for_agents.UNCHECKED}".strip() if reach.went_unanswered else shown

    async def is_empty(self, run: Run) -> bool:
        if _recalls_in(run) == memories.NOWHERE or not run.allowed.memory:
            return True
        scope = _query(run, "", ())
        has_any = partial(memories.has_any, not_of_run=run.id, only_in=scope.only_in, not_in=scope.not_in)
        return not await self.engine.database.read(has_any)

    async def read(self, run: Run, ref: str) -> str:
        if not (hit := await self._if_in_reach(run, recall.shown(run, ref).key)):
            raise Refused(f"{ref} can no longer be read.")
        return await self.engine.command(run.id, partial(self._show, [hit], recall.MAX_TEXT))

    async def with_offer_checked(self, run_id: str, node_id: int) -> Tree:
        """Returns the run, once the question's earlier answer is withdrawn if changed or out of reach.

        A question can be drawn or answered days after its run recalled the answer that it offers.
        """
        tree = await self.engine.view(run_id)
        node = tree[node_id]
        if not (offered := node.question.remembered if node.question and node.is_open else None):
            return tree
        hit = await self._if_in_reach(tree.run, offered.key)
        if hit is None or hit.memory.changed:
            await self.engine.change(run_id, recall.withdraw, lambda each: each.key == offered.key)
        return await self.engine.view(run_id)

    async def with_sources_checked(self, tree: Tree, by: Actor | None = None) -> Tree:
        """Returns the run as its record may show it: relying only on what it could still recall.

        Nothing is saved, since the chat platform may only have been slow to say.
        """
        if not (keys := [each.key for each in recall.relied_on(tree)]):
            return tree

        async def in_reach() -> list[Hit]:
            hits = await self.engine.database.read(partial(memories.with_keys, keys=keys))
            reach = _Reach(self.access, tree.run)
            if await reach.covers(hits):
                return hits
            return [hit for hit in hits if await reach.covers([hit])]

        readable = {hit.key: hit for hit in await (by.look_up(in_reach()) if by else in_reach()) or ()}
        sources = (
            replace(each, subject=f"(later changed) {each.subject}") if hit.memory.changed else each
            for each in tree.run.recalled
            if (hit := readable.get(each.key))
        )
        shown = copy(tree)
        shown.run = replace(tree.run, recalled=tuple(sources))
        return shown

    async def _if_in_reach(self, run: Run, key: str) -> Hit | None:
        hits = await self.engine.database.read(partial(memories.with_keys, keys=[key]))
        return hits[0] if hits and await _Reach(self.access, run).covers(hits) else None

    async def who_knows(self, run: Run, words: str) -> list[str]:
        others: tuple[MemoryKind, ...] = ("goal", "final", "result", "unknown", "note")
        hits = await self._find(run, words, 3 * MAX_EXPERTS, others, lambda hit: hit.is_close)
        best: dict[str, Hit] = {}
        for hit in hits:
            with contextlib.suppress(ChatFailure):
                if len(best) < MAX_EXPERTS and hit.memory.by.id not in best:
                    member = await self.workspace.member(hit.memory.by.id)
                    best |= {member.id: hit} if member and not member.cannot_answer else {}
        if not best:
            return []
        kept = await self.engine.command(run.id, partial(self._record, list(best.values())))
        return [for_agents.person_line(run, hit.memory) for _, hit in kept]

    async def propose(self, run: Run, text: str) -> None:
        if run.place is None:
            raise Refused("Only a chat's conversations keep notes.")
        await self.engine.change(run.id, recall.propose, text)

    async def _find(
        self,
        run: Run,
        words: str,
        limit: int,
        not_kinds: tuple[MemoryKind, ...] = ("referral",),
        is_relevant: Callable[[Hit], bool] = lambda _: True,
        asked: "_Reach | None" = None,
    ) -> list[Hit]:
        reach = asked or _Reach(self.access, run)
        if reach.here == memories.NOWHERE or not run.allowed.memory:
            return []

        async def wanted(hit: Hit) -> bool:
            return not _is_of(run, hit) and is_relevant(hit) and await reach.allows(hit)

        best = partial(_best, self.engine.database, limit=limit, is_open=reach.is_open, wanted=wanted)
        hits = await best(_query(run, words, not_kinds))
        if run.place is None or reach.all_ours is not False:
            return hits
        # Other channels' hits, which it may not have, can have crowded out its own.
        return await best(Query(words, only_in=reach.here, not_kinds=not_kinds))

    def _record(self, hits: Sequence[Hit], command: Command) -> list[tuple[Recalled, Hit]]:
        """Notes in the run what it is shown, so that deleting the source reaches it."""
        tree, shown = command.tree, []
        existing = memories.lock_existing(command.connection, [hit.key for hit in hits])
        for hit in (hit for hit in hits if hit.key in existing):
            said, source = hit.memory, hit.run
            if _is_from_elsewhere(hit, memories.conversation_of(tree.run)):
                tree.change_run(read_elsewhere=True)
            can_be_offered = (
                said.kind == "answer" and not said.changed and len(said.text) <= recall.MAX_OFFERED
            )
            recalled = Recalled(
                hit.key,
                source.id if source else None,
                said.by,
                said.at,
                subject=one_line(said.subject or said.text, 100),
                answer=said.text if can_be_offered else "",
                link=self.workspace.link(hit.conversation, hit.thread),
            )
            shown.append((recall.show(tree, recalled), hit))
        return shown

    def _show(self, hits: Sequence[Hit], length: int, command: Command) -> str:
        return for_agents.listing(command.tree.run, self._record(hits, command), length)


class _Reach:
    """What one run may recall just now. When the chat platform cannot say, the answer is no."""

    def __init__(self, access: Access, run: Run) -> None:
        self._access, self._run, self.here = access, run, _recalls_in(run)
        # Whether everyone here is a full member. It is looked up only when a hit depends on it.
        self.all_ours: bool | None = None if run.place else False
        self._deadline = asyncio.get_running_loop().time() + LOOKUP_SECONDS
        self._public: dict[str, bool] = {}
        self.went_unanswered = False

    async def covers(self, hits: Sequence[Hit]) -> bool:
        """Says whether the run may have them all. Every look-up that this takes is made at once."""

        async def allows_all() -> bool:
            return all([await self.allows(hit) for hit in hits])

        return all(await asyncio.gather(allows_all(), *map(self.is_open, {hit.conversation for hit in hits})))

    async def allows(self, hit: Hit) -> bool:
        if self.here in _NOT_IN_CHAT or not _is_from_elsewhere(hit, self.here):
            return hit.conversation == self.here
        if self.all_ours is None:
            self.all_ours = await self._or_no(self._access.is_all_ours(self.here, fresh=True))
        return self.all_ours

    async def is_open(self, channel: str) -> bool:
        if channel == self.here:
            return True
        if self._access.workspace.is_dm(channel) or not self._run.may_reach(channel):
            return False
        if channel not in self._public:
            self._public[channel] = await self._or_no(self._access.is_public(channel))
        return self._public[channel]

    async def _or_no(self, lookup: Awaitable[bool]) -> bool:
        try:
            async with asyncio.timeout_at(self._deadline):
                return await lookup
        except (ChatFailure, TimeoutError) as error:
            self.went_unanswered |= not isinstance(error, Rejected)
            return False


def _recalls_in(run: Run) -> str:
    """A token can still read its run after that has moved to a DM, which is not among its channels."""
    return memories.NOWHERE if run.api and run.moved_from else memories.conversation_of(run)


def _query(run: Run, words: str, not_kinds: tuple[MemoryKind, ...]) -> Query:
    """Covers all that the run might be allowed."""
    if run.place:
        return Query(words, not_in=_NOT_IN_CHAT, not_kinds=not_kinds)
    return Query(words, only_in=memories.conversation_of(run), not_kinds=not_kinds)


def _is_of(run: Run, hit: Hit) -> bool:
    return bool(hit.run and hit.run.id == run.id)


def _is_news(run: Run, goal: str, notes: Sequence[Hit], hit: Hit) -> bool:
    """Another channel needs a closer match, since recalling it closes the run to guests."""
    if hit.conversation != memories.conversation_of(run):
        return hit.is_close
    is_own_final = hit.memory.kind == "final" and hit.memory.subject == one_line(goal, recall.MAX_SUBJECT)
    if is_own_final and run.recurring and not run.triggered:
        return False  # Its schedule gives it the last result.
    # A follow-up is given its thread's earlier work anyway.
    is_in_thread = run.place and hit.thread and hit.thread == run.place.thread
    return not is_in_thread and all(hit.key != note.key for note in notes)


def _is_from_elsewhere(hit: Hit, here: str) -> bool:
    """An earlier run of this conversation may itself have read another."""
    return hit.conversation != here or bool(hit.run and hit.run.read_elsewhere)


def _within(hits: Sequence[Hit], each: int, room: int) -> list[Hit]:
    """Returns the hits that fit the room, counting what is shown of each beside its text."""
    fitting = []
    for hit in hits:
        if (size := min(len(hit.memory.text), each) + len(hit.memory.subject) + 150) <= room:
            fitting.append(hit)
            room -= size
    return fitting
