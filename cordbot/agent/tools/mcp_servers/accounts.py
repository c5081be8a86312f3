"""The accounts that people have signed in to servers with. The MCP SDK does the OAuth."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from mcp.client import oauth
from pydantic import ValidationError

from cordbot.agent.tools.mcp_servers.connection import Link, Listing
from cordbot.agent.tools.mcp_servers.secrets import Secrets
from cordbot.engine.engine import Engine
from cordbot.errors import Refused
from cordbot.settings import ServerConfig
from cordbot.store import sign_ins
from cordbot.store.database import Transaction
from cordbot.tree.text import one_line

SHARED = "shared"
# Nothing listens here. The browser stops at this address, and the person who signed in pastes it into Slack,
# which proves who they are. A public callback could not tell who had been sent the link.
REDIRECT_URI = "http://localhost:47651/cord/{issuer_hash}/callback"
NONCE_BYTES = 12
_WHY_NOT = {
    "access_denied": "Access was declined, so nothing is connected.",
    "wrong_user": "That address is from somebody else's sign-in.",
    "wrong_session": "That address is from somebody else's sign-in.",
    "wrong_server": "That address is from a sign-in to another tool.",
    "unknown_state": "That is not the address of a sign-in that is under way. Copy all of it.",
}


class Vault:
    """The SDK's `OAuthStore` for one holder. A value opens only with the key, and only in its own row."""

    def __init__(self, engine: Engine, secret: str, holder: str) -> None:
        self._database, self._clock, self.holder = engine.database, engine.clock, holder
        self._cipher = AESGCM(hashlib.sha256(secret.encode()).digest())

    async def get(self, key: oauth.StoreKey | str, /) -> str | None:
        name, now = str(key), self._clock.now()
        return self._opened(name, await self._database.read(lambda c: sign_ins.value_of(c, name, now)))

    async def compare_and_set(
        self, key: oauth.StoreKey | str, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        name, now = str(key), self._clock.now()

        def swap(transaction: Transaction) -> bool:
            self._database.lock(transaction, f"sign_in:{name}")
            if self._opened(name, sign_ins.value_of(transaction.connection, name, now)) != expected:
                return False
            sealed = None if value is None else self._sealed(name, value)
            sign_ins.put(transaction.connection, name, self.holder, sealed, now, ttl)
            return True

        return await self._database.write(swap)

    def _sealed(self, name: str, value: str) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, value.encode(), name.encode())

    def _opened(self, name: str, sealed: bytes | None) -> str | None:
        """What another key sealed counts as absent, so its holder is asked to sign in again."""
        if sealed is None:
            return None
        try:
            return self._cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], name.encode()).decode()
        except InvalidTag:
            return None


class Account:
    """One person's account on one server, or the one that everybody shares."""

    def __init__(self, name: str, config: ServerConfig, vault: Vault) -> None:
        self.name, self.config, self._vault = name, config, vault
        self.secrets = _secrets(config)
        self.auth = _auth(name, config, self.secrets, vault, vault.holder)
        self._listing_key = f"{oauth.StoreKey.user_prefix(vault.holder)}tools/{name}"

    async def is_connected(self) -> bool:
        return (await self.auth.status()).state == "authorized"

    async def begin(self, person: str) -> str:
        """Returns the address at which this person signs in."""
        with _explaining_errors(self.name, self.secrets):
            return (await self.auth.start_authorization(session_id=person)).url

    async def finish(self, person: str, address: str) -> None:
        with _explaining_errors(self.name, self.secrets):
            result = await self.auth.finish_authorization(address, session_id=person)
        if result.repeated:
            raise Refused("That address has been used already.")
        link = Link(self.config, self.secrets, self.auth)
        try:
            await self.keep(await link.listing())
        except Exception:
            await self.keep(None)  # The first run that needs the tools lists them, or says why it cannot.
        finally:
            await link.close()

    async def disconnect(self) -> bool:
        """Returns whether the server confirmed that the tokens are revoked."""
        await self.keep(None)
        with _explaining_errors(self.name, self.secrets):
            return await self.auth.delete_tokens()

    async def listing(self) -> Listing | None:
        """The tools as last listed. They are stored so that offering them sends the server nothing."""
        try:
            return Listing.model_validate_json(await self._vault.get(self._listing_key) or "")
        except ValidationError:
            return None

    async def keep(self, listing: Listing | None) -> None:
        old = await self._vault.get(self._listing_key)
        new = listing.model_dump_json(by_alias=True) if listing else None
        if old != new:
            await self._vault.compare_and_set(self._listing_key, old, new, None)


def account_of(engine: Engine, key: str, name: str, config: ServerConfig, person: str) -> Account:
    """The account that this person's runs use on that server."""
    return Account(name, config, Vault(engine, key, SHARED if config.sign_in == "shared" else person))


async def check_sign_in(name: str, config: ServerConfig) -> str:
    """Reads the server's OAuth metadata. It registers no client and uses nobody's account."""
    secrets = _secrets(config)
    with _explaining_errors(name, secrets):
        found = await _auth(name, config, secrets, oauth.InMemoryOAuthStore(), SHARED).discover()
    issuer = found.authorization_server.issuer
    if not (config.client_id or found.authorization_server.registration_endpoint):
        raise _needs_own_app(name, issuer)
    who = "An admin signs in" if config.sign_in == "shared" else "Each person signs in"
    return f"{who} at {issuer}, with `/cord connect {name}`."


def _secrets(config: ServerConfig) -> Secrets:
    return Secrets(config.headers | {"client_secret": config.client_secret})


def _auth(
    name: str, config: ServerConfig, secrets: Secrets, store: oauth.OAuthStore, holder: str
) -> oauth.UserAuth:
    url, client = secrets.fill(config.url), None
    if config.client_id:
        client = oauth.RegisteredClient(
            issuer=config.issuer,
            client_id=secrets.fill(config.client_id),
            client_secret=secrets.fill(config.client_secret) or None,
        )
    settings = oauth.ServerSettings(
        client=client, issuer=config.issuer or None, scopes=config.scopes, redirect_uri=REDIRECT_URI
    )
    return oauth.OAuthApp("Cord", store=store, server_settings={url: settings}).auth(
        url, user_id=holder, account=name
    )


def _needs_own_app(name: str, issuer: str) -> Refused:
    redirect = REDIRECT_URI.format(issuer_hash=oauth.issuer_hash(issuer))
    return Refused(
        f"{name} needs an OAuth app of your own. An admin can register one there with the redirect address "
        f'{redirect} and set issuer = "{issuer}", client_id and client_secret under [mcp.{name}].'
    )


@contextmanager
def _explaining_errors(name: str, secrets: Secrets) -> Iterator[None]:
    try:
        yield
    except oauth.PreRegistrationRequiredError as error:
        raise _needs_own_app(name, error.issuer) from None
    except oauth.OAuthError as error:
        said = one_line(secrets.hide(str(error)), 300).rstrip(".")
        raise Refused(_WHY_NOT.get(error.reason, f"Cannot sign in to {name}: {said}.")) from None
