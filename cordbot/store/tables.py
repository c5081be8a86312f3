"""Every table. A `state` column is a `tree.model` record as JSON; the other columns are for queries."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()
SERIAL = BigInteger().with_variant(Integer, "sqlite")


def run_id(**options: Any) -> Column[str]:
    return Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), **options)


def partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


# `owner` names the process or workspace whose agents work the run. The person is its `requester`.
runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("origin", Text, unique=True),
    Column("requester", Text, nullable=False),
    Column("channel", Text),
    Column("thread", Text),
    Column("title", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("finished", Boolean, nullable=False),
    Column("spent", Double, nullable=False),
    Column("reserved", Double, nullable=False),
    Column("version", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("state", Text, nullable=False),
    Index("runs_by_age", "created_at"),
    Index("runs_by_requester", "requester", "created_at"),
    Index("runs_by_status", "status"),
    Index("runs_by_thread", "channel", "thread"),
    partial_index("runs_reserving", "requester", where="reserved > 0"),
)

nodes = Table(
    "nodes",
    metadata,
    run_id(primary_key=True),
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("version", Integer, nullable=False),
    Column("ticket", Integer),
    Column("due_at", Double),
    Column("state", Text, nullable=False),
    partial_index("nodes_working", "ticket", where="ticket IS NOT NULL"),
    partial_index("nodes_due", "due_at", where="due_at IS NOT NULL"),
)

# Each row says that one person owes an answer to one question.
waits = Table(
    "waits",
    metadata,
    run_id(primary_key=True),
    Column("node_id", Integer, primary_key=True),
    Column("person", Text, primary_key=True),
    Column("epoch", Integer, nullable=False),
    Column("since", Double, nullable=False),
    Index("waits_by_person", "person", "since"),
)

events = Table(
    "events",
    metadata,
    run_id(primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("state", Text, nullable=False),
)

# Bodies are text and not JSON, because a provider needs its own blocks back byte for byte.
messages = Table(
    "messages",
    metadata,
    run_id(primary_key=True),
    Column("node_id", Integer, primary_key=True),
    Column("epoch", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("body", Text, nullable=False),
)

# The system prompt and tools that conversations began with, by their hash.
prefixes = Table(
    "prefixes",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

files = Table(
    "files",
    metadata,
    run_id(primary_key=True),
    Column("name", Text, primary_key=True),
    Column("media_type", Text, nullable=False),
    Column("digest", Text, nullable=False, server_default=""),
    Column("size", Integer, nullable=False, server_default="0"),
    Index("files_by_digest", "digest"),
)

# Files' bytes, under the SHA-256 of the whole file.
chunks = Table(
    "chunks",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

spend = Table(
    "spend",
    metadata,
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("person", Text, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("dollars", Double, nullable=False),
)

# The latest known name of each person and channel that has spent, for reports that cannot ask the chat.
names = Table(
    "names",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
)

# Who is in a workspace that is too large to list at once. It serves look-ups, and never an access check.
people = Table(
    "people",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("handle", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("timezone", Text, nullable=False),
    Column("guest", Boolean, nullable=False),
)

# One row for each thing that admins have been told about a cap, so that they hear it once.
cap_alerts = Table("cap_alerts", metadata, Column("key", Text, primary_key=True))

# One row for each change that an admin made in chat. `state` is a `settings.ChannelOverrides`.
channel_settings = Table(
    "channel_settings",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("author", Text, nullable=False),
    Column("changed_at", Double, nullable=False),
    Column("state", Text, nullable=False),
)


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
    # This marks a send whose outcome is unknown, and is what to search chat for before sending again.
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


# One row for each person who may still be reminded of a question.
reminders = Table(
    "reminders",
    metadata,
    run_id(primary_key=True),
    Column("node_id", Integer, primary_key=True),
    Column("epoch", Integer, primary_key=True),
    Column("person", Text, primary_key=True),
    # This is NULL while that person's digest is in the outbox.
    Column("due_at", Double),
    Column("sent", Integer, nullable=False),
    # The last digest that `sent` counts, so that one which is tried twice counts once.
    Column("digest", Text),
    Index("reminders_by_person", "person"),
    partial_index("reminders_due", "due_at", where="due_at IS NOT NULL"),
)

# One row for each person who owes a question that has a deadline.
deadline_reminders = Table(
    "deadline_reminders",
    metadata,
    run_id(primary_key=True),
    Column("node_id", Integer, primary_key=True),
    Column("epoch", Integer, primary_key=True),
    Column("person", Text, primary_key=True),
    # When to see whether it is time. It is NULL once the outbox row with the key `message` has that job.
    Column("due_at", Double),
    Column("message", Text),
    # The deadline that they have been reminded of.
    Column("reminded_of", Double),
    Index("deadline_reminders_by_person", "person"),
    partial_index("deadline_reminders_due", "due_at", where="due_at IS NOT NULL"),
)

availability = Table(
    "availability",
    metadata,
    Column("person", Text, primary_key=True),
    Column("hours", JSON(none_as_null=True)),
    Column("away", JSON(none_as_null=True)),
    Column("delegate", Text),
    # When their absence begins, until the questions that they then owe have been looked at.
    Column("leaves_at", Double),
    partial_index("availability_leaving", "leaves_at", where="leaves_at IS NOT NULL"),
)

# Only a token's SHA-256 is kept.
api_tokens = Table(
    "api_tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("person", Text, nullable=False),
    Column("channels", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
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
    Column("next_at", Double),
    Column("wake_at", Double),
    Column("paused", Text, nullable=False),
    Column("wrapping_since", Double),
    # These are not foreign keys, because a schedule outlives its runs.
    Column("last_run", Text),
    Column("result_run", Text),
    Column("last_ran_at", Double),
    Column("quiet", Boolean, nullable=False, server_default="0"),
    Column("offered_to", Text),
    # A trigger has a condition, and JSON's null for its cadence.
    Column("condition", JSON),
    Column("firings", JSON, nullable=False, server_default="[]"),
    Column("capped_at", Double),
    Index("schedules_by_owner", "owner"),
    Index("schedules_by_channel", "channel"),
    partial_index("schedules_due", "wake_at", where="wake_at IS NOT NULL"),
)

# The apps of which an admin has been told that Cord ignores their mentions.
explained_apps = Table("explained_apps", metadata, Column("app", Text, primary_key=True))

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

# What can be searched for: one row for each thing said in a run, and for each note kept for a conversation.
memories = Table(
    "memories",
    metadata,
    Column("key", Text, primary_key=True),
    run_id(),
    Column("node_id", Integer),
    Column("conversation", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("person", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("subject", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("changed", Boolean, nullable=False),
    Index("memories_by_node", "run_id", "node_id"),
    partial_index("memories_kept", "conversation", where="run_id IS NULL"),
)

# The migration puts each database's own full-text index on `terms`, under the name `passage_index`.
passages = Table(
    "passages",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("memory", Text, ForeignKey("memories.key", ondelete="CASCADE"), nullable=False),
    Column("start", Integer, nullable=False),
    Column("terms", Text, nullable=False),
    Index("passages_by_memory", "memory"),
)

# The runs from before there was a search, until they have been indexed.
unindexed = Table("unindexed", metadata, run_id(primary_key=True))

# OAuth tokens, sign-ins under way and each account's list of tools, encrypted with CORD_TOKEN_KEY.
sign_ins = Table(
    "sign_ins",
    metadata,
    Column("key", Text, primary_key=True),
    # This is "shared" for an account that an admin connected for everybody.
    Column("person", Text, nullable=False),
    Column("value", LargeBinary, nullable=False),
    Column("expires_at", Double),
)
