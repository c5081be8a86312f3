"""The app as installed in the workspace: the events it hears, its triggers and its response URLs."""

import asyncio
import secrets
import time
from dataclasses import dataclass

from cordbot.clock import Clock

from .content import Json
from .delivery import Delivery
from .errors import Invalid
from .model import Ack, Channel, Message, User
from .shapes import message_json, present
from .workspace import Workspace


@dataclass
class ResponseUrl:
    user: User
    channel: Channel
    clicked: Message | None
    expires: float
    uses_left: int = 5


class Installation(Workspace):
    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.delivery = Delivery(self)
        self.response_urls: dict[str, ResponseUrl] = {}
        self._triggers: dict[str, tuple[User, float] | None] = {}  # None once used.
        self._mention_first = False

    @property
    def claimed_team_id(self) -> str:
        return self.faults.team_id or self.team_id

    def team_of(self, user: User) -> str:
        return self.faults.team_id or user.team_id

    def require_scope(self, *any_of: str) -> None:
        if self.settings.scopes.isdisjoint(any_of):
            needed, provided = ",".join(any_of), ",".join(sorted(self.settings.scopes))
            raise Invalid("missing_scope", f"needs {needed}", needed=needed, provided=provided)

    def new_trigger(self, user: User) -> str:
        trigger_id = f"{self.new_ts()}.{secrets.token_hex(8)}"
        self._triggers[trigger_id] = user, time.monotonic() + self.settings.trigger_lifetime
        return trigger_id

    def exchange_trigger(self, trigger_id: str) -> User:
        if trigger_id not in self._triggers:
            raise Invalid("invalid_trigger_id")
        if not (trigger := self._triggers[trigger_id]):
            raise Invalid("exchanged_trigger_id")
        user, expires = trigger
        if time.monotonic() > expires:
            raise Invalid("expired_trigger_id")
        self._triggers[trigger_id] = None
        return user

    def new_response_url(self, user: User, channel: Channel, clicked: Message | None = None) -> str:
        key = secrets.token_hex(12)
        self.response_urls[key] = ResponseUrl(user, channel, clicked, self.clock.now() + 30 * 60)
        return f"{self.url}/respond/{key}"

    def interaction(self, kind: str, user: User) -> Json:
        """What every interactive payload carries."""
        return {
            "type": kind,
            "api_app_id": self.app_id,
            "team": {"id": self.claimed_team_id, "domain": self.domain},
            "user": {"id": user.id, "name": user.name, "username": user.name, "team_id": self.team_of(user)},
            "enterprise": None,
            "is_enterprise_install": False,
            "trigger_id": self.new_trigger(user),
        }

    def wrap_event(self, event: Json, channel: Channel) -> Json:
        return {
            "type": "event_callback",
            "team_id": self.claimed_team_id,
            "api_app_id": self.app_id,
            "event_id": self.new_id("Ev"),
            "event_time": int(self.clock.now()),
            "authorizations": [{"team_id": self.claimed_team_id, "user_id": self.bot.id, "is_bot": True}],
            "is_ext_shared_channel": channel.ext_shared,
            "event": {"channel": channel.id, "event_ts": self.new_ts(), **event},
        }

    def events_for(self, message: Message, previous: Json | None = None) -> list[Json]:
        """What the app hears of a new message or, given how it was before, of an edit or a deletion."""
        channel, author = self.channels[message.channel], self.users[message.user]
        if self.bot.id not in channel.members or message.only_for:
            return []
        current = message_json(self, message) | {"team": self.team_of(author)}
        current |= present(user_team=channel.ext_shared and self.team_of(author))
        if previous is None:
            event = current | present(subtype=message.files and "file_share") | {"event_ts": message.ts}
        else:
            event = {"type": "message", "hidden": True, "ts": self.new_ts(), "previous_message": previous}
            if message.deleted and "reply_count" not in current:
                event |= {"subtype": "message_deleted", "deleted_ts": message.ts}
            else:  # A deleted root with replies is changed into a tombstone.
                event |= {"subtype": "message_changed", "message": current}
        events = {f"message.{channel.family}": event | {"channel_type": channel.type}}
        if self.bot.id in message.mentions and channel.direct != "im" and not message.deleted:
            events["app_mention"] = current | {"type": "app_mention"}
            self._mention_first = not self._mention_first  # Slack promises no order, so take turns.
        names = sorted(events.keys() & self.settings.events, reverse=not self._mention_first)
        return [self.wrap_event(events[name], channel) for name in names]

    def echo(self, message: Message, previous: Json | None = None) -> None:
        """An app hears of its own messages too."""
        for payload in self.events_for(message, previous):
            self.delivery.in_background(self.delivery.send_event(payload))

    async def announce(self, payloads: list[Json]) -> list[Ack]:
        repeated = payloads[: self.faults.repeat_events]
        self.faults.repeat_events -= len(repeated)
        acks = await asyncio.gather(*map(self.delivery.send_event, payloads))
        return acks + [await self.delivery.send("events_api", again, 1, "timeout") for again in repeated]
