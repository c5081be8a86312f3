"""Who is who, and who is in which conversation, as any chat platform can say."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from cordbot.errors import Rejected
from cordbot.tree.model import Person


@dataclass(frozen=True)
class Member:
    id: str
    name: str
    handle: str = ""
    title: str = ""
    timezone: str = "UTC"
    admin: bool = False
    guest: bool = False
    external: bool = False
    bot: bool = False
    deleted: bool = False
    # False when Slack could not be asked, and all that is known comes from a payload.
    verified: bool = True

    @property
    def person(self) -> Person:
        return Person(self.id, self.name, self.admin)

    @property
    def is_full(self) -> bool:
        return self.verified and not (self.guest or self.external or self.bot or self.deleted)

    def may_manage(self, owner: str) -> bool:
        """Says whether they may change a schedule or a playbook that has this owner."""
        return self.id == owner or self.admin

    @property
    def cannot_answer(self) -> str | None:
        if self.bot:
            return f"{self.name} is a bot, and only people answer."
        return f"{self.name}'s account is deactivated." if self.deleted else None


@dataclass(frozen=True)
class Channel:
    """A channel, a group DM or a DM."""

    id: str
    name: str = ""
    is_public: bool = False
    is_dm: bool = False
    # Whether people from another organisation can be in it.
    is_shared: bool = False
    is_archived: bool = False
    has_cord: bool = True


class Workspace(ABC):
    """What services ask of a chat platform. Any call may raise `Unavailable` or `Rejected`.

    Answers may be up to a minute old, unless `fresh` is given.
    """

    # For each of the platform's reasons why nothing can be posted, a sentence that names the fix.
    cannot_post: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    async def member(self, user_id: str, fresh: bool = False) -> Member | None:
        """Returns None if there is no such user."""

    @abstractmethod
    async def channel(self, channel_id: str, fresh: bool = False) -> Channel: ...

    @abstractmethod
    def is_dm(self, channel_id: str) -> bool: ...

    @abstractmethod
    async def dm(self, user_id: str) -> str:
        """Returns the id of this person's DM with Cord."""

    @abstractmethod
    async def is_in(self, user_id: str, channel_id: str) -> bool: ...

    @abstractmethod
    async def only_full_members(self, channel_id: str, fresh: bool = False) -> bool:
        """Says whether no guest, and nobody from another organisation, is in the channel."""

    @abstractmethod
    async def join(self, channel_id: str) -> None: ...

    async def people_among(self, mentioned: Sequence[Person]) -> list[Member]:
        """Leaves out the groups and channels, and whoever does not exist."""
        return [found for each in mentioned if (found := await self.member(each.id))]

    def forget(self, channel_id: str) -> None:  # noqa: B027
        """Makes the next questions about this conversation go to the platform."""

    async def free_from(self, user_id: str, now: float) -> float:
        """Returns when their do-not-disturb ends, or `now` if it is off."""
        return now

    def link(self, channel_id: str, thread: str | None) -> str:
        """Returns the address of a conversation or of a thread in it, if the platform has addresses."""
        return ""

    async def is_shared(self, channel_id: str) -> bool:
        return (await self.channel(channel_id)).is_shared

    async def may_browse(self, member: Member, channel_id: str) -> bool:
        """Says whether they can read the channel without being in it."""
        return (await self.channel(channel_id)).is_public and member.is_full

    async def can_see(self, member: Member, channel_id: str) -> bool:
        """When the platform will not say who is in a channel, the answer is no."""
        try:
            return await self.may_browse(member, channel_id) or await self.is_in(member.id, channel_id)
        except Rejected:
            return False
