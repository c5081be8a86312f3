"""Keeps calls under Slack's rate limits, on the injected clock."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from weakref import WeakKeyDictionary

from cachetools import TTLCache
from pyrate_limiter import GCRA, Rate

from cordbot.clock import Clock

# Every Web API method that Cord calls, with the calls a minute that Slack allows.
PER_MINUTE = {
    "apps.connections.open": 50,
    "auth.test": 100,
    "chat.delete": 50,
    "chat.postEphemeral": 100,
    "chat.postMessage": 300,
    "chat.update": 50,
    "conversations.history": 50,
    "conversations.info": 50,
    "conversations.join": 50,
    "conversations.list": 20,
    "conversations.members": 100,
    "conversations.open": 50,
    "conversations.replies": 50,
    "dnd.info": 50,
    "files.completeUploadExternal": 100,
    "files.getUploadURLExternal": 100,
    "files.info": 100,
    "usergroups.list": 20,
    "users.conversations": 50,
    "users.info": 100,
    "users.list": 20,
    "views.open": 100,
    "views.publish": 100,
    "views.push": 100,
    "views.update": 100,
}
# Narrower limits: Slack's on posts to one channel, and ours, so that nothing takes all the edits.
_SPREAD_PER_MINUTE = {"channel": 60, "cards": 40, "card": 27, "question": 24, "early_cards": 36}
# Slack counts a call when it arrives, which is a little later than Cord does.
WINDOW_SECONDS = 61

# What is limited, and which one of it: ("chat.update", ""), ("channel", "C123").
Limit = tuple[str, str]


class Priority(Enum):
    """The share of each method's allowance that calls may fill. The rest is kept for more urgent ones."""

    # Somebody is waiting for it.
    INTERACTIVE = 1.0
    # It is due, but nobody is watching, or there is another way. Agents' look-ups are of this kind.
    ROUTINE = 0.95
    # It is only nice to have.
    LOW = 0.5


# A context variable would leak: a commit starts other people's work, in the context of whoever made it.
_priorities: WeakKeyDictionary[object, Priority] = WeakKeyDictionary()


def current_priority() -> Priority:
    return _priorities.get(asyncio.current_task(), Priority.ROUTINE)


@contextmanager
def at_priority(priority: Priority) -> Iterator[None]:
    """Applies to the calls that this task makes in the block."""
    task, before = asyncio.current_task(), current_priority()
    _priorities[task] = priority
    try:
        yield
    finally:
        _priorities[task] = before


class Pacer:
    """A method's calls count over a sliding minute. A narrower limit lets a third through at once."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._algorithm = clock, GCRA()
        self._sent: dict[str, deque[float]] = {name: deque(maxlen=most) for name, most in PER_MINUTE.items()}
        self._rates = {
            name: [Rate(2 * most // 3 - 1, 60_000, most // 3)] for name, most in _SPREAD_PER_MINUTE.items()
        }
        self._states: TTLCache[Limit, tuple[float, ...]] = TTLCache(100_000, 120, clock.now)
        self._held_until: dict[Limit, float] = {}

    def delay(self, *limits: Limit, priority: Priority | None = None) -> float:
        """Seconds until all these have room."""
        now, priority = self._clock.now(), priority or current_priority()
        waits = (max(self._wait(each, priority), self._held_until.get(each, now) - now) for each in limits)
        return max(waits, default=0)

    async def take(self, *limits: Limit) -> None:
        while (delay := self.delay(*limits)) > 0:
            await self._clock.sleep(delay)
        self.count(*limits)

    def count(self, *limits: Limit) -> None:
        """Records a call without waiting. A narrower limit that has no room stays as it is."""
        for limit in limits:
            if limit[0] in self._sent:
                self._sent[limit[0]].append(self._clock.now())
            else:
                self._states[limit] = self._step(limit)[0]

    def can_spare(self, method: str) -> bool:
        """Whether one more call still leaves urgent ones their share, spread over the next minute.

        Calls that leave the window meanwhile count towards it, so less is kept as the window rolls.
        """
        sent, limit, now = self._sent[method], PER_MINUTE[method], self._clock.now()
        kept = limit - int(limit * Priority.ROUTINE.value)
        horizons = (now + WINDOW_SECONDS * nth / kept for nth in range(kept))
        return not self.delay((method, ""), priority=Priority.INTERACTIVE) and all(
            sum(at + WINDOW_SECONDS > horizon for at in sent) + urgent < limit
            for urgent, horizon in enumerate(horizons, start=1)
        )

    def hold(self, limit: Limit, seconds: float) -> None:
        self._held_until[limit] = self._clock.now() + seconds

    def _wait(self, limit: Limit, priority: Priority) -> float:
        if (sent := self._sent.get(limit[0])) is None:
            return self._step(limit)[1]
        allowed = int(PER_MINUTE[limit[0]] * priority.value)
        return max(0, sent[-allowed] + WINDOW_SECONDS - self._clock.now()) if len(sent) >= allowed else 0

    def _step(self, limit: Limit) -> tuple[tuple[float, ...], float]:
        rates = self._rates[limit[0]]
        state = self._states.get(limit) or self._algorithm.initial(rates)
        state, decision = self._algorithm.step(rates, state, int(self._clock.now() * 1000), 1)
        return tuple(state), (decision.retry_after_ms or 0) / 1000


def limits_of(method: str, channel: str = "") -> list[Limit]:
    """The narrowest comes last."""
    return [(method, ""), ("channel", channel)] if method == "chat.postMessage" else [(method, "")]
