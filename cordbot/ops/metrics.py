"""Gives Prometheus this process's model calls, and the installation's state from the database."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import Connection

from cordbot.agent.providers import ModelError, ModelRequest, Provider, Response
from cordbot.agent.providers.tiers import Tiers
from cordbot.ops.platform import Platform
from cordbot.store import runs, spending, stats

_SECONDS = (0.5, 1, 2, 5, 10, 20, 40, 80, 160, 320, 640)


class ModelMetrics:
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
        metered = {
            name: cast(Provider, _MeteredProvider(each, self)) for name, each in tiers.providers.items()
        }
        return replace(tiers, providers=metered)

    async def call(self, provider: Provider, request: ModelRequest, on_start: Callable[[], None]) -> Response:
        began = time.monotonic()
        try:
            with self._open.track_inprogress():
                response = await provider.call(request, on_start)
        except ModelError as error:
            # Operators' dashboards and alerts know this kind by its documented label.
            self._failures.labels(request.model, "passing" if error.kind == "transient" else error.kind).inc()
            raise
        finally:
            self._calls.labels(request.model).inc()
        self._seconds.labels(request.model).observe(time.monotonic() - began)
        return response


class _MeteredProvider:
    def __init__(self, provider: Provider, model_metrics: ModelMetrics) -> None:
        self._provider, self._model_metrics = provider, model_metrics

    async def call(self, request: ModelRequest, on_start: Callable[[], None]) -> Response:
        return await self._model_metrics.call(self._provider, request, on_start)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._provider, name)


MESSAGES_WATCHED = 1_000


class StateGauges:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        # The outbox keeps no times, so a message's age counts from the first reading that found it unsent.
        self._unsent_since: dict[tuple[int, int], float] = {}

    def read(self, connection: Connection, now: float) -> list[GaugeMetricFamily]:
        name, owner = self._platform.name, self._platform.owner
        by_status = GaugeMetricFamily("cord_runs", "Stored runs", labels=["status"])
        for status, count in stats.runs_by_status(connection).items():
            by_status.add_metric([status], count)
        questions, backlog = stats.open_questions(connection), stats.backlog(connection)
        return [
            by_status,
            GaugeMetricFamily("cord_open_questions", "Questions that someone has still to answer", questions),
            GaugeMetricFamily(
                "cord_jobs", "Agent steps queued or under way", len(runs.jobs(connection, owner))
            ),
            GaugeMetricFamily(
                "cord_outbox_backlog", f"{name} messages waiting to be sent or edited", backlog
            ),
            GaugeMetricFamily(
                "cord_outbox_oldest_seconds", "How long one has waited", self._longest_wait(connection, now)
            ),
            GaugeMetricFamily(
                "cord_spent_today_dollars", "Since midnight UTC", spending.today(connection, "", now).spent
            ),
        ]

    def _longest_wait(self, connection: Connection, now: float) -> float:
        unsent = stats.unsent(connection, MESSAGES_WATCHED)
        self._unsent_since = {each: self._unsent_since.get(each, now) for each in unsent}
        return now - min(self._unsent_since.values(), default=now)
