"""Defines all that `serve` and `worker` know of a chat platform. An installation serves one.

A platform turns what people say into calls on the services, and the rows of the outbox into messages.
`tests/platforms/webhook.py` is a whole one.
"""

# ruff: noqa: B027  (The empty methods are optional.)

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import ClassVar, Self

from aiohttp.web import RouteDef
from prometheus_client import CollectorRegistry

from cordbot.agent.providers.tiers import Tiers
from cordbot.agent.tools.tool import Tool
from cordbot.engine.directory import Directory
from cordbot.engine.engine import Engine
from cordbot.engine.partitioned_worker import PartitionedWorker
from cordbot.services.container import Services, build_services
from cordbot.services.workspace import Workspace
from cordbot.settings import Config, Settings, token_key


@dataclass(frozen=True)
class Host:
    """The process gives these to its platform."""

    engine: Engine
    settings: Settings
    config: Config
    metrics: CollectorRegistry
    # A worker needs only the directory and the tools. It neither listens nor delivers.
    is_worker: bool
    tiers: Tiers | None = None

    def services(self, workspace: Workspace, owner: str) -> Services:
        """Builds the services, given the platform's account of its people and channels."""
        key = token_key(self.settings, self.config)
        return build_services(self.engine, workspace, self.config, owner, self.tiers, token_key=key)


class Platform(ABC):
    # Operators see this name.
    name: ClassVar[str]
    # It is stored with each run, and names the leader's lock and the metric cord_OWNER_connected.
    owner: ClassVar[str]

    services: Services
    directory: Directory
    # Every agent gets these, besides Cord's own.
    tools: Sequence[Tool] = ()
    # With any of these the port is public, so each must check who is calling.
    routes: Sequence[RouteDef] = ()
    # The HTTP API is served wherever the port listens, and does not make it public.
    api_routes: Sequence[RouteDef] = ()

    @classmethod
    def check(cls, settings: Settings, is_worker: bool) -> None:
        """Raises `SettingsError` for a missing setting. Nothing has been opened yet."""

    @classmethod
    @abstractmethod
    def open(cls, host: Host) -> AbstractAsyncContextManager[Self]:
        """Signs in. The context is left last, when nothing uses the platform any more."""

    @abstractmethod
    def lanes(self) -> Sequence[PartitionedWorker]:
        """Returns a new `services.outbox.worker`, and any for the inbox. One process at a time runs them."""

    async def listen(self) -> None:
        """Keeps a socket open until cancelled, if events come that way and not by `routes`."""

    async def drain(self) -> None:
        """On shutdown, waits for whatever it has in flight outside its lanes."""

    @property
    def connected(self) -> bool:
        """Returns False while its socket is down."""
        return True

    @property
    def details(self) -> Mapping[str, str]:
        """Returns fields for the log's first line."""
        return {}
