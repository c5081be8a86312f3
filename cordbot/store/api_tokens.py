"""The tokens of the HTTP API, each under the digest of its secret."""

from dataclasses import asdict, fields

from sqlalchemy import ColumnElement, Connection, delete, select

from cordbot.records import ApiToken
from cordbot.store.statements import Upsert
from cordbot.store.tables import api_tokens

_add = Upsert(api_tokens, ["name"])


def add(connection: Connection, token: ApiToken, digest: str) -> bool:
    """Returns False if the name is taken."""
    _add(connection, asdict(token) | {"digest": digest})
    return with_digest(connection, digest) is not None


def with_digest(connection: Connection, digest: str) -> ApiToken | None:
    return next(iter(listed(connection, api_tokens.c.digest == digest)), None)


def listed(connection: Connection, *conditions: ColumnElement[bool]) -> list[ApiToken]:
    query = select(*(api_tokens.c[each.name] for each in fields(ApiToken))).where(*conditions)
    rows = connection.execute(query.order_by(api_tokens.c.name))
    return [ApiToken(row.id, row.name, row.person, tuple(row.channels), row.created_at) for row in rows]


def exist(connection: Connection) -> bool:
    return connection.scalar(select(api_tokens.c.id).limit(1)) is not None


def remove(connection: Connection, name: str) -> bool:
    return bool(connection.execute(delete(api_tokens).where(api_tokens.c.name == name)).rowcount)
