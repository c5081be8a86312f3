"""What admins have set for a channel in chat. Every change is a row, and the newest is in force."""

from sqlalchemy import Connection, bindparam, insert, literal_column, select

from cordbot.settings import ChannelConfig, ChannelOverrides, Config, SettingsChange
from cordbot.store.statements import PreparedStatement
from cordbot.store.tables import channel_settings

_NEWEST_FIRST = (
    select(channel_settings)
    .where(channel_settings.c.channel == bindparam("channel"))
    .order_by(channel_settings.c.version.desc())
)
_newest = PreparedStatement(
    _NEWEST_FIRST.with_only_columns(channel_settings.c.state).limit(literal_column("1"))
)


def effective(connection: Connection, config: Config, channel: str) -> ChannelConfig:
    rows = _newest(connection, {"channel": channel})
    in_file = config.channel(channel)
    return ChannelOverrides.model_validate_json(rows[0][0]).applied_to(in_file) if rows else in_file


def history(connection: Connection, channel: str, limit: int) -> list[SettingsChange]:
    """Returns the latest changes, newest first."""
    return [
        SettingsChange(
            row.version, row.author, row.changed_at, ChannelOverrides.model_validate_json(row.state)
        )
        for row in connection.execute(_NEWEST_FIRST.limit(limit), {"channel": channel})
    ]


def add(connection: Connection, channel: str, change: SettingsChange) -> None:
    row = {"version": change.version, "author": change.author, "changed_at": change.at}
    state = change.overrides.model_dump_json(exclude_defaults=True)
    connection.execute(insert(channel_settings), row | {"channel": channel, "state": state})
