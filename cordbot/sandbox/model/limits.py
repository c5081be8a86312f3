"""Rate limits: buckets that refill steadily, reported in the API's own headers."""

import math
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from cordbot.clock import Clock
from cordbot.sandbox.model.wire import Refusal


@dataclass(frozen=True)
class RateLimits:
    """Allowances per minute. Tokens read from the cache do not count."""

    requests: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


class Buckets:
    def __init__(self, limits: RateLimits, clock: Clock) -> None:
        self._clock = clock
        self._limits: dict[str, int] = {name: limit for name, limit in asdict(limits).items() if limit}
        self._full_at = dict.fromkeys(self._limits, 0.0)

    def admit(self, input_tokens: int) -> None:
        needs = {"requests": 1, "input_tokens": input_tokens, "output_tokens": 1}
        for name, limit in self._limits.items():
            if (short := min(needs[name], limit) - self._remaining(name)) > 0:
                headers = self.headers() | {"retry-after": str(math.ceil(short * 60 / limit))}
                message = f"This request would exceed the rate limit of {limit} {name} per minute."
                raise Refusal(message, 429, headers=headers)
        self.spend("requests", 1)
        self.spend("input_tokens", input_tokens)

    def spend(self, name: str, amount: int) -> None:
        if limit := self._limits.get(name):
            self._full_at[name] = max(self._full_at[name], self._clock.now()) + amount * 60 / limit

    def headers(self) -> dict[str, str]:
        headers = {}
        tightest = sorted(self._limits.keys() - {"requests"}, key=self._remaining)[:1]
        for label, name in [
            *((name, name) for name in self._limits),
            *(("tokens", name) for name in tightest),
        ]:
            prefix = f"anthropic-ratelimit-{label.replace('_', '-')}"
            reset = datetime.fromtimestamp(max(self._full_at[name], self._clock.now()), UTC)
            headers[f"{prefix}-limit"] = str(self._limits[name])
            headers[f"{prefix}-remaining"] = str(max(0, int(self._remaining(name))))
            headers[f"{prefix}-reset"] = reset.strftime("%Y-%m-%dT%H:%M:%SZ")
        return headers

    def _remaining(self, name: str) -> float:
        return self._limits[name] * (1 - max(0, self._full_at[name] - self._clock.now()) / 60)
