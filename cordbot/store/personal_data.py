"""Where one person's data is in every table, and how it is read out and erased."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Column, Connection, Table, delete, select, text, update

from cordbot.redaction import ERASED, Redactor, Subject
from cordbot.store import memories, runs, schedules, spending, tables, trees
from cordbot.store.database import Transaction
from cordbot.tree.model import FORMER_MEMBER, ROOT, Place

Json = dict[str, Any]

# Every table is in one of these four groups, and a test fails for one that is not.
# A row of these is theirs if this column has their id. It is exported, and deleted.
OWNED: dict[Table, str] = {
    tables.schedules: "owner",
    tables.playbooks: "owner",
    tables.memories: "person",
    tables.availability: "person",
    tables.api_tokens: "person",
    tables.sign_ins: "person",
    tables.reminders: "person",
    tables.deadline_reminders: "person",
    tables.waits: "person",
    tables.outbox: "channel",
    tables.names: "id",
    tables.people: "id",
}
# These are rewritten or deleted with each run or memory that holds them.
PART_OF_A_RUN = (
    *(tables.runs, tables.nodes, tables.events, tables.messages),
    *(tables.files, tables.chunks, tables.passages),
)
# `erase_rows` has a statement for each of these.
REWRITTEN = (tables.spend, tables.channel_settings, tables.cap_alerts, tables.inbox)
IMPERSONAL = (tables.prefixes, tables.unindexed, tables.explained_apps)

# Other people's rows stay, but these columns may name them.
_MAY_NAME_THEM = {
    tables.schedules: ("goal", "plan", "mentioned", "paused", "condition", "firings"),
    tables.playbooks: ("name", "goal", "plan"),
    tables.channel_settings: ("state",),
    tables.outbox: ("payload",),
    tables.inbox: ("payload",),
}
# An export leaves out credentials, and links that let anyone post as Cord.
_SECRET = ("digest", "value", "response_url")
_NOT_EXPORTED = (tables.outbox, tables.reminders, tables.deadline_reminders, tables.waits)


@dataclass(frozen=True)
class StoredRun:
    """A run's rows, as plain JSON."""

    id: str
    updated_at: float
    run: Json
    nodes: list[Json]
    events: list[Json]
    messages: list[Json]

    @property
    def state(self) -> list[Any]:
        return [self.run, self.nodes, self.events]

    @property
    def root(self) -> Json:
        return next(node for node in self.nodes if node["id"] == ROOT)

    @property
    def places(self) -> list[Place]:
        return [Place(**each) for each in (*self.run.get("moved_from", ()), self.run.get("place")) if each]


def run_ids(connection: Connection) -> list[str]:
    """Lists every run, newest first."""
    return list(connection.scalars(select(tables.runs.c.id).order_by(tables.runs.c.created_at.desc())))


def load_run(connection: Connection, run_id: str) -> StoredRun | None:
    def parsed(column: Column[str]) -> list[Json]:
        query = select(column).where(column.table.c.run_id == run_id).order_by(*column.table.primary_key)
        return [json.loads(each) for each in connection.scalars(query)]

    if not (row := connection.execute(select(tables.runs).where(tables.runs.c.id == run_id)).first()):
        return None
    parts = map(parsed, (tables.nodes.c.state, tables.events.c.state, tables.messages.c.body))
    return StoredRun(run_id, row.updated_at, json.loads(row.state), *parts)


def file_digests(connection: Connection, run_id: str) -> dict[str, str]:
    query = select(tables.files.c.name, tables.files.c.digest).where(tables.files.c.run_id == run_id)
    return {row.name: row.digest for row in connection.execute(query)}


def inherited_digests(connection: Connection, stored: StoredRun) -> set[str]:
    """Returns the files of the earlier runs in its thread, which a follow-up is given."""
    thread = {each for place in stored.places for each in runs.ever_in(connection, place, 0)}
    earlier = tables.runs.c.id.in_(thread) & (tables.runs.c.created_at < stored.run["created_at"])
    query = select(tables.files.c.digest).join(tables.runs, tables.runs.c.id == tables.files.c.run_id)
    return set(connection.scalars(query.where(earlier)))


def drawing_on(connection: Connection, run_id: str) -> list[str]:
    """Lists its follow-ups, its schedule's later runs and the runs that recalled it."""
    if (stored := load_run(connection, run_id)) is None:
        return []
    began = stored.run["created_at"]
    return [
        *(each for place in stored.places for each in runs.ever_in(connection, place, began)),
        *schedules.runs_after(connection, run_id),
        *memories.runs_that_recalled(connection, run_id),
    ]


def known_names(connection: Connection, person: str) -> set[str]:
    latest = select(tables.names.c.name).where(tables.names.c.id == person)
    remembered = select(tables.memories.c.name).where(tables.memories.c.person == person)
    return {*connection.scalars(latest.union(remembered))} - {""}


