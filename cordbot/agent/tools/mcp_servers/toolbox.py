"""Gives each run the tools of the servers that its channel enables."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from cachetools import LRUCache

from cordbot.agent.tools.tool import Tool
from cordbot.engine.engine import Engine
from cordbot.errors import NoSuchRun, StoreError, UserError
from cordbot.findings import Finding, finding
from cordbot.settings import ServerConfig
from cordbot.tasks import cancel
from cordbot.tree.model import Run

# The MCP SDK takes a second to import, so these modules are imported only once a server is configured.
if TYPE_CHECKING:
    from cordbot.agent.tools.mcp_servers.server import Server
    from cordbot.agent.tools.mcp_servers.signed_in import SignedInServer

# A conversation keeps the tools it began with, so a slow server is worth a short wait.
START_SECONDS = 15
MAX_CACHED_ACCOUNTS = 500


class SignedInTools:
    """The tools of the servers that take a sign-in, which differ with who asked for the run."""

    def __init__(
        self, configs: Mapping[str, ServerConfig], engine: Engine, key: str, is_dm: Callable[[str], bool]
    ) -> None:
        self._configs = {name: each for name, each in configs.items() if each.sign_in}
        self._engine, self._key, self._is_dm = engine, key, is_dm
        self._servers: LRUCache[tuple[str, str], SignedInServer] = LRUCache(MAX_CACHED_ACCOUNTS)
        for name in self._configs:
            self._server(name, "nobody")  # A missing secret stops the start, and not somebody's run.

    async def load(self, run_id: str) -> None:
        """Call this before each step. Another process may have connected an account since the last one."""
        if not self._configs:
            return
        # The step meets either error itself, and knows what to do about it.
        with suppress(NoSuchRun, StoreError):
            # A first job can start before its run is committed, when only a command can see it.
            run = await self._engine.command(run_id, lambda command: command.tree.run)
            await asyncio.gather(*(self._server(name, run.requester.id).load() for name in self._configs))

    def tools_of(self, run: Run) -> list[Tool]:
        names = (name for name in run.allowed.servers if name in self._configs)
        return [tool for name in names for tool in self._server(name, run.requester.id).callable_tools]

    async def aclose(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers.values()))

    def _server(self, name: str, person: str) -> "SignedInServer":
        from cordbot.agent.tools.mcp_servers.accounts import account_of
        from cordbot.agent.tools.mcp_servers.signed_in import SignedInServer

        if (name, person) not in self._servers:
            account = account_of(self._engine, self._key, name, self._configs[name], person)
            self._servers[name, person] = SignedInServer(account, self._is_dm)
        return self._servers[name, person]


@asynccontextmanager
async def open_toolbox(
    configs: Mapping[str, ServerConfig], enabled: Collection[str], wait: float = START_SECONDS
) -> AsyncIterator[Callable[[Collection[str]], list[Tool]]]:
    """Starts the `enabled` servers that take no sign-in. What it yields gives the named servers' tools."""
    servers = {name: _server(name, configs[name]) for name in enabled if not configs[name].sign_in}

    def tools_of(names: Collection[str]) -> list[Tool]:
        return [tool for name in names if name in servers for tool in servers[name].tools]

    watchers = [asyncio.create_task(server.watch()) for server in servers.values()]
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                for server in servers.values():
                    await server.tried.wait()
        yield tools_of
    finally:
        await cancel(*watchers)
        await asyncio.gather(*(server.close() for server in servers.values()))


async def check(configs: Mapping[str, ServerConfig]) -> list[Finding]:
    """Connect to each server and list its tools, or find where it signs people in. No tool is called."""
    return list(
        await asyncio.gather(*(finding(f"mcp.{name}", _check(name, configs[name])) for name in configs))
    )


async def _check(name: str, config: ServerConfig) -> str:
    from cordbot.agent.tools.mcp_servers.accounts import check_sign_in
    from cordbot.agent.tools.mcp_servers.server import is_callable

    if config.sign_in:
        return await check_sign_in(name, config)
    server = _server(name, config)
    try:
        await server.refresh()
    finally:
        await server.close()
    if server.listed is None:
        raise UserError(f"Check [mcp.{name}]. Cannot connect: {server.fault}")
    names, free = {tool.name for tool in server.listed.tools}, set(config.read_only)
    if unknown := ", ".join(sorted(free - names)):
        raise UserError(f"read_only names {unknown}, which it lacks. It has: {', '.join(sorted(names))}.")
    tasks = {tool.name for tool in server.listed.tools if not is_callable(tool)}
    rest = "need approval" if config.approvers else "are withheld, as there are no approvers"
    left_out = f" Left out, as Cord runs no MCP tasks: {', '.join(sorted(tasks))}." if tasks else ""
    return f"{len(free - tasks)} tools are read-only; {len(names - free - tasks)} {rest}.{left_out}"


def _server(name: str, config: ServerConfig) -> "Server":
    from cordbot.agent.tools.mcp_servers.server import Server

    return Server(name, config)
