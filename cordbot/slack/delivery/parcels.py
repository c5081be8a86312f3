"""What a row of the outbox turns into when its turn comes."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict, dataclass

from cordbot.slack.bot import Bot
from cordbot.slack.notices import Whereabouts
from cordbot.slack.views.blocks import Message
from cordbot.store.files import File
from cordbot.store.outbox import Outgoing, Row


@dataclass(frozen=True)
class Upload:
    file: File
    # Slack parses and unfurls this, so it holds only Cord's own words.
    comment: str
    # What is sent if the workspace takes no uploads.
    instead: Callable[[], Sequence[Message]]


@dataclass(frozen=True)
class Whisper:
    to: Whereabouts
    message: Message


# A list is queued in the row's place. An empty one means that there is nothing to say.
Parcel = Message | Upload | Whisper | list[Outgoing]


@dataclass(frozen=True)
class Kind:
    """`compose` gets the rows that share one message: just one, unless `together` allows more."""

    compose: Callable[[Bot, Sequence[Row]], Awaitable[Parcel]]
    # Lower goes first.
    urgency: int
    editable: bool = False
    together: int = 1
    # Whether the requester must hear of it if it can never be delivered.
    vital: bool = False


def as_rows(row: Row, messages: Sequence[Message]) -> list[Outgoing]:
    """Ready-made messages that go where `row` would have."""
    return [
        Outgoing(f"{row.key}:{number}", row.channel, "text", row.run_id, payload=asdict(message))
        for number, message in enumerate(messages)
    ]
