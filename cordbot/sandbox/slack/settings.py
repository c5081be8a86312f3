"""What differs between workspaces and installations."""

from dataclasses import dataclass, field

SCOPES = frozenset(
    {
        *("commands", "chat:write", "app_mentions:read", "im:history", "im:write"),
        *("channels:history", "groups:history", "mpim:history"),
        *("channels:join", "channels:read", "groups:read", "im:read", "mpim:read"),
        *("users:read", "dnd:read", "usergroups:read", "files:write", "files:read"),
    }
)
EVENTS = frozenset(
    {"app_mention", "app_home_opened", "message.channels", "message.groups", "message.im", "message.mpim"}
)


@dataclass
class Settings:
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
