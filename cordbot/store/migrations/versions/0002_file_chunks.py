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
    _add_administration()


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
