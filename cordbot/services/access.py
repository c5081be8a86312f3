"""Who may start a run where, who may read one, and where Cord may post."""

import asyncio
from collections.abc import Collection, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from cordbot.errors import Refused, Rejected, Unavailable
from cordbot.services.workspace import Member, Workspace
from cordbot.tasks import cancel
from cordbot.tree.model import Node, Person, Run

T = TypeVar("T")
NOT_ANSWERING = "Slack is slow to say who you are, so nothing changed. Try again in a moment."
# Cord's own reasons not to post, which it raises as if they were the platform's.
SHARED, GUEST_JOINED = "shared_channel", "guest_joined"
MUST_NOT_POST = {
    SHARED: "It is now shared with another organisation, and is not in `allowed_channels` in cord.toml.",
    GUEST_JOINED: "A guest has joined it, and this run has read channels that guests cannot.",
}


@dataclass(frozen=True)
class Actor:
    """Somebody who acts on a run, and the conversation that the platform says they acted in."""

    member: Member
    seen_in: str | None = None

    @property
    def person(self) -> Person:
        return self.member.person

    async def look_up(self, lookup: Coroutine[Any, Any, T]) -> T | None:
        """Waits for the workspace. An interface that must answer promptly overrides this, and gives None."""
        return await lookup


def check_full_member(member: Member) -> None:
    if not member.verified:
        raise Refused(NOT_ANSWERING)
    if not member.is_full:
        raise Refused(
            "Only full members of this workspace can give Cord work. You can answer what it asks you."
        )


def check_guest_is_named(member: Member, node: Node) -> None:
    """A question to "anyone" is open only to the workspace's own members."""
    question = node.question
    if question and question.anyone and not member.is_full:
        if any(person.id == member.id for person in question.assignees):
            return
        raise Refused(
            "Guests can answer only what they are asked by name." if member.verified else NOT_ANSWERING
        )


@dataclass(frozen=True)
class Access:
    workspace: Workspace
    # If it is empty, every channel that is not shared with another organisation is allowed.
    allowed_channels: Collection[str]

    @property
    def allows_shared(self) -> bool:
        """Says whether an admin may have listed a channel that is shared with another organisation."""
        return bool(self.allowed_channels)

    async def check_may_start(self, member: Member, channel_id: str) -> None:
        """Joins the channel, if that is all it takes."""
        check_full_member(member)
        workspace, allowed = self.workspace, self.allowed_channels
        where = f"An admin can add {channel_id} to `allowed_channels` in cord.toml."
        try:
            channel = await workspace.channel(channel_id, fresh=True)
            if await self.is_off_limits(channel_id):
                raise Refused(
                    f"This conversation is shared with another organisation, so Cord stays out. {where}"
                )
            if allowed and not (channel_id in allowed or channel.is_dm):
                raise Refused(f"Cord is not switched on in this channel. {where}")
            if channel.is_archived:
                raise Rejected("start", "is_archived")
            if not await workspace.can_see(member, channel_id):
                raise Refused("You are not in that conversation.")
            if not channel.has_cord:
                await workspace.join(channel_id)
        except Rejected as refusal:
            fixes = workspace.cannot_post
            raise Refused(fixes.get(refusal.code) or fixes.get("channel_not_found", str(refusal))) from None

    async def is_off_limits(self, channel_id: str) -> bool:
        """Says whether the channel is shared with another organisation, and no admin has allowed that."""
        return channel_id not in self.allowed_channels and await self.workspace.is_shared(channel_id)

    async def check_may_post(self, channel_id: str, run: Run | None) -> None:
        """Who is in a channel can change after a run has started there."""
        if self.workspace.is_dm(channel_id):
            return
        try:
            is_shared = await self.is_off_limits(channel_id)
            must_be_ours = run and run.read_elsewhere and not is_shared
            has_guests = must_be_ours and not await self.is_all_ours(channel_id)
        except Rejected as refusal:
            if refusal.code in self.workspace.cannot_post:
                raise
            raise Unavailable("look-up", refusal.code) from None  # It was not the message that was refused.
        if is_shared or has_guests:
            raise Rejected("post", SHARED if is_shared else GUEST_JOINED)

    async def enter_to_read(self, here: str, channel_id: str) -> bool:
        """Joins another channel if everyone `here` may read it. Then mark the run `read_elsewhere`."""
        if not (await self.is_public(channel_id) and await self.is_all_ours(here, fresh=True)):
            return False
        if not (await self.workspace.channel(channel_id)).has_cord:
            await self.workspace.join(channel_id)
        return True

    async def is_public(self, channel_id: str) -> bool:
        """Says whether the channel is public at this moment, and one that Cord is allowed in."""
        channel, allowed = await self.workspace.channel(channel_id, fresh=True), self.allowed_channels
        return channel.is_public and (channel_id in allowed or not (allowed or channel.is_shared))

    async def is_all_ours(self, channel_id: str, fresh: bool = False) -> bool:
        """Says whether everyone in the channel is a full member of the workspace."""
        workspace = self.workspace
        if not fresh:
            return not (await workspace.channel(channel_id)).is_shared and await workspace.only_full_members(
                channel_id
            )
        members = asyncio.create_task(workspace.only_full_members(channel_id, fresh))
        try:
            return not (await workspace.channel(channel_id, fresh)).is_shared and await members
        finally:
            await cancel(members)

    def is_unwelcome(self, member: Member, channel_id: str | None) -> bool:
        """Says whether they are from another organisation, in a channel that no admin has allowed."""
        return member.external and channel_id not in self.allowed_channels

    async def check_may_read(self, by: Actor, run: Run) -> None:
        allowed = await by.look_up(self.may_read(by.member, run, by.seen_in))
        if not allowed:
            raise Refused(
                NOT_ANSWERING if allowed is None else "That run is in a conversation you cannot see."
            )

    async def may_read(self, member: Member, run: Run, seen_in: str | None = None) -> bool:
        """`seen_in` is the conversation that the platform says they acted in."""
        if not member.verified and (member.external or run.read_elsewhere):
            raise Refused(NOT_ANSWERING)  # They may be a guest, or from another organisation.
        if run.place is None:
            return member.admin or member.id == run.requester.id
        if self.is_unwelcome(member, run.place.channel):
            return False
        if member.guest and run.read_elsewhere:
            return False
        if seen_in == run.place.channel:
            return True
        try:
            return await self.may_read_in(member, run.place.channel, run.requester.id)
        except Unavailable:
            raise Refused(NOT_ANSWERING) from None

    async def may_read_in(self, member: Member, channel_id: str, requester: str) -> bool:
        """When Cord cannot see who is in the conversation, nobody may, not even the requester."""
        if member.id == requester and self.workspace.is_dm(channel_id):
            return True
        return not self.is_unwelcome(member, channel_id) and await self.workspace.can_see(member, channel_id)

    async def requester_may_read(self, run: Run) -> bool:
        member = await self.workspace.member(run.requester.id)
        return bool(member and run.place and await self.may_read_in(member, run.place.channel, member.id))
