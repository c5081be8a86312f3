"""The installation's state as metrics. It is read from the database, so every process reports the same."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Connection, func, select

from cordbot.slack.bot import OWNER
from cordbot.store import runs as stored
from cordbot.store import spending
from cordbot.store.outbox_tables import outbox
from cordbot.store.tables import runs, waits
from cordbot.tree.model import Status

MESSAGES_WATCHED = 1_000
_UNSENT = outbox.c.revision > outbox.c.sent_revision


@dataclass(frozen=True)
class Reading(Collector):
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


class Gauges:
    def __init__(self) -> None:
        # The outbox keeps no times, so a message's age counts from the first reading that found it unsent.
        self._unsent_since: dict[tuple[int, int], float] = {}

    def read(self, connection: Connection, now: float) -> Reading:
        by_status = GaugeMetricFamily("cord_runs", "Stored runs", labels=["status"])
        counted = connection.execute(select(runs.c.status, func.count()).group_by(runs.c.status))
        counts = {row[0]: row[1] for row in counted}
        for status in (*get_args(Status), "paused"):
            by_status.add_metric([status], counts.get(status, 0))
        questions = select(waits.c.run_id, waits.c.node_id).distinct().subquery()
        figures = (
            (
                "cord_open_questions",
                "Questions that someone has still to answer",
                connection.scalar(select(func.count()).select_from(questions)),
            ),
            ("cord_jobs", "Agent steps queued or under way", len(stored.jobs(connection, OWNER))),
            (
                "cord_outbox_backlog",
                "Slack messages waiting to be sent or edited",
                connection.scalar(select(func.count()).where(_UNSENT)),
            ),
            ("cord_outbox_oldest_seconds", "How long one has waited", self._longest_wait(connection, now)),
            ("cord_spent_today_dollars", "Since midnight UTC", spending.today(connection, "", now).spent),
        )
        return Reading([by_status, *(GaugeMetricFamily(*figure) for figure in figures)])

    def _longest_wait(self, connection: Connection, now: float) -> float:
        # In the order of the index of unsent rows, which no planner then passes over.
        query = select(outbox.c.id, outbox.c.sent_revision).where(_UNSENT).order_by("channel", "id")
        unsent = [(row.id, row.sent_revision) for row in connection.execute(query.limit(MESSAGES_WATCHED))]
        self._unsent_since = {each: self._unsent_since.get(each, now) for each in unsent}
        return now - min(self._unsent_since.values(), default=now)
