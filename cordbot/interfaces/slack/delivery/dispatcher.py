"""Decides what each channel gets next: the most urgent row that Slack's limits have room for."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

import structlog
from cachetools import LRUCache

from cordbot.engine.partitioned_worker import PartitionedWorker, backoff
from cordbot.errors import ChatFailure, StoreError, Throttled, Unavailable
from cordbot.interfaces.slack.delivery.kinds import KINDS
from cordbot.interfaces.slack.delivery.sending import is_removal, limits_for, priority_of, send
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.outbox_payloads import OutboxRow

# How long a result waits for others to share its message.
GATHER_SECONDS = 0.25
# A row that keeps failing holds up another only until it has this many strikes more than that one.
PATIENCE = 5
# Sends go one at a time, unless one takes this long.
SLOW_SECONDS = 1
MAX_AT_ONCE = 4
# The runs to choose from in a backlog. More than one, since a card's edits have a limit of their own.
LEADING_RUNS = 4
# Longer than the usual pause between two messages or edits.
STUCK_SECONDS = 5
# A card that is posted before its run ends must be edited later, and Slack allows far fewer edits than posts.
EARLY_CARDS = ("early_cards", "")
log = structlog.get_logger()


@dataclass
class _Tries:
    not_before: float
    failures: int = 0
    # The failures that were the row's own, because Slack was answering other calls.
    strikes: int = 0
    failed_at: float = 0

    def lets_pass(self, other: "_Tries") -> bool:
        """Only by failing once more after the other is due, so the order holds when Slack recovers."""
        return self.strikes >= other.strikes + PATIENCE and self.failed_at >= other.not_before


@dataclass
class _Run:
    """What one run has waiting in a channel."""

    unposted: list[OutboxRow] = field(default_factory=list)
    new_card: list[OutboxRow] = field(default_factory=list)
    is_ending: bool = False


def deliveries(bot: Bot) -> PartitionedWorker:
    return bot.services.outbox.worker(_Dispatcher(bot).step)


class _Dispatcher:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._tries: LRUCache[str, _Tries] = LRUCache(100_000)

    async def step(self, channel: str) -> float | None:
        """Sends the next message and, for as long as that takes, whichever may pass it."""
        sending: dict[asyncio.Task[None], OutboxRow] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                rows, wait = await self._next(channel, [*sending.values()])
                if rows:
                    sending[group.create_task(self._try(rows))] = rows[0]
                elif not sending:
                    return wait
                await asyncio.wait(sending, timeout=SLOW_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                if not (sending := {task: row for task, row in sending.items() if not task.done()}):
                    return 0

    async def _next(self, channel: str, slow: Sequence[OutboxRow]) -> tuple[list[OutboxRow], float | None]:
        """The rows to send now, or else the seconds until there are some."""
        if len(slow) >= MAX_AT_ONCE:
            return [], None
        outbox = self._bot.services.outbox
        # The front of a backlog is enough to choose from, unless something there is stuck.
        front = await outbox.front(channel, LEADING_RUNS)
        first, wait = self._choose(front, slow)
        if slow or any(self._tries_of(row).failures for row in front) or (wait or 0) > STUCK_SECONDS:
            first, wait = self._choose(await outbox.pending(channel), slow)
        if first and _is_early_card(first):
            self._bot.api.pacer.count(EARLY_CARDS)
        return await self._sharing_a_message(first) if first else [], wait

    def _choose(
        self, rows: Sequence[OutboxRow], slow: Sequence[OutboxRow]
    ) -> tuple[OutboxRow | None, float | None]:
        # A run's messages of one kind keep their order, and no row is in two sends.
        runs, taken = _by_run(rows), {(row.run_id, row.kind) for row in slow}
        if any(row.kind == "question" and row.message_ts is None for row in rows):
            rows = [row for row in rows if row.kind != "draft" or is_removal(row)]
        waits = {
            row.id: self._wait(row, runs[row.run_id])
            for row in rows
            if (row.run_id, row.kind) not in taken and self._may_go(row, runs[row.run_id])
        }
        first = min((row for row in rows if waits.get(row.id) == 0), key=_urgency, default=None)
        return first, min(waits.values(), default=None)

    async def _sharing_a_message(self, first: OutboxRow) -> list[OutboxRow]:
        if (limit := KINDS[first.kind].together) == 1:
            return [first]
        return await self._bot.services.outbox.alike(first, limit)

    def _tries_of(self, row: OutboxRow) -> _Tries:
        if row.key not in self._tries:
            gathering = GATHER_SECONDS if KINDS[row.kind].together > 1 else 0
            self._tries[row.key] = _Tries(self._bot.clock.now() + gathering)
        return self._tries[row.key]

    def _may_go(self, row: OutboxRow, run: _Run) -> bool:
        """The card comes first, since it may start the thread, and the final last."""
        if row.kind == "card":
            return True
        ahead = (
            [each for each in run.unposted if each.kind != "final"] if _is_new_final(row) else run.new_card
        )
        return all(self._tries_of(each).lets_pass(self._tries_of(row)) for each in ahead)

    def _wait(self, row: OutboxRow, run: _Run) -> float:
        tries = self._tries_of(row)
        due = 0 if run.is_ending and not tries.failures else tries.not_before - self._bot.clock.now()
        limits = limits_for(row)
        if _is_early_card(row) and all(each.kind in ("card", "result") for each in run.unposted):
            limits.append(EARLY_CARDS)  # Its run has nothing for anybody yet.
        return max(0, due, self._bot.api.pacer.delay(*limits, priority=priority_of(row)))

    async def _slack_is_up(self) -> bool:
        try:
            return bool(await self._bot.api.call("auth.test"))
        except ChatFailure:
            return False

    async def _try(self, rows: Sequence[OutboxRow]) -> None:
        first = rows[0]
        try:
            await send(self._bot, rows)
        except Throttled:
            log.warning("Slack asked for a pause", channel=first.channel)
        except Exception as error:
            report = log.warning if isinstance(error, Unavailable | StoreError) else log.exception
            report("delivery will be retried", run=first.run_id, kind=first.kind, error=str(error))
            suspect = self._tries_of(first).failures > 0 and not isinstance(error, StoreError)
            own_fault = suspect and await self._slack_is_up()
            for tries in map(self._tries_of, rows):
                tries.failures += 1
                if own_fault:
                    tries.strikes += 1
                tries.failed_at = self._bot.clock.now()
                tries.not_before = tries.failed_at + backoff(tries.failures)
        else:
            for row in rows:
                self._tries.pop(row.key, None)


def _by_run(rows: Sequence[OutboxRow]) -> dict[str | None, _Run]:
    runs = {row.run_id: _Run() for row in rows}
    for row in rows:
        run = runs[row.run_id]
        run.is_ending |= _is_new_final(row)
        if row.message_ts is None and row.kind != "draft":
            run.unposted.append(row)
            if row.kind == "card":
                run.new_card.append(row)
    return runs


def _is_new_final(row: OutboxRow) -> bool:
    return row.kind == "final" and row.message_ts is None


def _is_early_card(row: OutboxRow) -> bool:
    """Whether it would show a scheduled run that is still working, for the first time."""
    return row.kind == "card" and row.message_ts is None and row.is_scheduled and not row.run_has_ended


def _urgency(row: OutboxRow) -> tuple[int, bool, bool, int]:
    # People may act on a replaced final for as long as it stands unmarked.
    marks_a_final = row.kind == "final" and row.message_ts is not None
    starts_a_run = row.kind == "card" and row.message_ts is None
    urgency = 0 if starts_a_run or marks_a_final else KINDS[row.kind].urgency
    is_progress = row.kind == "card" and not (starts_a_run or row.run_has_ended)
    return urgency, row.is_scheduled, is_progress, row.id
