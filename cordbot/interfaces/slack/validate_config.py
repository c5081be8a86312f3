"""Checks that the people and channels in `cord.toml` exist in the workspace."""

from collections.abc import Awaitable, Iterator

from cordbot.errors import Rejected, UserError
from cordbot.interfaces.slack.people import People, is_user_id
from cordbot.settings import TERMINAL, Config


def checks(people: People, config: Config) -> Iterator[tuple[str, Awaitable[str]]]:
    """Each check, with the setting that it is about."""
    channels = {id_: each for id_, each in config.channels.items() if id_ != TERMINAL}
    in_slack = config.servers(at_terminal=False)
    for admin in config.admins:
        yield "admins", _person(people, admin)
    for name, server in config.mcp.items():
        # At the terminal an approver is only a name.
        if name in in_slack or name not in config.channel(TERMINAL).tools:
            for approver in server.approvers:
                yield f"mcp.{name}.approvers", _person(people, approver)
    for channel_id in config.allowed_channels:
        yield "allowed_channels", _channel(people, channel_id)
    for channel_id in channels:
        yield "channels", _channel(people, channel_id)


async def _person(people: People, user_id: str) -> str:
    member = await people.member(user_id) if is_user_id(user_id) else None
    if member is None:
        raise UserError(f"Nobody has the id {user_id!r}. Use Copy member ID in the person's Slack profile.")
    if member.cannot_answer:
        raise UserError(f"{user_id}: {member.cannot_answer} Name someone else.")
    return f"{user_id} is {member.name}."


async def _channel(people: People, channel_id: str) -> str:
    try:
        info = await people.channel(channel_id)
    except Rejected as refusal:
        if refusal.code == "missing_scope":
            raise
        raise UserError(
            f"Cord sees no channel with the id {channel_id!r}. Copy the id from the channel's About tab, "
            "and if it is private, type `/invite @Cord` there."
        ) from None
    if info.is_archived:
        raise UserError(f"{channel_id} is archived. Unarchive it, or remove it from cord.toml.")
    return f"{channel_id} is #{info.name or 'a direct message'}."
