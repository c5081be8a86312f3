"""Who is who in the workspace, and who is in which conversation. Answers are remembered briefly."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Container, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import structlog
from cachetools import LRUCache, TTLCache

from cordbot.clock import Clock
from cordbot.errors import ChatFailure, Rejected, StoreError
from cordbot.interfaces.slack.api import PAGE, PROMPT_SECONDS, Api, Json
from cordbot.interfaces.slack.pacing import Priority, at_priority, current_priority, limits_of
from cordbot.services.people import SavedNames
from cordbot.services.workspace import Channel, Member, Workspace
from cordbot.tasks import cancel
from cordbot.tree.model import Person

T = TypeVar("T")
FRESH_SECONDS = 60
SHARING_SECONDS = 15
ROSTER_SECONDS = 600
STALE_SECONDS = 3_600
LOOKED_UP_SINGLY = 10
# In a workspace with more than one page of people, a listing costs more than this many look-ups.
LOOKED_UP_SINGLY_IF_LARGE = 50
MAX_REMEMBERED = 200_000
# In a rush, routine work shares its look-ups, and from this many on, one listing.
BATCH_SECONDS, MIN_LISTED_BATCH = 0.2, 4
BATCH_LISTING_SECONDS = 5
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
log = structlog.get_logger()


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


@dataclass
class _Batch(Generic[T]):
    """Look-ups that were all asked for before any was sent, so each is as fresh as one of its own."""

    listing: asyncio.Task[Mapping[str, T]]
    ids: set[str] = field(default_factory=set)
    singles: dict[str, asyncio.Task[T]] = field(default_factory=dict)


class People(Workspace):
    cannot_post = CANNOT_POST

    def __init__(
        self,
        api: Api,
        installation: Installation,
        admins: Sequence[str],
        clock: Clock,
        saved: SavedNames | None = None,
    ) -> None:
        self._api, self._installation, self._admins = api, installation, admins
        self._members: TTLCache[str, Member] = TTLCache(MAX_REMEMBERED, FRESH_SECONDS, clock.now)
        self._recent: TTLCache[str, Member] = TTLCache(MAX_REMEMBERED, ROSTER_SECONDS, clock.now)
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
        self._saved, self._is_large, self._listed_at = saved, False, 0.0
        self._batches: dict[object, _Batch[Any]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    async def close(self) -> None:
        await cancel(*self._tasks)

    async def member(self, user_id: str, fresh: bool = False) -> Member | None:
        """None if there is no such user."""
        if not fresh and (known := self._members.get(user_id)):
            return known
        is_crowded = self._is_crowded("users.info")
        if fresh and is_crowded and current_priority() is not Priority.INTERACTIVE:
            return await self._in_a_batch(user_id, self._ask_for_member, self._list_if_small)
        if is_crowded and self._clock.now() > self._listed_at + FRESH_SECONDS:
            self._start_listing()  # Before the look-ups run out, so that the rest of a crowd needs none.
        return await self._ask_for_member(user_id)

    @property
    def has_calls_to_spare(self) -> bool:
        """Says whether Slack's limits have room for look-ups that may turn out not to be needed."""
        return not any(map(self._is_crowded, ("users.info", "conversations.info", "conversations.members")))

    def _is_crowded(self, method: str) -> bool:
        return self._api.pacer.delay(*limits_of(method), priority=Priority.LOW) > 0

    async def _ask_for_member(self, user_id: str) -> Member | None:
        try:
            found = self._member((await self._api.call("users.info", user=user_id))["user"])
        except Rejected as refusal:
            if refusal.code in ("user_not_found", "user_not_visible"):
                return None
            raise
        self._members[user_id] = self._recent[user_id] = self._last_known[user_id] = found
        return found

    async def several(self, user_ids: Sequence[str], fresh: bool = False) -> list[Member]:
        """Those of them who exist. Unless `fresh` is given, they may be saved names, which are unverified."""
        known: dict[str, Member] = {}
        if len(user_ids) > LOOKED_UP_SINGLY:
            if not fresh and self._saved and await self._needs_saved_names():
                known = await self._saved.of(user_ids)
            known |= await self._recently_seen([each for each in user_ids if each not in known])
        missing = [each for each in user_ids if each not in known]
        known |= await self._side_by_side(missing, fresh)
        return [known[each] for each in user_ids if each in known]

    async def people_among(self, mentioned: Sequence[Person]) -> list[Member]:
        return await self.several([each.id for each in mentioned if is_user_id(each.id)])

    async def _recently_seen(self, user_ids: Sequence[str]) -> dict[str, Member]:
        """None is older than a roster may be. It leaves out those who are cheaper to look up singly."""
        seen = {each: member for each in user_ids if (member := self._recent.get(each))}
        if await self._has_many_pages() and len(user_ids) - len(seen) <= LOOKED_UP_SINGLY_IF_LARGE:
            return seen
        roster = await self.roster()
        return {each: roster[each] for each in user_ids if each in roster}

    async def _side_by_side(self, user_ids: Sequence[str], fresh: bool) -> dict[str, Member]:
        priority = current_priority()

        async def look_up(user_id: str) -> Member | None:
            with at_priority(priority):
                return (None if fresh else self._members.get(user_id)) or await self._ask_for_member(user_id)

        tasks = [self._in_background(look_up(each)) for each in user_ids]
        try:
            return {each: found for each, task in zip(user_ids, tasks, strict=True) if (found := await task)}
        finally:
            await cancel(*tasks)

    def best_guess(self, user: Json) -> Member:
        """The person in an interactive payload, when Slack cannot be asked in time."""
        if known := self._recent.get(user["id"]) or self._last_known.get(user["id"]):
            return known
        name = user.get("name") or user.get("username") or user["id"]
        # In an enterprise, another team may be a sibling workspace, but only Slack can say so.
        external = user.get("team_id") not in (None, self._installation.team)
        return Member(user["id"], name, admin=user["id"] in self._admins, external=external, verified=False)

    async def roster(self) -> dict[str, Member]:
        """A large workspace takes minutes to list, so the listing goes on when its caller gives up."""
        if (roster := self._roster.get(None)) is not None:
            return roster
        return await asyncio.shield(self._start_listing())

    async def names(self) -> dict[str, Member]:
        """Everyone, for finding them by name. It may be old while a new listing is under way."""
        if not self._last_roster and self._saved and await self._needs_saved_names():
            return await self._saved.everyone()
        if self._last_roster and None not in self._roster:
            self._start_listing()
        return self._last_roster or await self.roster()

    def list_if_large(self) -> None:
        """Saves a large workspace's names at the first start, before anybody waits for them."""

        async def look() -> None:
            if not await self._has_many_pages():
                self._is_large = _has_more(await self._api.call("users.list", limit=PAGE))
                if self._is_large:
                    self._start_listing()

        self._in_background(look())

    async def _has_many_pages(self) -> bool:
        self._is_large = self._is_large or bool(self._saved and await self._saved.exist())
        return self._is_large

    async def _needs_saved_names(self) -> bool:
        """Says whether they must stand in for the roster, and if so has it listed again."""
        if None in self._roster or not (self._saved and await self._saved.exist()):
            return False
        self._start_listing()
        return True

    def _start_listing(self) -> asyncio.Task[dict[str, Member]]:
        if self._loading is None or self._loading.done():
            self._listed_at, self._loading = self._clock.now(), self._in_background(self._load_roster())
        return self._loading

    async def _load_roster(self) -> dict[str, Member]:
        roster = {}
        async for user in self._api.pages("users.list", "members"):
            # Each page is of use at once, since the last may be minutes away.
            roster[user["id"]] = self._members[user["id"]] = self._recent[user["id"]] = self._member(user)
        self._last_roster = self._roster[None] = roster
        if self._saved and (len(roster) > PAGE or await self._has_many_pages()):
            self._is_large = True
            self._in_background(self._save(self._saved, roster))
        return roster

    async def _save(self, saved: SavedNames, roster: Mapping[str, Member]) -> None:
        try:
            await saved.replace(roster.values())
        except StoreError as error:
            log.warning("people's names were not saved", error=str(error))

    async def _list_if_small(self) -> dict[str, Member]:
        return {} if await self._has_many_pages() else await self._load_roster()

    async def _list_channels(self) -> dict[str, Channel]:
        return {channel.id: channel for channel in await self.joined(CHANNELS)}

    async def _in_a_batch(
        self,
        slack_id: str,
        ask: Callable[[str], Coroutine[Any, Any, T]],
        list_all: Callable[[], Awaitable[Mapping[str, T]]],
    ) -> T:
        """A fresh look-up that can wait a moment for others of its kind."""

        async def gather_and_list() -> Mapping[str, T]:
            await self._clock.sleep(BATCH_SECONDS)
            if len(self._batches.pop(ask).ids) >= MIN_LISTED_BATCH:
                with contextlib.suppress(ChatFailure, TimeoutError):
                    return await asyncio.wait_for(list_all(), BATCH_LISTING_SECONDS)
            return {}

        if ask not in self._batches:
            self._batches[ask] = _Batch(self._in_background(gather_and_list()))
        batch: _Batch[T] = self._batches[ask]
        batch.ids.add(slack_id)
        if slack_id in (listed := await asyncio.shield(batch.listing)):
            return listed[slack_id]
        if slack_id not in batch.singles:
            batch.singles[slack_id] = self._in_background(ask(slack_id))
        return await asyncio.shield(batch.singles[slack_id])

    def _in_background(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        # Its failure is for those who still wait, if any do.
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return task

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
        if (
            fresh
            and self._is_crowded("conversations.info")
            and current_priority() is not Priority.INTERACTIVE
        ):
            return await self._in_a_batch(channel_id, self._ask_for_channel, self._list_channels)
        return (None if fresh else self._channels.get(channel_id)) or await self._ask_for_channel(channel_id)

    async def _ask_for_channel(self, channel_id: str) -> Channel:
        return self._remember((await self._api.call("conversations.info", channel=channel_id))["channel"])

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
            is_large = page["members"][SMALL_CHANNEL:] or _has_more(page)
            ids = self._small[channel_id] = [] if is_large else page["members"]
        return await self.several(ids)

    async def only_full_members(self, channel_id: str, fresh: bool = False) -> bool:
        """Whether no guest, and nobody from another organisation, is in it."""
        roster: Mapping[str, Member] = {}
        cord = self._installation.user
        if fresh:
            # Those who were in it a moment ago are asked about while Slack lists who is in it now.
            likely = [each for each in self._small.get(channel_id, []) if each != cord]
            ahead = self._side_by_side(likely if len(likely) <= LOOKED_UP_SINGLY else [], fresh)
            listed, roster = await asyncio.gather(self.inside(channel_id), ahead)
        else:
            listed = self._inside.get(channel_id) or await self.inside(channel_id)
        inside = sorted(listed - {cord})
        if len(inside) <= LOOKED_UP_SINGLY:
            rest = await asyncio.gather(*(self.member(each, fresh) for each in inside if each not in roster))
            return all(map(_is_ours, [*rest, *(roster[each] for each in inside if each in roster)]))
        # Saved names are never used here.
        roster = await (self.names() if self._last_roster and not fresh else self._recently_seen(inside))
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


def _has_more(page: Json) -> bool:
    return bool(page.get("response_metadata", {}).get("next_cursor"))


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
