"""Connecting and disconnecting the accounts with which agents use company tools."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cordbot.errors import NoSuchRun, Refused
from cordbot.services.access import check_full_member
from cordbot.services.runs import Runs
from cordbot.services.workspace import Member
from cordbot.settings import ServerConfig
from cordbot.store import sign_ins
from cordbot.tree import accounts

if TYPE_CHECKING:
    from cordbot.agent.tools.mcp_servers.accounts import Account


@dataclass(frozen=True)
class Connection:
    server: str
    is_shared: bool
    is_connected: bool
    may_change: bool


@dataclass(frozen=True)
class SignIns:
    runs: Runs
    token_key: str

    @property
    def servers(self) -> dict[str, ServerConfig]:
        return {name: each for name, each in self.runs.config.mcp.items() if each.sign_in}

    def named(self, typed: str) -> str | None:
        return next((name for name in self.servers if name.casefold() == typed.casefold()), None)

    def is_shared(self, server: str) -> bool:
        return self.servers[server].sign_in == "shared"

    async def listed(self, by: Member) -> list[Connection]:
        check_full_member(by)
        return [
            Connection(
                name,
                self.is_shared(name),
                await self._account(by, name).is_connected(),
                by.admin or not self.is_shared(name),
            )
            for name in sorted(self.servers)
        ]

    def check_may_change(self, by: Member, server: str) -> None:
        check_full_member(by)
        if server not in self.servers:
            raise Refused("That tool no longer takes a sign-in. `/cord connect` lists those that do.")
        if self.is_shared(server) and not by.admin:
            raise Refused(f"The {server} account is shared, so only an admin can connect or disconnect it.")

    async def begin(self, by: Member, server: str) -> str:
        """Returns the address at which they sign in. Only they can finish what it starts, and only once."""
        self.check_may_change(by, server)
        return await self._account(by, server).begin(by.id)

    async def finish(self, by: Member, server: str, address: str) -> None:
        """Takes the address that their browser was sent to, and lets the runs that waited for it go on."""
        self.check_may_change(by, server)
        await self._account(by, server).finish(by.id, address)
        owner, whose = self.runs.owner, None if self.is_shared(server) else by.id
        for run_id in await self.runs.engine.database.read(
            lambda c: sign_ins.runs_with_decisions(c, owner, whose)
        ):
            with suppress(NoSuchRun):
                await self.runs.change(run_id, lambda command: accounts.signed_in(command.tree, server))

    async def disconnect(self, by: Member, server: str) -> bool:
        """Returns whether the server confirmed that Cord's access is revoked."""
        self.check_may_change(by, server)
        return await self._account(by, server).disconnect()

    def _account(self, by: Member, server: str) -> "Account":
        from cordbot.agent.tools.mcp_servers.accounts import account_of  # The SDK takes a second to import.

        return account_of(self.runs.engine, self.token_key, server, self.servers[server], by.id)
