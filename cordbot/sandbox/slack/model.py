"""The things in a workspace, as plain data that tests may read and change."""

import copy
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from . import content
from .content import Control, Json, NameOf

CANVAS = "application/vnd.slack-docs"


@dataclass(eq=False)
class User:
    id: str
    name: str
    team_id: str
    title: str = ""
    tz: str | None = "UTC"
    admin: bool = False
    guest: bool = False
    bot: bool = False
    deleted: bool = False
    external: bool = False
    dnd: bool | tuple[float, float] = False  # True until changed, or a window in the clock's seconds.

    @property
    def mention(self) -> str:
        return f"<@{self.id}>"

    @property
    def bot_id(self) -> str:
        return f"B{self.id[1:]}"


@dataclass(eq=False)
class Group:
    id: str
    handle: str
    members: set[str]


@dataclass(eq=False)
class File:
    id: str
    name: str
    user: str
    mimetype: str
    content: bytes = field(default=b"", repr=False)
    title: str = ""
    channels: set[str] = field(default_factory=set)
    given_to_bot: bool = False  # Through a form.
    stub: bool = False  # Messages carry only its id, as with Slack Connect.
    external_url: str | None = None  # Kept by another service, which `url_private` then points at.
    withheld: Literal["tombstone", "hidden_by_limit"] | None = None  # Deleted, or too old for a free plan.
    upload: Literal["awaited", "received", "complete"] = "complete"


@dataclass(frozen=True)
class Ack:
    """How the app took a payload. `error` is timeout, not_connected, outage or http_<status>."""

    error: str | None = None
    payload: Json = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def errors(self) -> dict[str, str]:
        """A form's errors, by block id."""
        return dict(self.payload.get("errors", {}))


@dataclass(eq=False, kw_only=True)
class Surface:
    blocks: list[Json] = field(default_factory=list, repr=False)
    # What each person has typed or ticked: user id, then (block id, action id).
    entered: dict[str, dict[tuple[str, str], Any]] = field(default_factory=dict, repr=False)
    name_of: NameOf = field(default=str, repr=False)

    @property
    def controls(self) -> list[Control]:
        return [Control(block, element) for block in self.blocks for element in content.elements(block)]

    @property
    def buttons(self) -> list[str]:
        return [control.label for control in self.controls if control.type == "button"]

    @property
    def inputs(self) -> list[str]:
        return [control.label for control in self.controls if control.is_input]

    @property
    def plain(self) -> str:
        return content.visible_text(self.blocks, self.name_of)

    def snapshot(self) -> Self:
        """As it looks now, in a client that will miss later edits. It can still be clicked."""
        return copy.copy(self)  # Edits replace `blocks` and never change it in place.


@dataclass(eq=False, kw_only=True)
class Message(Surface):
    channel: str
    user: str
    ts: str
    text: str = ""
    thread_ts: str | None = None
    broadcast: bool = False
    only_for: str | None = None  # The one reader of an ephemeral message.
    metadata: Json | None = field(default=None, repr=False)
    files: list[File] = field(default_factory=list)
    # As Slack sends them: pasted tables, forwards, link previews and apps' cards.
    attachments: list[Json] = field(default_factory=list, repr=False)
    # Laid over its JSON, for Slack's rarer shapes. None takes a field out.
    overrides: Json = field(default_factory=dict, repr=False)
    edits: int = 0
    edited_ts: str | None = field(default=None, repr=False)
    deleted: bool = False
    mentions: set[str] = field(default_factory=set, repr=False)  # Live in it now, whether notified or not.
    pings: set[str] = field(default_factory=set)  # Notified when it was posted.
    unfurled: set[str] = field(default_factory=set)  # Fetched by Slack, at posting or on an edit.
    acks: list[Ack] = field(default_factory=list, repr=False)  # For the events of a person's last action.

    @property
    def plain(self) -> str:
        """With blocks, `text` shows only in notifications."""
        body = super().plain if self.blocks else content.shown(self.text, self.name_of)
        return "\n".join(filter(None, [body, *(file.name for file in self.files)]))


@dataclass(eq=False, kw_only=True)
class View(Surface):
    id: str
    user: str
    hash: str = ""
    definition: Json = field(default_factory=dict, repr=False)  # As the app sent it.
    errors: dict[str, str] = field(default_factory=dict)  # By input label.

    @property
    def title(self) -> str:
        return str(self.definition.get("title", {}).get("text", ""))

    @property
    def plain(self) -> str:
        return "\n".join(filter(None, [self.title, super().plain, *self.errors.values()]))


@dataclass(eq=False)
class Channel:
    id: str
    name: str
    members: set[str]  # User ids, the bot's included.
    private: bool = False
    archived: bool = False
    ext_shared: bool = False
    read_only: bool = False  # Posts get restricted_action.
    direct: Literal["im", "mpim"] | None = None
    history: dict[str, Message] = field(default_factory=dict, repr=False)  # By ts; replies and deleted too.

    @property
    def type(self) -> str:
        return self.direct or ("group" if self.private else "channel")

    @property
    def family(self) -> str:
        """Its name in scopes and event subscriptions."""
        return self.direct or f"{self.type}s"


@dataclass
class Call:
    """One request from the app. `outcome` is ok, Slack's error code or warning, or the fault it met."""

    method: str
    args: Json
    outcome: str = "ok"
    detail: str = ""
    invalid: bool = False
    result: Json = field(default_factory=dict, repr=False)


SCOPES = frozenset(
    {
        *("commands", "chat:write", "app_mentions:read", "im:history", "im:write"),
        *("channels:history", "groups:history", "mpim:history", "reactions:read"),
        *("channels:join", "channels:read", "groups:read", "im:read", "mpim:read"),
        *("users:read", "dnd:read", "usergroups:read", "files:write", "files:read"),
    }
)
EVENTS = frozenset(
    {
        *("app_mention", "app_home_opened", "reaction_added"),
        *("message.channels", "message.groups", "message.im", "message.mpim"),
    }
)


@dataclass
class WorkspaceSettings:
    """What differs between workspaces and installations."""

    scopes: set[str] = field(default_factory=lambda: set(SCOPES))
    events: set[str] = field(default_factory=lambda: set(EVENTS))
    rate_limits: bool = True
    paid_plan: bool = True  # User groups need one.
    uploads_allowed: bool = True
    share_delay: float = 0.05  # From an upload's completion until its message appears.
    home_enabled: bool = True
    bots_read_threads: bool = True
    distributed_app: bool = False  # Outside the Marketplace: history is one page of 15 a minute.
    edit_window: float | None = None
    # Real seconds, whatever the clock says.
    ack_timeout: float = 3
    trigger_lifetime: float = 3
