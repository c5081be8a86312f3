"""Keeps calls under Slack's rate limits, on the injected clock."""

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
# Narrower limits: Slack's on posts to one channel, and ours, so that cards leave edits for questions.
_PER_MINUTE = PER_MINUTE | {"channel": 60, "cards": 40, "card": 27}

# What is limited, and which one of it: ("chat.update", ""), ("channel", "C123").
Limit = tuple[str, str]


class Pacer:
    """A third of a minute's allowance may go at once; the rest is spread, so no minute holds too many."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._algorithm = clock, GCRA()
        self._rates = {
            name: [Rate(2 * most // 3 - 1, 60_000, most // 3)] for name, most in _PER_MINUTE.items()
        }
        self._states: TTLCache[Limit, tuple[float, ...]] = TTLCache(100_000, 120, clock.now)
        self._held_until: dict[Limit, float] = {}

    def delay(self, *limits: Limit) -> float:
        """Seconds until all these have room."""
        now = self._clock.now()
        waits = (max(self._step(limit)[1], self._held_until.get(limit, now) - now) for limit in limits)
        return max(waits, default=0)

    async def take(self, *limits: Limit) -> None:
        while (delay := self.delay(*limits)) > 0:
            await self._clock.sleep(delay)
        for limit in limits:
            self._states[limit] = self._step(limit)[0]

    def hold(self, limit: Limit, seconds: float) -> None:
        self._held_until[limit] = self._clock.now() + seconds

    def _step(self, limit: Limit) -> tuple[tuple[float, ...], float]:
        rates = self._rates[limit[0]]
        state = self._states.get(limit) or self._algorithm.initial(rates)
        state, decision = self._algorithm.step(rates, state, int(self._clock.now() * 1000), 1)
        return tuple(state), (decision.retry_after_ms or 0) / 1000


def limits_of(method: str, channel: str = "") -> list[Limit]:
    """The narrowest comes last."""
    return [(method, ""), ("channel", channel)] if method == "chat.postMessage" else [(method, "")]
