"""Counts this process's calls to models. Every label comes from the settings or the code."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from cordbot.agent.tiers import Tiers
from cordbot.models import ModelError, Provider, Request, Response

_SECONDS = (0.5, 1, 2, 5, 10, 20, 40, 80, 160, 320, 640)


class Meters:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._calls = Counter("cord_model_calls", "Model calls that ended", ["model"], registry=registry)
        self._failures = Counter(
            "cord_model_failures", "Model calls that failed", ["model", "kind"], registry=registry
        )
        self._seconds = Histogram(
            "cord_model_call_seconds", "Time to a whole reply", ["model"], buckets=_SECONDS, registry=registry
        )
        self._open = Gauge("cord_model_calls_in_flight", "Model calls under way", registry=registry)

    def tiers(self, tiers: Tiers) -> Tiers:
        metered = {name: cast(Provider, _Metered(each, self)) for name, each in tiers.providers.items()}
        return replace(tiers, providers=metered)

    async def call(self, provider: Provider, request: Request, on_start: Callable[[], None]) -> Response:
        began = time.monotonic()
        try:
            with self._open.track_inprogress():
                response = await provider.call(request, on_start)
        except ModelError as error:
            self._failures.labels(request.model, error.kind).inc()
            raise
        finally:
            self._calls.labels(request.model).inc()
        self._seconds.labels(request.model).observe(time.monotonic() - began)
        return response


class _Metered:
    def __init__(self, provider: Provider, meters: Meters) -> None:
        self._provider, self._meters = provider, meters

    async def call(self, request: Request, on_start: Callable[[], None]) -> Response:
        return await self._meters.call(self._provider, request, on_start)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._provider, name)
