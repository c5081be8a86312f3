"""Keeps the rows that can be searched in step with the runs, and holds conversations' notes."""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Connection, Select, bindparam, delete, insert, select, text, update

from cordbot.records import Hit
from cordbot.settings import OWNER_PREFIX, TERMINAL
from cordbot.store import search_terms, trees
from cordbot.store.statements import PreparedStatement
from cordbot.store.tables import memories, runs, unindexed
from cordbot.tree import recall
from cordbot.tree.model import Node, Person, Run
from cordbot.tree.recall import Memory
from cordbot.tree.tree import Changes, Tree

# The conversation of runs that have none and are not the terminal's. Only an operator's search finds them.
NOWHERE = ""
_add = PreparedStatement(insert(memories))
# A memory's passages go in as one statement, because SQLite's index writes a new segment after each.
_add_passages = PreparedStatement(
    {
        dialect: text(
            "INSERT INTO passages (memory, start, terms) "
            f"SELECT :memory, CAST(key AS integer), value FROM {pairs}"
        )
        for dialect, pairs in {
            "sqlite": "json_each(:terms_by_start)",
            "postgresql": "json_each_text(CAST(:terms_by_start AS json))",
        }.items()
    }
)
_of_node = PreparedStatement(
    select(memories.c.key, memories.c.kind, memories.c.changed).where(
        memories.c.run_id == bindparam("run"), memories.c.node_id == bindparam("node")
    )
)
_SPEAKING = ("answered", "ended", "noted", "reassigned", "redone", "withdrawn")
_SAID = "kind", "person", "name", "at", "subject", "text", "node_id", "changed"
_HITS = (
    select(memories.c.key, memories.c.conversation, runs.c.state, *(memories.c[name] for name in _SAID))
    .select_from(memories.outerjoin(runs))
    .order_by(memories.c.at.desc())
)
_LOCKED = select(memories.c.key).with_for_update(read=True, key_share=True)
_notes = PreparedStatement(
    _HITS.where(memories.c.run_id.is_(None), memories.c.conversation == bindparam("conversation"))
)


def conversation_of(run: Run) -> str:
    return run.place.channel if run.place else TERMINAL if run.owner.startswith(OWNER_PREFIX) else NOWHERE


def follow(connection: Connection, tree: Tree, changes: Changes, is_new: bool, was_in: str | None) -> None:
    """Indexes what one command said, in its transaction."""
    if is_new:
        return _insert(connection, tree.run.id, conversation_of(tree.run), _all_of(tree))
    if tree.run.place and tree.run.place.channel != was_in:
        return reindex(connection, tree)
    spoke = {each.node for each in changes.events if each.kind in _SPEAKING}
    redone = {node.id for node in tree.each(changes.nodes) if node.epoch or node.superseded}
    handed_on = (each for each in changes.events if each.kind == "reassigned")
    referrals = [memory for each in handed_on for memory in recall.referral(tree, each)]
    for node in tree.each(sorted(spoke | redone)):
        _update(connection, tree, node, [each for each in referrals if each.node == node.id])
    return None


def reindex(connection: Connection, tree: Tree) -> None:
    """Replaces all of the run's rows with what it says now."""
    remove_run(connection, tree.run.id)
    _insert(connection, tree.run.id, conversation_of(tree.run), _all_of(tree))


def index_older(connection: Connection, limit: int) -> int:
    """Indexes some of the runs from before there was a search, and returns how many."""
    run_ids = list(connection.scalars(select(unindexed.c.run_id).limit(limit)))
    for run_id in run_ids:
        trees.lock(connection, run_id)
        if connection.execute(delete(unindexed).where(unindexed.c.run_id == run_id)).rowcount:
            reindex(connection, trees.newer(connection, run_id, 0).onto(None).tree)
    return len(run_ids)


def has_unindexed(connection: Connection) -> bool:
    return connection.scalar(select(unindexed.c.run_id).limit(1)) is not None


def has_any(connection: Connection, not_of_run: str, only_in: str | None, not_in: Collection[str]) -> bool:
    query = select(memories.c.key).where(
        memories.c.run_id.is_distinct_from(not_of_run),
        memories.c.conversation.not_in(not_in) if only_in is None else memories.c.conversation == only_in,
    )
    return connection.scalar(query.limit(1)) is not None


def remove_run(connection: Connection, run_id: str) -> None:
    connection.execute(delete(memories).where(memories.c.run_id == run_id))


