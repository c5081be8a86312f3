"""Agents' conversations: append-only, in their provider's own blocks."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, bindparam, insert, select

from cordbot.store.statements import PreparedStatement, Upsert
from cordbot.store.tables import messages, prefixes
from cordbot.tree.model import AgentNode

ModelMessage = dict[str, Any]

_append = PreparedStatement(insert(messages))
_LOAD = (
    select(messages.c.body)
    .where(
        messages.c.run_id == bindparam("run"),
        messages.c.node_id == bindparam("node"),
        messages.c.epoch == bindparam("epoch"),
        messages.c.position >= bindparam("first"),
    )
    .order_by(messages.c.position)
)
_add_prefix = Upsert(prefixes, ["hash"])


def load(connection: Connection, run_id: str, node: AgentNode) -> list[ModelMessage]:
    if node.conversation is None or node.conversation.length == node.conversation.first:
        return []
    where = {"run": run_id, "node": node.id, "epoch": node.epoch, "first": node.conversation.first}
    return [from_json(body) for body in connection.scalars(_LOAD, where)]


def append(
    connection: Connection, run_id: str, node: AgentNode, position: int, added: Sequence[ModelMessage]
) -> None:
    bodies = [to_json(message).decode() for message in added]
    where = {"run_id": run_id, "node_id": node.id, "epoch": node.epoch}
    _append(connection, *[where | {"position": at, "body": body} for at, body in enumerate(bodies, position)])


def erase(connection: Connection, run_id: str) -> None:
    connection.execute(messages.delete().where(messages.c.run_id == run_id))


def save_prefix(connection: Connection, digest: str, body: str) -> None:
    _add_prefix(connection, {"hash": digest, "body": body})


def load_prefix(connection: Connection, digest: str) -> str:
    return str(connection.execute(select(prefixes.c.body).where(prefixes.c.hash == digest)).scalar_one())
