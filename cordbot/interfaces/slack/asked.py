"""Who owes an answer to a question, and who was sent it privately."""

from cordbot.interfaces.slack.bot import Bot
from cordbot.messages import PrivateQuestion
from cordbot.store import outbox
from cordbot.tree.model import Node, Person


def still_owing(node: Node, epoch: int | None) -> tuple[Person, ...]:
    """Who has yet to answer the question as it was asked at that epoch."""
    return node.question.missing if node.question and node.awaits_people and node.epoch == epoch else ()


def private_key(run_id: str, node_id: int, epoch: int, user_id: str) -> str:
    return f"{run_id}:private:{node_id}:{epoch}:{user_id}"


async def sent_privately(bot: Bot, user_id: str, run_id: str, node_id: int, epoch: int) -> str | None:
    """All that this person was shown of a question, if the requester sent it to them privately."""
    key = private_key(run_id, node_id, epoch, user_id)
    row = await bot.database.read(lambda connection: outbox.with_key(connection, key))
    return row.payload.text if row and isinstance(row.payload, PrivateQuestion) else None