def rewrite_run(transaction: Transaction, before: StoredRun, redact: Redactor) -> None:
    """The run must be locked. Its new version makes every process load it again."""
    run_id = before.id
    connection, this_run = transaction.connection, tables.runs.c.id == run_id
    row = connection.execute(select(tables.runs).where(this_run)).one()
    run, version = json.loads(row.state), row.version + 1
    is_theirs = row.requester == redact.subject.id
    for table in (tables.nodes, tables.events):
        for each in connection.execute(select(table).where(table.c.run_id == run_id)).mappings().all():
            state = json.loads(each["state"])
            redacted = redact(state)
            if table is tables.nodes and each["id"] == ROOT and is_theirs:
                redacted |= {"goal": ERASED, "prompt": ""}
            if redacted != state:
                moved = {"version": version} if table is tables.nodes else {}
                _set(connection, table, dict(each), {"state": _dumped(redacted), **moved})
    run = redact(run) | {"owner": run["owner"]} | ({"links": []} if is_theirs else {})
    origin = None if redact.subject.is_in(row.origin) else row.origin
    changed = {
        "state": _dumped(run),
        "version": version,
        "requester": run["requester"]["id"],
        "origin": origin,
    }
    connection.execute(update(tables.runs).where(this_run).values(changed))
    # Loading it proves that it is still a valid run. If it is not, the transaction is rolled back.
    tree = trees.newer(connection, run_id, 0).onto(None).tree
    trees.history(connection, run_id)
    connection.execute(update(tables.runs).where(this_run).values(title=trees.indexed(tree)["title"]))
    # Erasing must not put off the day on which retention deletes the run.
    connection.execute(
        update(tables.runs).where(this_run, tables.runs.c.finished).values(updated_at=before.updated_at)
    )
    memories.reindex(connection, tree)
    for each in (
        connection.execute(select(tables.outbox).where(tables.outbox.c.run_id == run_id)).mappings().all()
    ):
        _set(connection, tables.outbox, dict(each), {"payload": redact(each["payload"])})
    transaction.signal("runs", run_id)


def rows_of(connection: Connection, person: str) -> dict[str, list[Json]]:
    """Returns their rows outside runs, by table, without secrets. A table with none is left out."""
    found = {
        table.name: [*_where(connection, table, column, person)]
        for table, column in (OWNED | {tables.spend: "person", tables.channel_settings: "author"}).items()
        if table not in _NOT_EXPORTED
    }
    found["memories"] = [row for row in found["memories"] if row["run_id"] is None]
    found["inbox"] = [
        {"received_at": row["received_at"], **row["payload"]}
        for row in _all(connection, tables.inbox)
        if (row["payload"] or {}).get("user") == person
    ]
    return {
        name: [{key: value for key, value in row.items() if key not in _SECRET} for row in rows]
        for name, rows in found.items()
        if rows
    }


def erase_rows(transaction: Transaction, subject: Subject) -> None:
    """Erases them from all that is not part of a run."""
    connection, person, redact = transaction.connection, subject.id, Redactor(subject)
    for table, column in OWNED.items():
        connection.execute(delete(table).where(table.c[column] == person))
    schedules, availability = tables.schedules, tables.availability
    connection.execute(update(schedules).where(schedules.c.offered_to == person).values(offered_to=None))
    for row in _where(connection, availability, "delegate", person):
        away = row["away"] and row["away"] | {"delegate": None, "approvals": False}
        _set(connection, availability, row, {"delegate": None, "away": away})
    settings = tables.channel_settings
    connection.execute(update(settings).where(settings.c.author == person).values(author=""))
    connection.execute(
        update(tables.spend).where(tables.spend.c.person == person).values(person=subject.stand_in)
    )
    spending.remember_name(connection, subject.stand_in, FORMER_MEMBER)
    _erase_queued(connection, subject)
    for table, columns in _MAY_NAME_THEM.items():
        for row in _all(connection, table):
            if subject.is_in([row[name] for name in columns]):
                _set(connection, table, row, {name: redact(row[name]) for name in columns})
    _redact_notes(connection, redact)
    if connection.dialect.name == "sqlite":
        # FTS5 only marks a row as deleted, and keeps its terms until its segments are merged.
        connection.execute(text("INSERT INTO passage_index (passage_index) VALUES ('optimize')"))


def _erase_queued(connection: Connection, subject: Subject) -> None:
    for table in (tables.cap_alerts, tables.outbox):
        for row in _all(connection, table):
            # A message outside any run may hand back their schedule or playbook.
            is_about_them = not row.get("run_id") and subject.is_in(row.get("payload"))
            if subject.is_in(row["key"]) or is_about_them:
                connection.execute(delete(table).where(table.c.key == row["key"]))
    for row in _all(connection, tables.inbox):
        payload = row["payload"] or {}
        # The key stays, so that a repeated delivery cannot bring their words back.
        if payload.get("user") == subject.id or (row["done"] and subject.is_in([payload, row["lane"]])):
            _set(connection, tables.inbox, row, {"payload": None, "lane": "", "done": True})


def _redact_notes(connection: Connection, redact: Redactor) -> None:
    for row in [*_where(connection, tables.memories, "run_id", None)]:
        if redact.subject.is_in([row["subject"], row["text"]]):
            [hit] = memories.with_keys(connection, [row["key"]])
            note = replace(hit.memory, subject=redact(row["subject"]), text=redact(row["text"]))
            memories.remove(connection, [row["key"]])
            if not any(
                each.memory.text == note.text for each in memories.notes(connection, row["conversation"])
            ):
                memories.add_note(connection, row["conversation"], note)


def _all(connection: Connection, table: Table) -> list[Json]:
    return [dict(row) for row in connection.execute(select(table)).mappings()]


def _where(connection: Connection, table: Table, column: str, value: str | None) -> Iterator[Json]:
    return map(dict, connection.execute(select(table).where(table.c[column] == value)).mappings().all())


def _set(connection: Connection, table: Table, row: Json, values: Json) -> None:
    if changed := {name: value for name, value in values.items() if value != row[name]}:
        this_row = (column == row[column.name] for column in table.primary_key)
        connection.execute(update(table).where(*this_row).values(changed))


def _dumped(state: Json) -> str:
    """Some queries match on a run's JSON, so it is spelled as pydantic spells it."""
    return json.dumps(state, ensure_ascii=False, separators=(",", ":"))
