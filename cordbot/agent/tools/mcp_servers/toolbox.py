"""Gives each channel the tools of the servers that it enables."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from cordbot.agent.tools.tool import Tool
from cordbot.findings import Finding
from cordbot.settings import ServerConfig
from cordbot.tasks import cancel

if TYPE_CHECKING:
    from cordbot.agent.tools.mcp_servers.server import Server

# A conversation keeps the tools it began with, so a slow server is worth a short wait.
START_SECONDS = 15


@asynccontextmanager
async def open_toolbox(
    configs: Mapping[str, ServerConfig], enabled: Collection[str], wait: float = START_SECONDS
) -> AsyncIterator[Callable[[Sequence[str]], list[Tool]]]:
    """Starts only the `enabled` servers. What it yields gives the tools of the servers that it is given."""
    servers = {name: _server(name, configs[name]) for name in enabled}

    def tools_of(names: Sequence[str]) -> list[Tool]:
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
    """Connect to each server and list its tools. None is called."""
    return list(await asyncio.gather(*(_check(_server(name, each)) for name, each in configs.items())))


async def _check(server: "Server") -> Finding:
    try:
        await server.refresh()
    finally:
        await server.close()
    subject = f"mcp.{server.name}"
    if server.listed is None:
        return Finding(subject, False, f"Check [mcp.{server.name}]. Cannot connect: {server.fault}")
    names, free = {tool.name for tool in server.listed}, set(server.config.read_only)
    if unknown := ", ".join(sorted(free - names)):
        text = f"read_only names {unknown}, which it lacks. It has: {', '.join(sorted(names))}."
        return Finding(subject, False, text)
    rest = "need approval" if server.config.approvers else "are withheld, as there are no approvers"
    return Finding(subject, True, f"{len(free)} tools are read-only; {len(names - free)} {rest}.")


def _server(name: str, config: ServerConfig) -> "Server":
    from cordbot.agent.tools.mcp_servers.server import Server  # The SDK takes a second to import.

    return Server(name, config)
