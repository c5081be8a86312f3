"""What outlasts a moment in chat: reminders to send, schedules and playbooks."""

from sqlalchemy import JSON, Column, Double, Index, Integer, Table, Text

from cordbot.store.tables import metadata, partial_index, run_id

# One row for each person who may still be reminded of a question.
reminders = Table(
    "reminders",
    metadata,
    run_id(primary_key=True),
    Column("node_id", Integer, primary_key=True),
    Column("epoch", Integer, primary_key=True),
    Column("person", Text, primary_key=True),
    # NULL while that person's digest is in the outbox.
    Column("due_at", Double),
    Column("sent", Integer, nullable=False),
    # The last digest that `sent` counts, so that one which is tried twice counts once.
    Column("digest", Text),
    Index("reminders_by_person", "person"),
    partial_index("reminders_due", "due_at", where="due_at IS NOT NULL"),
)

schedules = Table(
    "schedules",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("goal", Text, nullable=False),
    Column("plan", Text, nullable=False),
    Column("mentioned", JSON, nullable=False),
    Column("cadence", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("next_at", Double, nullable=False),
    Column("wake_at", Double),
    Column("paused", Text, nullable=False),
    Column("wrapping_since", Double),
    # Not foreign keys: a schedule outlives its runs.
    Column("last_run", Text),
    Column("result_run", Text),
    Index("schedules_by_owner", "owner"),
    Index("schedules_by_channel", "channel"),
    partial_index("schedules_due", "wake_at", where="wake_at IS NOT NULL"),
)

playbooks = Table(
    "playbooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("channel", Text),
    Column("name", Text, nullable=False),
    Column("goal", Text, nullable=False),
    Column("plan", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Index("playbooks_by_owner", "owner"),
    Index("playbooks_by_channel", "channel"),
)
