"""What to do when a model call fails: try again, put the run on hold, or fail the node."""

import random
import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal

from cordbot.agent.providers import ModelError

ATTEMPTS = 5
FIRST_DELAY = 0.5
MAX_WAIT_SECONDS = 600

NextAction = Literal["retry", "outage", "fail"]


@dataclass
class Health:
    """The nodes whose calls to one model have failed since it last answered anyone."""

    failing: set[Hashable] = field(default_factory=set)
    failing_since: float = 0
    answers: int = 0

    def failed(self, node: Hashable) -> None:
        if not self.failing:
            self.failing_since = time.monotonic()
        self.failing.add(node)

    def answered(self, began: float) -> None:
        if self.failing and began < self.failing_since:
            return  # A call that began before the trouble says nothing about it.
        self.failing.clear()
        self.answers += 1


@dataclass
class Attempts:
    """One step's failed calls."""

    node: Hashable
    failures: int = 0
    waited: float = 0
    delay: float = 0
    answers_before: int | None = None

    def judge(self, error: ModelError, health: Health, has_work_to_lose: bool) -> NextAction:
        if error.kind != "transient":
            return "outage" if error.kind == "account" else "fail"
        health.failed(self.node)
        if self.answers_before is None:
            self.answers_before = health.answers
        # Being told when to come back is not a failure: a wide tree meets rate limits as a matter of course.
        self.failures += error.retry_after is None
        self.delay = (error.retry_after or FIRST_DELAY * 2 ** max(self.failures - 1, 0)) * random.uniform(
            1, 1.25
        )
        self.waited += self.delay
        if self.failures < ATTEMPTS and self.waited < MAX_WAIT_SECONDS:
            return "retry"
        # One node failing alone may be its own fault, but failing it would throw away all that it has done.
        looks_down = len(health.failing) > 1 or (has_work_to_lose and not error.maybe_billed)
        is_down = looks_down and health.answers == self.answers_before
        return "outage" if is_down or error.retry_after else "fail"
