"""Queues chat messages in the transaction of the change that they report."""

from dataclasses import dataclass
from typing import Any

from cordbot.store.database import Transaction
from cordbot.store.statements import Upsert
from cordbot.store.tables import outbox

_queue = Upsert(outbox, ["key"], lambda new: {"revision": outbox.c.revision + 1, "payload": new.payload})


@dataclass(frozen=True)
class Outgoing:
    """Queuing a key again means that its message needs an edit."""

    key: str
    channel: str
    kind: str
    run_id: str | None = None
    node_id: int | None = None
    epoch: int | None = None
    payload: dict[str, Any] | None = None


def queue(transaction: Transaction, *messages: Outgoing) -> None:
    _queue(transaction.connection, *{message.key: vars(message) for message in messages}.values())
    for message in messages:
        transaction.signal("outbox", message.channel)
