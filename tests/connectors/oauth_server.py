"""A real OAuth server and the MCP server that it guards, both from the MCP SDK, on loopback."""

import asyncio
import secrets
import socket
from contextlib import asynccontextmanager

import httpx2
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken

from tests.connectors.conftest import until


class Issues:
    """The SDK's routes check PKCE, clients and redirect addresses. Codes and refresh tokens work once."""

    def __init__(self, base, registers):
        self.base, self.url = base, f"{base}/mcp"
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.signing_in, self.issued, self.seen, self.filed = None, [], [], []
        auth = AuthSettings(
            issuer_url=base,
            resource_server_url=self.url,
            validate_token_resource=True,
            client_registration_options=ClientRegistrationOptions(enabled=registers),
            revocation_options=RevocationOptions(enabled=True),
        )
        self.server = MCPServer(
            "issues", instructions="Search first.", auth=auth, auth_server_provider=self, log_level="ERROR"
        )

        @self.server.tool()
        def mine() -> str:
            return f"The issues of {get_access_token().subject}, by {get_access_token().token}."

        @self.server.tool()
        def file(title: str) -> str:
            self.filed.append((get_access_token().subject, title))
            return "Filed."

    async def browse(self, url, name):
        """Signs in as a browser would, and returns the address that it is sent on to, without going there."""
        self.signing_in = name
        async with httpx2.AsyncClient() as browser:
            return (await browser.get(url)).headers["location"]

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_urlsafe()
        given = params.model_dump(exclude={"state"}) | {"scopes": params.scopes or []}
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, subject=self.signing_in, expires_at=2**40, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.get(code)

    async def exchange_authorization_code(self, client, code):
        return self._issue(self.codes.pop(code.code))

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        return self._issue(self.refresh.pop(token.token))

    async def load_access_token(self, token):
        if found := self.access.get(token):
            self.seen.append(found.subject)
        return found

    async def revoke_token(self, token):
        self.revoke(token.subject)

    def revoke(self, name):
        self.access = {key: each for key, each in self.access.items() if each.subject != name}
        self.refresh = {key: each for key, each in self.refresh.items() if each.subject != name}

    def _issue(self, grant):
        access, refresh = secrets.token_urlsafe(), secrets.token_urlsafe()
        about = grant.model_dump(include={"client_id", "scopes", "resource", "subject"})
        self.access[access] = AccessToken(token=access, **about)
        self.refresh[refresh] = RefreshToken(token=refresh, **about)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3_600)


@asynccontextmanager
async def serving_issues(registers=True):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        issues = Issues(f"http://127.0.0.1:{listener.getsockname()[1]}", registers)
        server = uvicorn.Server(uvicorn.Config(issues.server.streamable_http_app(), log_config=None))
        task = asyncio.create_task(server.serve([listener]))
        await until(lambda: server.started)
        try:
            yield issues
        finally:
            server.should_exit = True
            await task
