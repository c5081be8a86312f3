"""What chat has asked of us and is not done yet, and what chat has still to be told."""

from sqlalchemy import JSON, Boolean, Column, Double, Index, Integer, Table, Text

from cordbot.store.tables import SERIAL, metadata, partial_index, run_id

# One row per chat message. It is rendered when it is sent, so a newer revision replaces an unsent one.
outbox = Table(
    "outbox",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    run_id(),
    Column("channel", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("node_id", Integer),
    Column("epoch", Integer),
    Column("payload", JSON(none_as_null=True)),
    Column("follows", Text),
    Column("revision", Integer, nullable=False, server_default="1"),
    Column("sent_revision", Integer, nullable=False, server_default="0"),
    # Written before a send and cleared once its fate is known. While set, it is what to look for.
    Column("attempt", Text),
    Column("attempted_at", Double),
    Column("message_ts", Text),
    Index("outbox_by_run", "run_id"),
    Index("outbox_by_message", "message_ts"),
    partial_index("outbox_pending", "channel", "id", where="revision > sent_revision"),
    partial_index("outbox_following", "follows", where="follows IS NOT NULL"),
)

# One row per request that needs more than a commit. Done rows stay a while, so that a repeat counts once.
inbox = Table(
    "inbox",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("lane", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("payload", JSON(none_as_null=True)),
    Column("received_at", Double, nullable=False),
    Column("done", Boolean, nullable=False),
    Index("inbox_by_age", "received_at"),
    partial_index("inbox_pending", "lane", "id", where="NOT done"),
)
