"""Who is who in the workspace, and who is in which conversation. Answers are remembered briefly."""

import asyncio
import contextlib
from collections.abc import Container, Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cachetools import LRUCache, TTLCache

from cordbot.clock import Clock
from cordbot.errors import ChatFailure, Rejected
from cordbot.interfaces.slack.api import PROMPT_SECONDS, Api, Json
from cordbot.interfaces.slack.pacing import limits_of
from cordbot.services.workspace import Channel, Member, Workspace

FRESH_SECONDS = 60
SHARING_SECONDS = 15
ROSTER_SECONDS = 600
STALE_SECONDS = 3_600
LOOKED_UP_SINGLY = 10
SMALL_CHANNEL = 30
# Slack's own users, which send reminders and notices but are not marked as bots.
SYSTEM_USERS = ("USLACKBOT", "USLACK")
CHANNELS = "public_channel,private_channel,mpim"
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


@dataclass(frozen=True)
class Installation:
    """Where, and as whom, the bot token works."""

    team: str
    enterprise: str | None
    user: str
    bot: str
    url: str

    def link(self, channel: str, ts: str | None) -> str:
        return f"{self.url}archives/{channel}" + (f"/p{ts.replace('.', '')}" if ts else "")


class People(Workspace):
    cannot_post = CANNOT_POST

    def __init__(self, api: Api, installation: Installation, admins: Sequence[str], clock: Clock) -> None:
        self._api, self._installation, self._admins = api, installation, admins
        self._members: TTLCache[str, Member] = TTLCache(10_000, FRESH_SECONDS, clock.now)
        self._channels: TTLCache[str, Channel] = TTLCache(1_000, FRESH_SECONDS, clock.now)
        self._shared: TTLCache[str, bool] = TTLCache(100_000, SHARING_SECONDS, clock.now)
        self._listing, self._next_listing, self._clock = asyncio.Lock(), 0.0, clock
        self._inside: TTLCache[str, frozenset[str]] = TTLCache(200, FRESH_SECONDS, clock.now)
        self._roster: TTLCache[None, dict[str, Member]] = TTLCache(1, ROSTER_SECONDS, clock.now)
        self._small: TTLCache[str, list[str]] = TTLCache(1_000, FRESH_SECONDS, clock.now)
        self._last_roster: dict[str, Member] = {}
        self._loading: asyncio.Task[dict[str, Member]] | None = None
        self._groups: TTLCache[None, dict[str, Json]] = TTLCache(1, FRESH_SECONDS, clock.now)
        self._public: TTLCache[None, dict[str, str]] = TTLCache(1, FRESH_SECONDS, clock.now)
        self._last_known: TTLCache[str, Member] = TTLCache(10_000, STALE_SECONDS, clock.now)
        self._dms: LRUCache[str, str] = LRUCache(10_000)

    async def member(self, user_id: str, fresh: bool = False) -> Member | None:
        """None if there is no such user."""
        if not fresh and (known := self._members.get(user_id)):
            return known
        try:
            found = self._member((await self._api.call("users.info", user=user_id))["user"])
        except Rejected as refusal:
            if refusal.code in ("user_not_found", "user_not_visible"):
                return None
            raise
        self._members[user_id] = self._last_known[user_id] = found
        return found

    async def several(self, user_ids: Sequence[str], fresh: bool = False) -> list[Member]:
        """Those of them who exist. For many, one listing is cheaper than a call each."""
        roster = await self.roster() if len(user_ids) > LOOKED_UP_SINGLY else {}
        found = [roster.get(each) or await self.member(each, fresh) for each in user_ids]
        return [member for member in found if member]

    def best_guess(self, user: Json) -> Member:
        """The person in an interactive payload, when Slack cannot be asked in time."""
        if known := self._last_known.get(user["id"]) or self._roster.get(None, {}).get(user["id"]):
            return known
        name = user.get("name") or user.get("username") or user["id"]
        # In an enterprise, another team may be a sibling workspace, but only Slack can say so.
        external = user.get("team_id") not in (None, self._installation.team)
        return Member(user["id"], name, admin=user["id"] in self._admins, external=external, verified=False)

    async def roster(self, stale_will_do: bool = False) -> dict[str, Member]:
        """A large workspace takes minutes to list, so the listing goes on when its caller gives up."""
        if (roster := self._roster.get(None)) is not None:
            return roster
        if self._loading is None or self._loading.done():
            self._loading = asyncio.create_task(self._load_roster())
            # Its failure is for those who still wait, if any do.
            self._loading.add_done_callback(lambda task: task.cancelled() or task.exception())
        if stale_will_do and self._last_roster:
            return self._last_roster
        return await asyncio.shield(self._loading)

    async def _load_roster(self) -> dict[str, Member]:
        users = self._api.pages("users.list", "members")
        self._last_roster = self._roster[None] = {user["id"]: self._member(user) async for user in users}
        return self._last_roster

    async def groups(self) -> dict[str, Json]:
        """User groups by id, each with its `handle`, `name` and `users`. A free plan has none."""
        if (groups := self._groups.get(None)) is None:
            try:
                listed = (await self._api.call("usergroups.list", include_users=True))["usergroups"]
            except Rejected:
                listed = []
            groups = self._groups[None] = {group["id"]: group for group in listed}
        return groups

    async def channel(self, channel_id: str, fresh: bool = False) -> Channel:
        if not fresh and self._api.pacer.delay(*limits_of("conversations.info")):
            await self._list_unless_in(self._channels, channel_id)
        if fresh or (info := self._channels.get(channel_id)) is None:
            answer = await self._api.call("conversations.info", channel=channel_id)
            info = self._remember(answer["channel"])
        return info

    async def public_channels(self) -> dict[str, str]:
        """Their names, by id."""
        if (names := self._public.get(None)) is None:
            listed = self._api.pages("conversations.list", "channels", exclude_archived=True)
            names = self._public[None] = {each["id"]: each["name"] async for each in listed}
        return names

    async def joined(self, kinds: str) -> list[Channel]:
        """The conversations that Cord is in. Empty if Slack refuses to list them."""
        with contextlib.suppress(Rejected):
            listed = self._api.pages("users.conversations", "channels", types=kinds, exclude_archived=True)
            return [self._remember(each | {"is_member": True}) async for each in listed]
        return []

    async def is_shared(self, channel_id: str) -> bool:
        """With another organisation. Every message asks this, so one listing answers for all channels."""
        await self._list_unless_in(self._shared, channel_id)
        if (shared := self._shared.get(channel_id)) is not None:
            return shared
        return (await self.channel(channel_id, fresh=True)).is_shared

    def forget(self, channel_id: str) -> None:
        """The next questions about this conversation go to Slack."""
        for known in (self._channels, self._shared, self._inside, self._small):
            known.pop(channel_id, None)

    def note_shared(self, channel_id: str) -> None:
        self._shared[channel_id] = True

    async def is_in(self, user_id: str, channel_id: str) -> bool:
        return not await self.outside(channel_id, {user_id})

    async def outside(self, channel_id: str, user_ids: set[str]) -> set[str]:
        """Those who are not in it. That is never taken from memory: they may just have been invited."""
        if user_ids <= self._inside.get(channel_id, frozenset()):
            return set()
        return user_ids - await self.inside(channel_id)

    async def inside(self, channel_id: str) -> frozenset[str]:
        listed = self._api.pages("conversations.members", "members", channel=channel_id)
        ids = self._inside[channel_id] = frozenset([each async for each in listed])
        return ids

    async def of_small_channel(self, channel_id: str) -> list[Member]:
        """Its members, or nobody if it has many. This costs one page at most, however large it is."""
        if (ids := self._small.get(channel_id)) is None:
            page = await self._api.call("conversations.members", channel=channel_id, limit=SMALL_CHANNEL + 1)
            is_large = page["members"][SMALL_CHANNEL:] or page.get("response_metadata", {}).get("next_cursor")
            ids = self._small[channel_id] = [] if is_large else page["members"]
        return await self.several(ids)

    async def only_full_members(self, channel_id: str, fresh: bool = False) -> bool:
        """Whether no guest, and nobody from another organisation, is in it."""
        known = None if fresh else self._inside.get(channel_id)
        inside = sorted(known or await self.inside(channel_id))
        roster = await self.roster(stale_will_do=not fresh) if len(inside) > LOOKED_UP_SINGLY else {}
        for user_id in inside:
            # The roster may be older than a guest's promotion.
            if not (_is_ours(roster.get(user_id)) or _is_ours(await self.member(user_id, fresh))):
                return False
        return True

    async def free_from(self, user_id: str, now: float) -> float:
        try:
            dnd = await self._api.call("dnd.info", user=user_id)
        except Rejected:
            return now  # Slack does not tell for everyone, such as another organisation's people.
        start, end = dnd.get("next_dnd_start_ts", 0), dnd.get("next_dnd_end_ts", 0)
        return float(end) if dnd.get("dnd_enabled") and start <= now < end else now

    async def join(self, channel_id: str) -> None:
        await self._api.call("conversations.join", channel=channel_id)

    def is_dm(self, channel_id: str) -> bool:
        return is_dm(channel_id)

    def link(self, channel_id: str, thread: str | None) -> str:
        return self._installation.link(channel_id, thread)

    async def dm(self, user_id: str) -> str:
        if user_id not in self._dms:
            self._dms[user_id] = (await self._api.call("conversations.open", users=user_id))["channel"]["id"]
        return self._dms[user_id]

    async def _list_unless_in(self, known: Container[str], channel_id: str) -> None:
        """Only a short cut. Without it, Slack is asked about each channel."""
        if channel_id in known or is_dm(channel_id):
            return
        async with self._listing:
            if self._clock.now() >= self._next_listing:
                self._next_listing = self._clock.now() + SHARING_SECONDS
                with contextlib.suppress(ChatFailure, TimeoutError):
                    await asyncio.wait_for(self.joined(CHANNELS), PROMPT_SECONDS)

    def _remember(self, info: Json) -> Channel:
        channel = Channel(
            info["id"],
            info.get("name", ""),
            is_public=not (info.get("is_private") or info.get("is_im") or info.get("is_mpim")),
            is_dm=bool(info.get("is_im")),
            is_shared=bool(info.get("is_ext_shared")),
            is_archived=bool(info.get("is_archived")),
            has_cord=info.get("is_member") is not False,
        )
        self._channels[channel.id], self._shared[channel.id] = channel, channel.is_shared
        return channel

    def _member(self, user: Json) -> Member:
        profile, home = user.get("profile", {}), self._installation
        enterprise = user.get("enterprise_user", {}).get("enterprise_id")
        ours = user.get("team_id") == home.team or (enterprise is not None and enterprise == home.enterprise)
        runs_workspace = bool(user.get("is_admin") or user.get("is_owner"))
        return Member(
            id=user["id"],
            name=profile.get("real_name") or profile.get("display_name") or user.get("name") or user["id"],
            handle=profile.get("display_name") or user.get("name", ""),
            title=profile.get("title", ""),
            timezone=_known_zone(user.get("tz")),
            admin=ours and (runs_workspace or user["id"] in self._admins),
            guest=bool(user.get("is_restricted") or user.get("is_ultra_restricted")),
            external=not ours,
            bot=bool(user.get("is_bot")) or user["id"] in SYSTEM_USERS,
            deleted=bool(user.get("deleted")),
        )


def _is_ours(member: Member | None) -> bool:
    return member is not None and not (member.guest or member.external)


def is_user_id(slack_id: str) -> bool:
    return slack_id.startswith(("U", "W"))


def is_dm(channel_id: str) -> bool:
    return channel_id.startswith("D")


def _known_zone(name: str | None) -> str:
    try:
        return ZoneInfo(name or "UTC").key
    except (ZoneInfoNotFoundError, ValueError):
        return "UTC"
