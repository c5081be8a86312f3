"""Tells one person something that nobody else needs to see."""

import contextlib
import secrets

import structlog

from cordbot.errors import ChatFailure, Rejected, StoreError
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.pacing import Priority, limits_of
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views.blocks import Message
from cordbot.outbox_payloads import OutgoingMessage, Prerendered, PrivateReply, ReplyTarget

# Slack shows a whisper only to someone who is still there, and keeps no copy.
EPHEMERAL_SECONDS = 10 * 60
QUIETLY = {"unfurl_links": False, "unfurl_media": False}
log = structlog.get_logger()


def prerendered(message: Message) -> Prerendered:
    return Prerendered(text=message.text, blocks=message.blocks)


def notice(
    to: ReplyTarget, message: Message, key: str | None = None, run_id: str | None = None
) -> OutgoingMessage:
    """With a `key` and a `run_id`, it is sent only once in that run."""
    payload = PrivateReply(to=to, message=prerendered(message))
    return OutgoingMessage(key or f"notice:{secrets.token_hex(8)}", to.user, payload, run_id)


async def tell(bot: Bot, to: ReplyTarget, words: str, typed: str = "") -> None:
    """`typed` is text of theirs that would otherwise be lost."""
    try:
        await bot.services.outbox.queue(*(notice(to, message) for message in replies.told(words, typed)))
    except StoreError:
        await tell_directly(bot, to, words, typed)


async def tell_directly(bot: Bot, to: ReplyTarget, words: str, typed: str = "") -> None:
    """Tries each message once, for when the outbox cannot be written to."""
    try:
        for message in replies.told(words, typed):
            if not await whisper(bot, to, message):
                dm = await bot.people.dm(to.user)
                await bot.api.call("chat.postMessage", channel=dm, **vars(message), **QUIETLY)
    except ChatFailure as failure:
        log.warning("a person could not be told", error=str(failure))


async def whisper(bot: Bot, to: ReplyTarget, message: Message) -> str | None:
    """Shows it where they acted. Returns its id, or None if that cannot be done."""
    if bot.clock.now() > to.at + EPHEMERAL_SECONDS:
        return None
    body = vars(message) | QUIETLY
    # A response URL has no share in the method's rate limit, so it takes what a crowd leaves no room for.
    is_crowded = bot.api.pacer.delay(*limits_of("chat.postEphemeral"), priority=Priority.ROUTINE)
    if is_crowded and await _respond(bot, to, body | ({"thread_ts": to.thread} if to.thread else {})):
        return "ephemeral"
    if to.channel:
        with contextlib.suppress(Rejected):
            where = {"channel": to.channel, "user": to.user, "thread_ts": await _open_thread(bot, to)}
            return str((await bot.api.call("chat.postEphemeral", **where, **body))["message_ts"])
    return "ephemeral" if await _respond(bot, to, body) else None


async def _respond(bot: Bot, to: ReplyTarget, body: Json) -> bool:
    if to.response_url:
        with contextlib.suppress(Rejected):
            privately = {"response_type": "ephemeral", "replace_original": False}
            await bot.api.post_to(to.response_url, json=body | privately)
            return True
    return False


async def _open_thread(bot: Bot, to: ReplyTarget) -> str | None:
    """Slack hides a whisper in a thread without replies, and the only one may just have been deleted."""
    if not to.thread:
        return None
    found = await bot.api.if_prompt("conversations.replies", channel=to.channel, ts=to.thread, limit=1)
    return None if found and not found["messages"][0].get("reply_count") else to.thread
