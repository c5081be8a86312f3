"""Telling one person something that nobody else needs to see."""

import secrets
from dataclasses import asdict, dataclass

from cordbot.slack.bot import Bot
from cordbot.slack.views import replies
from cordbot.slack.views.blocks import Message
from cordbot.store import outbox
from cordbot.store.database import Transaction
from cordbot.store.outbox import Outgoing


@dataclass(frozen=True)
class Whereabouts:
    """Where a person acted. Without a channel, or if they cannot be reached in it, they get a DM."""

    user: str
    channel: str | None = None
    thread: str | None = None
    response_url: str | None = None
    at: float = 0


def notice(to: Whereabouts, message: Message, key: str | None = None, run_id: str | None = None) -> Outgoing:
    """With a `key` and a `run_id`, it is sent only once in that run."""
    payload = {"to": asdict(to), "message": asdict(message)}
    return Outgoing(key or f"notice:{secrets.token_hex(8)}", to.user, "notice", run_id, payload=payload)


def tell_within(transaction: Transaction, to: Whereabouts, *messages: Message) -> None:
    if messages:
        outbox.queue(transaction, *(notice(to, message) for message in messages))


async def tell(bot: Bot, to: Whereabouts, words: str, typed: str = "") -> None:
    """`typed` is text of theirs that would otherwise be lost."""
    await bot.database.write(lambda transaction: tell_within(transaction, to, *replies.told(words, typed)))
