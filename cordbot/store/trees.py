"""Loads and saves trees. A node row carries the version that wrote it, so a copy catches up cheaply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Discriminator, Tag, TypeAdapter
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from cordbot.errors import NoSuchRun
from cordbot.store.statements import PreparedStatement, Upsert
from cordbot.store.tables import events, nodes, runs, waits
from cordbot.tree.anonymous_polls import without_running_totals
from cordbot.tree.model import AgentNode, AnyQuestion, DecisionNode, Event, Node, QuestionNode, Run
from cordbot.tree.tree import Changes, Tree

TITLE_LENGTH = 200
_RUN, _EVENT = TypeAdapter(Run), TypeAdapter(Event)
_NODE_WRITERS = {kind: TypeAdapter(kind) for kind in (AgentNode, QuestionNode, DecisionNode)}
# A row does not name its type, which follows from the fields that it has.
_NODE_READER: TypeAdapter[Node] = TypeAdapter(
    Annotated[
        Annotated[AgentNode, Tag("agent")]
        | Annotated[QuestionNode, Tag("question")]
        | Annotated[DecisionNode, Tag("decision")],
        Discriminator(lambda row: next((name for name in ("decision", "question") if name in row), "agent")),
    ]
)
# Rows written before there were reason codes have only this sentence.
_OLD_NOT_NEEDED = re.compile(r"#\d+ stopped it\.")

_THIS_RUN = runs.c.id == bindparam("run")
_STATE = select(runs.c.version, runs.c.state).where(_THIS_RUN)
_NEWER = select(nodes.c.state).where(nodes.c.run_id == bindparam("run"), nodes.c.version > bindparam("since"))
_INSERT_RUN = insert(runs)
_lock = PreparedStatement(select(runs.c.version).where(_THIS_RUN).with_for_update(key_share=True))
_update_run = PreparedStatement(update(runs).where(_THIS_RUN))
_clear_waits = PreparedStatement(
    delete(waits).where(waits.c.run_id == bindparam("run"), waits.c.node_id == bindparam("node"))
)
_add_waits = PreparedStatement(insert(waits))
_log = PreparedStatement(insert(events))
_upsert_nodes = PreparedStatement(
    Upsert(
        nodes,
        ["run_id", "id"],
        lambda new: {name: new[name] for name in ("version", "ticket", "due_at", "state")},
    )
)


@dataclass
class VersionedTree:
    """A tree as it stood at one version."""

    tree: Tree
    version: int


@dataclass(frozen=True)
class Newer:
    """What has been written to a run since some version."""

    version: int
    run: Run
    nodes: list[Node]

    def for_reading(self) -> "Newer":
        """Leaves out what only a command may know."""
        return Newer(self.version, self.run, [*map(without_running_totals, self.nodes)])

    def onto(self, copy: VersionedTree | None) -> VersionedTree:
        copy = copy or VersionedTree(Tree(self.run), 0)
        if self.version > copy.version:
            copy.tree.run, copy.version = self.run, self.version
            for node in self.nodes:
                copy.tree.load(node)
        return copy


def lock(connection: Connection, run_id: str) -> int | None:
    """Lock the run for this transaction, and return its version."""
    return next((int(version) for (version,) in _lock(connection, {"run": run_id})), None)


def newer(connection: Connection, run_id: str, since: int) -> Newer:
    row = connection.execute(_STATE, {"run": run_id}).first()
    if row is None:
        raise NoSuchRun(run_id)
    states = connection.scalars(_NEWER, {"run": run_id, "since": since}) if row.version > since else ()
    loaded = sorted(map(parse_node, states), key=lambda node: node.id)
    return Newer(row.version, parse_run(row.state), loaded)


def create(connection: Connection, tree: Tree, origin: str | None) -> None:
    run = tree.run
    fixed = {
        "id": run.id,
        "owner": run.owner,
        "origin": origin,
        "requester": run.requester.id,
        "created_at": run.created_at,
    }
    connection.execute(_INSERT_RUN, fixed | indexed(tree) | _progress(tree, 0))


def indexed(tree: Tree) -> dict[str, Any]:
    """The run's columns that are written only when they change, since each write of one rewrites an index."""
    place = tree.run.place
    return {
        "title": " ".join(tree.root.goal[: 5 * TITLE_LENGTH].replace("\0", " ").split())[:TITLE_LENGTH],
        "channel": place and place.channel,
        "thread": place and place.thread,
        "status": tree.root.state,
        "finished": tree.finished,
    }


def save(connection: Connection, copy: VersionedTree, changes: Changes, was: dict[str, Any]) -> None:
    tree, run_id = copy.tree, copy.tree.run.id
    copy.version += 1
    moved = {name: value for name, value in indexed(tree).items() if value != was[name]}
    _update_run(connection, {"run": run_id} | _progress(tree, copy.version) | moved)
    changed = tree.each(changes.nodes)
    if changed:
        _upsert_nodes(connection, *(_node_row(copy, node) for node in changed))
    if asked := [node for node in changed if node.question and (node.status != "blocked" or node.epoch)]:
        _save_waits(connection, run_id, asked)
    if changes.events:
        _log(
            connection,
            *[
                {
                    "run_id": run_id,
                    "version": copy.version,
                    "position": position,
                    "state": _json(_EVENT, event),
                }
                for position, event in enumerate(changes.events)
            ],
        )


def history(connection: Connection, run_id: str) -> list[Event]:
    query = (
        select(events.c.state).where(events.c.run_id == run_id).order_by(events.c.version, events.c.position)
    )
    return [_EVENT.validate_json(state) for state in connection.scalars(query)]


def parse_run(state: str) -> Run:
    return _RUN.validate_json(state)


def parse_node(state: str) -> Node:
    node = _NODE_READER.validate_json(state)
    if node.reason_code is None and _OLD_NOT_NEEDED.fullmatch(node.reason):
        return replace(node, reason_code="not_needed")
    return node


def dump_node(node: Node) -> str:
    return _json(_NODE_WRITERS[type(node)], node)


def _json(adapter: TypeAdapter[Any], record: object) -> str:
    return adapter.dump_json(record, exclude_defaults=True, by_alias=True).decode()


def _progress(tree: Tree, version: int) -> dict[str, Any]:
    return {
        "version": version,
        "spent": tree.run.spent,
        "reserved": tree.run.reserved,
        "updated_at": tree.now,
        "state": _json(_RUN, tree.run),
    }


def _node_row(copy: VersionedTree, node: Node) -> dict[str, Any]:
    return {
        "run_id": copy.tree.run.id,
        "id": node.id,
        "version": copy.version,
        "ticket": node.ticket if node.is_agent else None,
        "due_at": node.timer,
        "state": dump_node(node),
    }


def _save_waits(connection: Connection, run_id: str, questions: Sequence[AnyQuestion]) -> None:
    _clear_waits(connection, *[{"run": run_id, "node": node.id} for node in questions])
    owed = [
        {
            "run_id": run_id,
            "node_id": node.id,
            "person": person.id,
            "epoch": node.epoch,
            "since": node.started_at,
        }
        for node in questions
        if node.awaits_people
        for person in node.question.awaited
    ]
    if owed:
        _add_waits(connection, *owed)
