"""All that `serve` and `worker` know of a chat platform. An installation serves one.

A platform turns what people say into `engine.starting.start` and `engine.change`, and the rows of the outbox
into messages. `tests/platforms/webhook.py` is a whole one.
"""

# ruff: noqa: B027  (The empty methods are optional.)

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import ClassVar, Self

from aiohttp.web import RouteDef
from prometheus_client import CollectorRegistry

from cordbot.agent.tools.tool import Tool
from cordbot.engine.directory import Directory
from cordbot.engine.engine import Engine
from cordbot.engine.partitioned_worker import PartitionedWorker
from cordbot.engine.timers import TimerSource
from cordbot.settings import Config, Settings


@dataclass(frozen=True)
class Host:
    """What the process gives its platform."""

    engine: Engine
    settings: Settings
    config: Config
    metrics: CollectorRegistry
    # A worker needs only the directory and the tools. It neither listens nor delivers.
    is_worker: bool


class Platform(ABC):
    # As operators read it.
    name: ClassVar[str]
    # Stored with each of its runs. It also names the leader's lock, and the metric cord_OWNER_connected.
    owner: ClassVar[str]

    directory: Directory
    # For every agent, besides Cord's own.
    tools: Sequence[Tool] = ()
    timers: Sequence[TimerSource] = ()
    # With any of these the port is public, so each must check who is calling.
    routes: Sequence[RouteDef] = ()

    @classmethod
    def check(cls, settings: Settings, is_worker: bool) -> None:
        """Raise `SettingsError` for a missing setting. Nothing has been opened yet."""

    @classmethod
    @abstractmethod
    def open(cls, host: Host) -> AbstractAsyncContextManager[Self]:
        """Sign in. It is left last, when nothing uses it any more."""

    @abstractmethod
    def lanes(self) -> Sequence[PartitionedWorker]:
        """New workers for the outbox, and the inbox if it uses that. One process at a time runs them."""

    async def listen(self) -> None:
        """Keep a socket open until cancelled, if events come that way and not by `routes`."""

    async def drain(self) -> None:
        """On shutdown, wait for whatever it has in flight outside its lanes."""

    @property
    def connected(self) -> bool:
        """False while its socket is down."""
        return True

    @property
    def details(self) -> Mapping[str, str]:
        """For the log's first line."""
        return {}
