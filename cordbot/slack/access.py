"""Who may start a run where, and who may read one."""

from cordbot.slack.api import Rejected, Unavailable
from cordbot.slack.bot import Bot
from cordbot.slack.people import Member
from cordbot.store import outbox
from cordbot.tree.model import Node, Refused, Run

NOT_ANSWERING = "Slack is slow to say who you are, so nothing changed. Try again in a moment."
_INVITE = "Cord is not in that conversation. Type `/invite @Cord` there, or send Cord a direct message."
_READ_ONLY = "Cord may not post in that channel. Ask an admin to allow it, or use another channel."
# Slack's reasons why nothing can be posted in a conversation, in words that name the fix.
CANNOT_POST = {
    "channel_not_found": _INVITE,
    "not_in_channel": _INVITE,
    "is_archived": "That channel is archived. Unarchive it, or use another channel.",
    "restricted_action": _READ_ONLY,
    "restricted_action_read_only_channel": _READ_ONLY,
    "restricted_action_thread_only_channel": _READ_ONLY,
    "restricted_action_non_threadable_channel": "That channel has no threads. Use another channel.",
    "restricted_action_thread_locked": "That thread is locked. Use another thread.",
    "cannot_reply_to_message": "That message cannot have a thread. Use another one.",
}


def check_full_member(member: Member) -> None:
    if not member.verified:
        raise Refused(NOT_ANSWERING)
    if not member.is_full:
        raise Refused(
            "Only full members of this workspace can give Cord work. You can answer what it asks you."
        )


async def check_may_start(bot: Bot, member: Member, channel: str) -> None:
    """Joins the channel, if that is all it takes."""
    check_full_member(member)
    try:
        info = await bot.people.channel(channel, fresh=True)
        listed = channel in bot.config.allowed_channels
        where = f"An admin can add {channel} to `allowed_channels` in cord.toml."
        if info.get("is_ext_shared") and not listed:
            raise Refused(
                f"This conversation is shared with another organisation, so Cord stays out. {where}"
            )
        if bot.config.allowed_channels and not (listed or info.get("is_im")):
            raise Refused(f"Cord is not switched on in this channel. {where}")
        if info.get("is_archived"):
            raise Refused(CANNOT_POST["is_archived"])
        if not await bot.people.can_see(member, channel):
            raise Refused("You are not in that conversation.")
        if info.get("is_member") is False:
            await bot.api.call("conversations.join", channel=channel)
    except Rejected as refusal:
        raise Refused(CANNOT_POST.get(refusal.code, _INVITE)) from None


async def may_read(bot: Bot, member: Member, run: Run, seen_in: str | None = None) -> bool:
    """`seen_in` is the conversation that Slack says they acted in."""
    if run.place is None:
        return False
    if seen_in == run.place.channel:
        return True
    try:
        return await may_read_in(bot, member, run.place.channel, run.requester.id)
    except Unavailable:
        raise Refused(NOT_ANSWERING) from None


async def may_read_in(bot: Bot, member: Member, channel: str, requester: str) -> bool:
    """A requester keeps their run when Cord loses its conversation, but not when they are put out of it."""
    if member.id != requester:
        return await bot.people.can_see(member, channel)
    try:
        return (
            channel.startswith("D")
            or await bot.people.may_browse(member, channel)
            or await bot.people.is_in(member.id, channel)
        )
    except Rejected:
        return True


async def requester_may_read(bot: Bot, run: Run) -> bool:
    member = await bot.people.member(run.requester.id)
    return bool(member and run.place and await may_read_in(bot, member, run.place.channel, member.id))


def private_key(run_id: str, node_id: int, epoch: int, user_id: str) -> str:
    return f"{run_id}:private:{node_id}:{epoch}:{user_id}"


async def sent_privately(bot: Bot, user_id: str, run_id: str, node_id: int, epoch: int) -> str | None:
    """All that this person was shown of a question, if the requester sent it to them privately."""
    key = private_key(run_id, node_id, epoch, user_id)
    row = await bot.database.read(lambda connection: outbox.with_key(connection, key))
    return str(row.data["text"]) if row else None


def check_guest_is_named(member: Member, node: Node) -> None:
    """ "Anyone" means the workspace's own members."""
    question = node.question
    if question and question.anyone and not member.is_full:
        if any(person.id == member.id for person in question.assignees):
            return
        raise Refused(
            "Guests can answer only what they are asked by name." if member.verified else NOT_ANSWERING
        )
