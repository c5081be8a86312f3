"""What admins have set for a channel in chat. Every change is a row, and the newest is in force."""

from sqlalchemy import Connection, bindparam, literal_column, select

from cordbot.settings import ChannelConfig, ChannelOverrides, Config
from cordbot.store.statements import PreparedStatement
from cordbot.store.tables import channel_settings

_newest = PreparedStatement(
    select(channel_settings.c.state)
    .where(channel_settings.c.channel == bindparam("channel"))
    .order_by(channel_settings.c.version.desc())
    .limit(literal_column("1"))
)


def effective(connection: Connection, config: Config, channel: str) -> ChannelConfig:
    rows = _newest(connection, {"channel": channel})
    in_file = config.channel(channel)
    return ChannelOverrides.model_validate_json(rows[0][0]).applied_to(in_file) if rows else in_file
