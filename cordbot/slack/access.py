"""Who may start a run where, and who may read one."""

from cordbot.slack.api import Rejected, Unavailable
from cordbot.slack.bot import Bot
from cordbot.slack.people import Member, is_dm, is_public
from cordbot.store import outbox
from cordbot.tree.model import Node, Person, Refused, Run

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
# Cord's own reasons, which it treats as Slack's.
SHARED, GUEST_JOINED = "shared_channel", "guest_joined"
MUST_NOT_POST = {
    SHARED: "It is now shared with another organisation, and is not in `allowed_channels` in cord.toml.",
    GUEST_JOINED: "A guest has joined it, and this run has read channels that guests cannot.",
}


def check_full_member(member: Member) -> None:
    if not member.verified:
        raise Refused(NOT_ANSWERING)
    if not member.is_full:
        raise Refused(
            "Only full members of this workspace can give Cord work. You can answer what it asks you."
        )


def allows_shared(bot: Bot) -> bool:
    """Whether any channel that is shared with another organisation could be one that an admin has listed."""
    return bool(bot.config.allowed_channels)


async def check_may_start(bot: Bot, member: Member, channel: str) -> None:
    """Joins the channel, if that is all it takes."""
    check_full_member(member)
    try:
        info = await bot.people.channel(channel, fresh=True)
        listed = channel in bot.config.allowed_channels
        where = f"An admin can add {channel} to `allowed_channels` in cord.toml."
        if await is_off_limits(bot, channel):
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


async def is_off_limits(bot: Bot, channel: str) -> bool:
    """Whether it is shared with another organisation, and no admin has allowed that."""
    return channel not in bot.config.allowed_channels and await bot.people.is_shared(channel)


async def check_may_post(bot: Bot, channel: str, run: Run | None) -> None:
    """Who is in a channel can change after a run has started there."""
    if is_dm(channel):
        return
    try:
        is_shared = await is_off_limits(bot, channel)
        must_be_ours = run and run.read_elsewhere and not is_shared
        has_guests = must_be_ours and not await _is_all_ours(bot, channel)
    except Rejected as refusal:
        if refusal.code in CANNOT_POST:
            raise
        raise Unavailable("look-up", refusal.code) from None  # It was not the message that Slack refused.
    if is_shared or has_guests:
        raise Rejected("post", SHARED if is_shared else GUEST_JOINED)


async def enter_to_read(bot: Bot, here: str, channel: str) -> bool:
    """Joins another channel, if everyone `here` may read it. The run must then be marked `read_elsewhere`."""
    info, allowed = await bot.people.channel(channel, fresh=True), bot.config.allowed_channels
    is_allowed = channel in allowed or not (allowed or info.get("is_ext_shared"))
    if not (is_public(info) and is_allowed and await _is_all_ours(bot, here, fresh=True)):
        return False
    if not info.get("is_member"):
        await bot.api.call("conversations.join", channel=channel)
    return True


async def _is_all_ours(bot: Bot, channel: str, fresh: bool = False) -> bool:
    info = await bot.people.channel(channel, fresh)
    return not info.get("is_ext_shared") and await bot.people.only_full_members(channel, fresh)


def is_unwelcome(bot: Bot, member: Member, channel: str | None) -> bool:
    """Someone from another organisation, in a channel that was shared after Cord had posted in it."""
    return member.external and channel not in bot.config.allowed_channels


async def may_read(bot: Bot, member: Member, run: Run, seen_in: str | None = None) -> bool:
    """`seen_in` is the conversation that Slack says they acted in."""
    if not member.verified and (member.external or run.read_elsewhere):
        raise Refused(NOT_ANSWERING)  # They may be a guest, or from another organisation.
    if run.place is None or is_unwelcome(bot, member, run.place.channel):
        return False
    if member.guest and run.read_elsewhere:
        return False
    if seen_in == run.place.channel:
        return True
    try:
        return await may_read_in(bot, member, run.place.channel, run.requester.id)
    except Unavailable:
        raise Refused(NOT_ANSWERING) from None


async def may_read_in(bot: Bot, member: Member, channel: str, requester: str) -> bool:
    """When Slack does not let Cord see who is in the conversation, nobody may, not even the requester."""
    if member.id == requester and is_dm(channel):
        return True
    return not is_unwelcome(bot, member, channel) and await bot.people.can_see(member, channel)


async def requester_may_read(bot: Bot, run: Run) -> bool:
    member = await bot.people.member(run.requester.id)
    return bool(member and run.place and await may_read_in(bot, member, run.place.channel, member.id))


def still_owing(node: Node, epoch: int | None) -> tuple[Person, ...]:
    """Who has yet to answer the question as it was asked at that epoch."""
    return node.question.missing if node.question and node.awaits_people and node.epoch == epoch else ()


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
