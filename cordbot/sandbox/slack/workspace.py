"""The workspace: who and what is in it, what each person sees, and waiting for that to change."""

import asyncio
import contextlib
import itertools
import mimetypes
import textwrap
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from cordbot.clock import Clock

from . import content
from .content import Json
from .faults import Faults
from .model import Call, Channel, File, Group, Message, User, View, WorkspaceSettings

T = TypeVar("T")


class Workspace:
    team_id = "T0SANDBOX"
    app_id = "A0SANDBOX"
    domain = "sandbox"
    bot_token = "xoxb-sandbox-bot"
    app_token = "xapp-sandbox-app"
    signing_secret = "sandbox-signing-secret"
    url: str  # Known once the server listens.

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.settings = WorkspaceSettings()
        self.faults = Faults()
        self.users: dict[str, User] = {}
        self.channels: dict[str, Channel] = {}
        self.groups: dict[str, Group] = {}
        self.files: dict[str, File] = {}
        self.modals: dict[str, list[View]] = {}  # Each person's stack.
        self.homes: dict[str, View] = {}
        self.calls: list[Call] = []
        self.version = 0  # Grows with every change.
        self._ephemerals: list[Message] = []
        self._changed = asyncio.Event()
        self._serial = itertools.count(1)
        self._last_microsecond = 0
        self.bot = self.add_user("cord", bot=True)
        self.bot_user_id = self.bot.id

    def new_id(self, prefix: str) -> str:
        return f"{prefix}{next(self._serial):010}"

    def new_ts(self) -> str:
        self._last_microsecond = max(self._last_microsecond + 1, int(self.clock.now() * 1e6))
        return "{}.{:06}".format(*divmod(self._last_microsecond, 10**6))

    def add_user(self, name: str, **traits: Any) -> User:
        """`traits` are fields of `User`: title, tz, admin, guest, bot, deleted, external, dnd."""
        user = User(self.new_id("U"), name, "T0OUTSIDE" if traits.get("external") else self.team_id, **traits)
        self.users[user.id] = user
        self.touch()
        return user

    def add_channel(
        self, name: str, members: Iterable[User] = (), *, bot_is_member: bool = True, **traits: Any
    ) -> Channel:
        """`traits` are fields of `Channel`: private, archived, ext_shared, read_only."""
        ids = {user.id for user in members} | ({self.bot.id} if bot_is_member else set())
        channel = Channel(self.new_id("D" if traits.get("direct") == "im" else "C"), name, ids, **traits)
        self.channels[channel.id] = channel
        self.touch()
        return channel

    def add_group(self, handle: str, members: Iterable[User]) -> Group:
        group = Group(self.new_id("S"), handle, {user.id for user in members})
        self.groups[group.id] = group
        return group

    def add_file(self, user: User, name: str, data: bytes, **traits: Any) -> File:
        traits.setdefault("mimetype", mimetypes.guess_type(name)[0] or "application/octet-stream")
        file = File(self.new_id("F"), name, user.id, content=data, **traits)
        self.files[file.id] = file
        return file

    def dm(self, user: User, *others: User) -> Channel:
        """One person's conversation with the bot, or the conversation of exactly these people."""
        people = [user, *(others or [self.bot])]
        for channel in self.channels.values():
            if channel.direct and channel.members == {person.id for person in people}:
                return channel
        name = "--".join(person.name for person in people)
        direct = "im" if len(people) == 2 else "mpim"
        return self.add_channel(name, people, bot_is_member=False, private=True, direct=direct)

    def remove_bot(self, channel: Channel) -> None:
        channel.members.discard(self.bot.id)
        self.touch()

    def name_of(self, id_: str) -> str:
        named = self.users.get(id_) or self.channels.get(id_)
        return named.name if named else self.groups[id_].handle if id_ in self.groups else id_

    def handles(self) -> dict[str, str]:
        """What a person can type, such as `@legal`, and what Slack turns it into."""
        return {
            **{f"@{user.name}": f"@{user.id}" for user in self.users.values()},
            **{f"@{group.handle}": f"!subteam^{group.id}" for group in self.groups.values()},
            **{f"#{channel.name}": f"#{channel.id}" for channel in self.channels.values()},
            **{f"@{word}": f"!{word}" for word in content.BROADCASTS},
        }

    def can_see(self, user: User, channel: Channel) -> bool:
        browses = not (channel.private or user.guest or user.external)
        return not user.deleted and (browses or user.id in channel.members)

    def store(self, channel: Channel, user: str, *, link_names: bool = False, **fields: Any) -> Message:
        """Put a message in a channel and notify whom it mentions. The app is not told."""
        message = Message(channel=channel.id, user=user, ts=self.new_ts(), name_of=self.name_of, **fields)
        message.mentions = content.mentions(message.text, message.blocks, self.handles(), link_names)
        for file in message.files:
            file.channels.add(channel.id)
        if message.only_for:
            self._ephemerals.append(message)
        else:
            channel.history[message.ts] = message
            message.pings = {
                target
                for target in message.mentions
                if target.startswith("@")
                or target in self.groups
                or (target in self.users and self.can_see(self.users[target], channel))
            }
        self.touch()
        return message

    def rewrite(self, message: Message, text: str, blocks: list[Json], link_names: bool = False) -> None:
        message.text, message.blocks, message.edited_ts = text, blocks, self.new_ts()
        message.mentions = content.mentions(text, blocks, self.handles(), link_names)
        message.edits += 1
        self.touch()

    def messages(self, channel: Channel, *, replies: bool = False) -> list[Message]:
        """What the channel shows, oldest first; with `replies`, its threads too."""
        kept = (message for message in channel.history.values() if not message.deleted)
        return [message for message in kept if replies or message.broadcast or not message.thread_ts]

    def thread(self, message: Message) -> list[Message]:
        """The replies in this message's thread, without the root."""
        everything = self.messages(self.channels[message.channel], replies=True)
        return [reply for reply in everything if reply.thread_ts == (message.thread_ts or message.ts)]

    def ephemerals(self, user: User, channel: Channel | None = None) -> list[Message]:
        own = (m for m in self._ephemerals if m.only_for == user.id and not m.deleted)
        return [message for message in own if channel is None or message.channel == channel.id]

    def modal(self, user: User) -> View | None:
        stack = self.modals.get(user.id)
        return stack[-1] if stack else None

    def home(self, user: User) -> View | None:
        return self.homes.get(user.id)

    @property
    def refusals(self) -> list[Call]:
        """Calls that were the app's own mistake. Faults, rate limits and `not_in_channel` are not."""
        return [call for call in self.calls if call.invalid]

    def touch(self) -> None:
        """Wake whoever waits for a change."""
        self.version += 1
        self._changed.set()
        self._changed = asyncio.Event()

    async def changed(self, since: int) -> int:
        """The version, once it differs from `since`."""
        while self.version == since:
            await self._changed.wait()
        return self.version

    async def until(self, predicate: Callable[[], T | None], timeout: float = 10) -> T:
        """The predicate's first true value."""
        now = asyncio.get_running_loop().time
        deadline = now() + timeout
        while not (value := predicate()):
            if now() >= deadline:
                raise AssertionError(f"Still waiting after {timeout} s. The workspace:\n{self.dump()}")
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0.1):  # The predicate may also look outside the workspace.
                    await self._changed.wait()
        return value

    def dump(self) -> str:
        lines = []

        def show(depth: int, heading: str, text: str) -> None:
            body = textwrap.shorten(text.replace("\n", " | "), 600)
            lines.append(f"{'    ' * depth}{heading}: {body}")

        for channel in self.channels.values():
            lines.append(f"#{channel.name}")
            for root in (message for message in channel.history.values() if not message.thread_ts):
                show(1, self.name_of(root.user), "(deleted)" if root.deleted else root.plain)
                for reply in self.thread(root):
                    show(2, self.name_of(reply.user), reply.plain)
        for user in self.users.values():
            private = [*self.ephemerals(user), self.modal(user), self.home(user)]
            for surface in filter(None, private):
                show(0, f"{type(surface).__name__} only for {user.name}", surface.plain)
        for call in [call for call in self.calls if call.outcome != "ok"][-20:]:
            show(0, f"{call.method} failed", f"{call.outcome} {call.detail}")
        return "\n".join(lines)
