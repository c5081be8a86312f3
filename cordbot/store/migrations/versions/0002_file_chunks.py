"""Files' bytes move into chunks, under their digest."""

import json
from hashlib import sha256

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

CHUNK_BYTES = 2**20


def upgrade() -> None:
    _split_files()
    _add_triggers()
    _add_sign_ins()
    _add_memory()
    _add_availability()
    _add_api_tokens()
    _add_administration()
    _add_people()


def _add_people() -> None:
    op.create_table(
        "people",
        sa.Column("id", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("name", "handle", "title", "timezone")),
        sa.Column("guest", sa.Boolean(), nullable=False),
    )


def _add_administration() -> None:
    names = op.create_table(
        "names", sa.Column("id", sa.Text(), primary_key=True), sa.Column("name", sa.Text(), nullable=False)
    )
    states = op.get_bind().scalars(sa.text("SELECT state FROM runs ORDER BY created_at"))
    requesters = (json.loads(state)["requester"] for state in states)
    latest = {each["id"]: each["name"] for each in requesters}
    op.bulk_insert(names, [{"id": id_, "name": name} for id_, name in latest.items()])
    op.create_table("cap_alerts", sa.Column("key", sa.Text(), primary_key=True))
    op.create_table(
        "channel_settings",
        sa.Column("channel", sa.Text(), primary_key=True),
        sa.Column("version", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("changed_at", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
    )


def _add_triggers() -> None:
    op.create_table("explained_apps", sa.Column("app", sa.Text(), primary_key=True))
    with op.batch_alter_table("schedules") as schedules:
        schedules.alter_column("next_at", nullable=True)
        schedules.add_column(sa.Column("last_ran_at", sa.Double()))
        schedules.add_column(sa.Column("quiet", sa.Boolean(), nullable=False, server_default="0"))
        schedules.add_column(sa.Column("offered_to", sa.Text()))
        schedules.add_column(sa.Column("condition", sa.JSON()))
        schedules.add_column(sa.Column("firings", sa.JSON(), nullable=False, server_default="[]"))
        schedules.add_column(sa.Column("capped_at", sa.Double()))
    op.execute("UPDATE schedules SET last_ran_at = (SELECT created_at FROM runs WHERE runs.id = last_run)")


def _split_files() -> None:
    op.create_table(
        "chunks",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", "position"),
    )
    op.add_column("files", sa.Column("digest", sa.Text(), nullable=False, server_default=""))
    op.add_column("files", sa.Column("size", sa.Integer(), nullable=False, server_default="0"))
    connection, this_file = op.get_bind(), "WHERE run_id = :run_id AND name = :name"
    add_chunk = sa.text("INSERT INTO chunks VALUES (:digest, :position, :data) ON CONFLICT DO NOTHING")
    # Emptying each file as it moves lets the next one reuse its pages.
    point = sa.text(f"UPDATE files SET digest = :digest, size = :size, data = :data {this_file}")
    for key in connection.execute(sa.text("SELECT run_id, name FROM files")).mappings().all():
        data = connection.scalar(sa.text(f"SELECT data FROM files {this_file}"), dict(key))
        digest = sha256(data).hexdigest()
        connection.execute(point, {**key, "digest": digest, "size": len(data), "data": b""})
        for position, start in enumerate(range(0, len(data), CHUNK_BYTES)):
            part = data[start : start + CHUNK_BYTES]
            connection.execute(add_chunk, {"digest": digest, "position": position, "data": part})
    op.drop_column("files", "data")
    op.create_index("files_by_digest", "files", ["digest"])


def _add_availability() -> None:
    op.create_table(
        "availability",
        sa.Column("person", sa.Text(), primary_key=True),
        sa.Column("hours", sa.JSON()),
        sa.Column("away", sa.JSON()),
        sa.Column("delegate", sa.Text()),
        sa.Column("leaves_at", sa.Double()),
    )
    op.create_table(
        "deadline_reminders",
        sa.Column("run_id", sa.Text(), sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("node_id", sa.Integer(), primary_key=True),
        sa.Column("epoch", sa.Integer(), primary_key=True),
        sa.Column("person", sa.Text(), primary_key=True),
        sa.Column("due_at", sa.Double()),
        sa.Column("message", sa.Text()),
        sa.Column("reminded_of", sa.Double()),
    )
    op.create_index("deadline_reminders_by_person", "deadline_reminders", ["person"])
    for name, table, column in (
        ("availability_leaving", "availability", "leaves_at"),
        ("deadline_reminders_due", "deadline_reminders", "due_at"),
    ):
        is_set = sa.text(f"{column} IS NOT NULL")
        op.create_index(name, table, [column], sqlite_where=is_set, postgresql_where=is_set)


def _add_api_tokens() -> None:
    op.create_table(
        "api_tokens",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False, unique=True),
        sa.Column("digest", sa.Text(), nullable=False, unique=True),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("channels", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
    )


def _add_memory() -> None:
    op.create_table(
        "memories",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("run_id", sa.Text(), sa.ForeignKey("runs.id", ondelete="CASCADE")),
        sa.Column("node_id", sa.Integer()),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("conversation", "kind", "person", "name")),
        sa.Column("at", sa.Double(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("subject", "text")),
        sa.Column("changed", sa.Boolean(), nullable=False),
    )
    op.create_index("memories_by_node", "memories", ["run_id", "node_id"])
    op.execute("CREATE INDEX memories_kept ON memories (conversation) WHERE run_id IS NULL")
    op.create_table(
        "passages",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("memory", sa.Text(), sa.ForeignKey("memories.key", ondelete="CASCADE"), nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("terms", sa.Text(), nullable=False),
    )
    op.create_index("passages_by_memory", "passages", ["memory"])
    op.create_table(
        "unindexed",
        sa.Column("run_id", sa.Text(), sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    )
    op.execute("INSERT INTO unindexed SELECT id FROM runs")
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE INDEX passage_index ON passages "
            "USING gin (array_to_tsvector(string_to_array(terms, ' '))) WITH (gin_pending_list_limit = 64)"
        )
        return
    op.execute(
        "CREATE VIRTUAL TABLE passage_index USING fts5"
        "(terms, content=passages, content_rowid=id, tokenize=ascii, detail=none, columnsize=0)"
    )
    op.execute(
        "CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN "
        "INSERT INTO passage_index (rowid, terms) VALUES (new.id, new.terms); END"
    )
    op.execute(
        "CREATE TRIGGER passage_deleted AFTER DELETE ON passages BEGIN "
        "INSERT INTO passage_index (passage_index, rowid, terms) VALUES ('delete', old.id, old.terms); END"
    )


def _add_sign_ins() -> None:
    op.create_table(
        "sign_ins",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.Column("expires_at", sa.Double()),
    )
