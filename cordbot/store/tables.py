"""The engine's tables. A `state` column is a `tree.model` record as JSON; the rest are for queries."""

from typing import Any

from sqlalchemy import (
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

# Who owes an answer to which question.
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

# Text, not JSON: a provider needs its own blocks back byte for byte.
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