def runs_that_recalled(connection: Connection, run_id: str, only_live: bool = False) -> list[str]:
    # Quotes in people's text are escaped in the stored JSON, so only the field itself matches.
    recalled = runs.c.state.contains(f'"source_run":{to_json(run_id).decode()}', autoescape=True)
    query = select(runs.c.id).where(*([~runs.c.finished] if only_live else []), recalled)
    return list(connection.scalars(query.order_by(runs.c.created_at)))


def lock_existing(connection: Connection, keys: Collection[str]) -> set[str]:
    """Returns those that are still there, and keeps them from being deleted until the commit."""
    return {key for (key,) in _among(connection, _LOCKED, keys)}


def with_keys(connection: Connection, keys: Collection[str]) -> list[Hit]:
    return [*map(_hit, _among(connection, _HITS, keys))]


def _among(connection: Connection, query: Select[Any], keys: Collection[str]) -> Sequence[Any]:
    by_name = {f"key{at}": key for at, key in enumerate(keys)}
    return _for_keys(query, tuple(by_name))(connection, by_name) if keys else ()


@lru_cache(100)
def _for_keys(query: Select[Any], names: tuple[str, ...]) -> PreparedStatement:
    """A prepared statement takes no list, so there is one for each number of keys."""
    return PreparedStatement(query.where(memories.c.key.in_([*map(bindparam, names)])))


def notes(connection: Connection, conversation: str) -> list[Hit]:
    """Returns the conversation's notes, newest first."""
    return [*map(_hit, _notes(connection, {"conversation": conversation}))]


def add_note(connection: Connection, conversation: str, note: Memory) -> None:
    _insert(connection, None, conversation, [note])


def remove(connection: Connection, keys: Collection[str]) -> bool:
    return bool(keys and connection.execute(delete(memories).where(memories.c.key.in_(keys))).rowcount)


def date_terms(memory: Memory) -> str:
    """Each of its passages is indexed under these too."""
    return search_terms.of_date(datetime.fromtimestamp(memory.at, UTC).date())


def _all_of(tree: Tree) -> list[Memory]:
    return [memory for node in tree.nodes.values() for memory in recall.memories_of(tree, node)]


def _update(connection: Connection, tree: Tree, node: Node, referrals: Sequence[Memory]) -> None:
    run = tree.run
    now = {_key(run.id, each): each for each in (*recall.memories_of(tree, node), *referrals)}
    stored = _of_node(connection, {"run": run.id, "node": node.id})
    standing = {key: kind for key, kind, changed in stored if not changed}
    gone = {key: kind for key, kind in standing.items() if key not in now and kind != "referral"}
    # An edited request leaves no trace, as in chat. What is said again is stored anew, under its new date.
    edited = [key for key, kind in gone.items() if kind == "goal"]
    remove(connection, [*edited, *(key for key, _, changed in stored if changed and key in now)])
    if gone:
        connection.execute(update(memories).where(memories.c.key.in_(gone)).values(changed=True))
    _insert(connection, run.id, conversation_of(run), [now[key] for key in now if key not in standing])


def _key(source: str, memory: Memory) -> str:
    said = to_json([source, memory.node, memory.kind, memory.by.id, memory.text])
    return blake2b(said, digest_size=12).hexdigest()


def _insert(connection: Connection, run_id: str | None, conversation: str, new: Iterable[Memory]) -> None:
    rows, parts = [], []
    for key, each in {_key(run_id or conversation, each): each for each in new}.items():
        rows.append(
            {"key": key, "run_id": run_id, "node_id": each.node, "conversation": conversation}
            | {"kind": each.kind, "person": each.by.id, "name": each.by.name, "at": each.at}
            | {"subject": each.subject, "text": each.text, "changed": False}
        )
        tags = f"{search_terms.tag('in', conversation)} {search_terms.tag('kind', each.kind)}"
        common = f"{tags} {date_terms(each)}"
        heading = f"{each.by.name if each.by.id else ''} {each.subject}"
        terms = {
            start: f"{common} {search_terms.of_text(f'{heading} {passage}')}".rstrip()
            for start, passage in search_terms.passages(each.text)
        }
        parts.append({"memory": key, "terms_by_start": to_json(terms).decode()})
    if rows:
        _add(connection, *rows)
        _add_passages(connection, *parts)


def _hit(row: Sequence[Any]) -> Hit:
    key, conversation, run, kind, person, name, at, subject, said, node, changed = row
    memory = Memory(kind, Person(person, name), at, subject, said, node, bool(changed))
    return Hit(key, conversation, memory, trees.parse_run(run) if run else None)
