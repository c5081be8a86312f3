"""A server as one account sees it. Nothing is sent with that account until the run may use it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from mcp.client.oauth import AuthorizationRequiredError

from cordbot.agent.tools.mcp_servers.accounts import Account
from cordbot.agent.tools.mcp_servers.server import Server
from cordbot.agent.tools.tool import Output, Tool
from cordbot.errors import Refused, StoreError
from cordbot.settings import OWNER_PREFIX
from cordbot.tree import accounts
from cordbot.tree.accounts import AccountNeeded
from cordbot.tree.model import Run


class SignedInServer(Server):
    def __init__(self, account: Account, is_dm: Callable[[str], bool]) -> None:
        super().__init__(account.name, account.config)
        self._account, self._is_dm = account, is_dm
        self._secrets, self._auth = account.secrets, account.auth

    @property
    def callable_tools(self) -> list[Tool]:
        """Agents that began before the account was connected still have only the tool that connects it."""
        return [*self.tools, replace(self._stand_in(), is_offered=False)] if self.listed else self.tools

    async def load(self) -> None:
        if listing := await self._account.listing():
            self._offer(listing)
        else:
            self.listed, self.tools = None, [self._stand_in()]

    async def _call(self, tool: str, run: Run, arguments: dict[str, Any]) -> Output:
        return await self._with_account(run, partial(super()._call, tool, run, arguments))

    async def _with_account(self, run: Run, send: Callable[[], Awaitable[Output]]) -> Output:
        is_shared, listed = self.config.sign_in == "shared", self.listed
        if self.name in run.accounts_refused:
            raise Refused(f"People chose to go on without {self.name}. Report what that left undone.")
        if not await self._account.is_connected():
            return self._signed_out(run, is_shared)
        if not (is_shared or accounts.may_use(run, self.name, self._is_dm)):
            return Output("", needs=AccountNeeded("consent", self.name))
        try:
            output = await send()
        except AuthorizationRequiredError as error:
            if error.reason == "insufficient_scope":
                fix = f"An admin can add it to scopes in [mcp.{self.name}]. Then connect again."
                raise Refused(f"The {self.name} account lacks a permission for that. {fix}") from None
            return self._signed_out(run, is_shared)
        finally:
            for link in self._links:  # A connection for each person would otherwise stay open.
                link.retire()
        if self.listed and self.listed != listed:
            with suppress(StoreError):  # The call has taken effect, and must not be reported as failed.
                await self._account.keep(self.listed)
        return output

    def _signed_out(self, run: Run, is_shared: bool) -> Output:
        if run.owner.startswith(OWNER_PREFIX):
            raise Refused(f"{self.name} is not connected. Outside Slack, only a shared account can be used.")
        return Output("", needs=AccountNeeded("sign_in", self.name, is_shared))

    async def _learn_secrets(self) -> None:
        if tokens := await self._account.auth.get_tokens():
            self._secrets.add(tokens.access_token, "[token]")

    def _stand_in(self) -> Tool:
        async def list_tools() -> Output:
            async with self._answering():
                return Output(f"You now have {self.name}'s tools.", changes_tools=True)

        async def connect(run: Run, _arguments: dict[str, Any]) -> Output:
            return await self._with_account(run, list_tools)

        description = f"Get {self.name}'s tools. A person must sign in, so call it only if you need them."
        return Tool(f"{self.name}__connect", description, {"type": "object", "properties": {}}, connect)
