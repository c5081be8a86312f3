"""What every part of the Slack layer is handed."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

from cachetools import LRUCache

from cordbot.clock import Clock
from cordbot.interfaces.slack.api import Api
from cordbot.interfaces.slack.people import Installation, People
from cordbot.interfaces.slack.views.pending_questions import Layout
from cordbot.services.access import Access
from cordbot.services.container import Services
from cordbot.settings import Config, Settings

T = TypeVar("T")
OWNER = "slack"
MAX_HOME_LAYOUTS = 200


@dataclass
class EventGaps:
    """This process may have missed some of Slack's events. `intake/catching_up.py` reads them back."""

    # When it last recorded that it was hearing from Slack.
    marked_at: float = 0
    # The messages, by channel and ts, that came while nothing could be saved.
    unsaved: set[tuple[str, str]] = field(default_factory=set)


@dataclass(frozen=True)
class Bot:
    clock: Clock
    settings: Settings
    config: Config
    api: Api
    installation: Installation
    people: People
    services: Services
    event_gaps: EventGaps = field(default_factory=EventGaps)
    home_layouts: LRUCache[str, Layout] = field(default_factory=lambda: LRUCache(MAX_HOME_LAYOUTS))
    background_tasks: set[asyncio.Task[Any]] = field(default_factory=set)

    @property
    def access(self) -> Access:
        return self.services.access

    def later(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Does something that must not hold up an ack, and that a crash may lose."""
        task = asyncio.create_task(work)
        self.background_tasks.add(task)
        task.add_done_callback(self.background_tasks.discard)
        return task
