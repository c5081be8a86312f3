"""What a row of the outbox turns into when its turn comes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cordbot.interfaces.slack.private_replies import prerendered
from cordbot.interfaces.slack.views.blocks import Message
from cordbot.outbox_payloads import OutboxRow, OutgoingMessage, ReplyTarget
from cordbot.records import Asked, File


@dataclass(frozen=True)
class Upload:
    file: File
    # Slack parses and unfurls this, so it holds only Cord's own words.
    comment: str
    # What is sent if the workspace takes no uploads.
    instead: Callable[[], Sequence[Message]]


@dataclass(frozen=True)
class EphemeralMessage:
    to: ReplyTarget
    message: Message


# A list is queued in the row's place. An empty one means that there is nothing to say.
RenderedMessage = Message | Upload | EphemeralMessage | list[OutgoingMessage]


def as_rows(row: OutboxRow, messages: Sequence[Message]) -> list[OutgoingMessage]:
    """Returns rows for messages that go where `row` would have."""
    return [
        OutgoingMessage(f"{row.key}:{number}", row.channel, prerendered(message), row.run_id)
        for number, message in enumerate(messages)
    ]


def asked_in(row: OutboxRow) -> Asked:
    """Returns the question that the row is about."""
    assert row.run_id and row.node_id is not None and row.epoch is not None
    return row.run_id, row.node_id, row.epoch
