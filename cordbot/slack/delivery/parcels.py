"""What a row of the outbox turns into when its turn comes."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from cordbot.slack.bot import Bot
from cordbot.slack.notices import Whereabouts
from cordbot.slack.views.blocks import Message
from cordbot.store.files import File
from cordbot.store.outbox import Outgoing, Row
from cordbot.tree.model import Node
from cordbot.tree.tree import Tree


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


async def subject(bot: Bot, row: Row) -> tuple[Tree, Node]:
    assert row.run_id
    tree = await bot.engine.view(row.run_id)
    return tree, tree[row.node_id or 0]


def as_rows(row: Row, messages: Sequence[Message]) -> list[Outgoing]:
    """Ready-made messages that go where `row` would have."""
    return [
        Outgoing(f"{row.key}:{number}", row.channel, "text", row.run_id, payload=asdict(message))
        for number, message in enumerate(messages)
    ]
