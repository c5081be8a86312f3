"""The installation's state as metrics. It is read from the database, so every process reports the same."""

from prometheus_client.core import GaugeMetricFamily as Gauge
from sqlalchemy import Connection

from cordbot.chat.platform import Platform
from cordbot.store import census, runs, spending

MESSAGES_WATCHED = 1_000


class Gauges:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        # The outbox keeps no times, so a message's age counts from the first reading that found it unsent.
        self._unsent_since: dict[tuple[int, int], float] = {}

    def read(self, connection: Connection, now: float) -> list[Gauge]:
        name, owner = self._platform.name, self._platform.owner
        by_status = Gauge("cord_runs", "Stored runs", labels=["status"])
        for status, count in census.runs_by_status(connection).items():
            by_status.add_metric([status], count)
        questions, backlog = census.open_questions(connection), census.backlog(connection)
        return [
            by_status,
            Gauge("cord_open_questions", "Questions that someone has still to answer", questions),
            Gauge("cord_jobs", "Agent steps queued or under way", len(runs.jobs(connection, owner))),
            Gauge("cord_outbox_backlog", f"{name} messages waiting to be sent or edited", backlog),
            Gauge(
                "cord_outbox_oldest_seconds", "How long one has waited", self._longest_wait(connection, now)
            ),
            Gauge(
                "cord_spent_today_dollars", "Since midnight UTC", spending.today(connection, "", now).spent
            ),
        ]

    def _longest_wait(self, connection: Connection, now: float) -> float:
        unsent = census.unsent(connection, MESSAGES_WATCHED)
        self._unsent_since = {each: self._unsent_since.get(each, now) for each in unsent}
        return now - min(self._unsent_since.values(), default=now)
