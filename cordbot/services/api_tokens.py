"""Makes, lists, revokes and recognises the tokens of the HTTP API. Only an operator manages them."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from cordbot.errors import Refused
from cordbot.records import ApiToken
from cordbot.store import api_tokens
from cordbot.store.database import Database

PREFIX = "cord_"


@dataclass(frozen=True)
class ApiTokens:
    database: Database

    async def create(self, name: str, person: str, channels: Sequence[str], now: float) -> str:
        """Returns the secret, which is not kept."""
        if not re.fullmatch(r"\w[\w.-]{0,39}", name):
            raise Refused("A token's name has up to 40 letters, digits, dots, dashes and underscores.")
        token = ApiToken(secrets.token_hex(6), name, person, tuple(dict.fromkeys(channels)), now)
        secret = PREFIX + secrets.token_urlsafe(32)
        if not await self.database.write(
            lambda each: api_tokens.add(each.connection, token, _digest(secret))
        ):
            raise Refused(f"There is already a token named {name}. Revoke it, or choose another name.")
        return secret

    async def listed(self) -> list[ApiToken]:
        return await self.database.read(api_tokens.listed)

    async def revoke(self, name: str) -> None:
        if not await self.database.write(lambda transaction: api_tokens.remove(transaction.connection, name)):
            raise Refused(f"There is no token named {name!r}. `cordbot token list` shows them.")

    async def find(self, secret: str) -> ApiToken | None:
        return await self.database.read(partial(api_tokens.with_digest, digest=_digest(secret)))

    async def exist(self) -> bool:
        return await self.database.read(api_tokens.exist)


def _digest(secret: str) -> str:
    """A secret has 256 random bits, so a fast hash without salt is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
