"""Commits a service's change together with what the interface that asked for it must record."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from cordbot.outbox_payloads import OutgoingMessage
from cordbot.records import InboxItem
from cordbot.store import inbox, outbox
from cordbot.store.database import Database, Transaction

T = TypeVar("T")
T_contra = TypeVar("T_contra", contravariant=True)


class AlreadyDone(Exception):
    """The request had been carried out before, so nothing was changed."""


@dataclass(frozen=True)
class Receipt(Generic[T_contra]):
    """A request to strike off the inbox, and the replies to queue, given the change's result."""

    request: InboxItem | None = None
    replies: Callable[[T_contra], Iterable[OutgoingMessage]] = lambda _: ()
    # Whether the request's text stays in the inbox, for a button among the replies.
    keep: bool = False
    # The kept requests that this one is an edit of, by key, with the values that they now have.
    edits: Mapping[str, Mapping[str, object]] = field(default_factory=dict)


NO_RECEIPT: Receipt[Any] = Receipt()


async def commit(database: Database, change: Callable[[Transaction], T], receipt: Receipt[T]) -> T:
    """All of it happens in one transaction, so a crash can neither repeat the change nor lose its reply."""

    def record(transaction: Transaction) -> T:
        if receipt.request and not inbox.finish(transaction, receipt.request, receipt.keep):
            raise AlreadyDone
        for key, values in receipt.edits.items():
            inbox.update_kept(transaction, key, **values)
        result = change(transaction)
        if replies := [*receipt.replies(result)]:
            outbox.queue(transaction, *replies)
        return result

    return await database.write(record)
