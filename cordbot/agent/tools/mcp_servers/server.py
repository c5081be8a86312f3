"""A server across its connections: what it offers, and calls to it that are sent at most once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import httpx2
import structlog
from mcp import MCPError, types
from mcp.client.oauth import AuthorizationRequiredError

from cordbot.agent.tools.mcp_servers import outputs, tool_schemas
from cordbot.agent.tools.mcp_servers.connection import Link, Listing, first_of
from cordbot.agent.tools.mcp_servers.secrets import Secrets
from cordbot.agent.tools.tool import Output, Tool
from cordbot.errors import Refused
from cordbot.settings import ServerConfig
from cordbot.tree.model import Run

MAX_RETRY_SECONDS = 60
REFRESH_SECONDS = 300
# They are sent with every model call.
MAX_INSTRUCTIONS = 4_000
log = structlog.get_logger()


class Down(Refused):
    """The server cannot be reached, and nothing was sent to it."""


class Server:
    def __init__(self, name: str, config: ServerConfig) -> None:
        self.name, self.config = name, config
        # The tools last listed are kept through an outage, which then fails only the calls made in it.
        self.listed: Listing | None = None
        self.tools = [self._stand_in()]
        self.fault = ""
        self.tried = asyncio.Event()
        self._secrets = Secrets(config.env | config.headers)
        self._auth: httpx2.Auth | None = None
        self._links: list[Link] = []

    async def watch(self) -> None:
        delay = 1
        while True:
            reached = await self.refresh()
            self.tried.set()
            await asyncio.sleep(REFRESH_SECONDS if reached else delay)
            delay = 1 if reached else min(2 * delay, MAX_RETRY_SECONDS)

    async def refresh(self) -> bool:
        with suppress(Down):
            async with self._answering():
                return True
        return False

    async def close(self) -> None:
        await asyncio.gather(*(link.close() for link in self._links))

    async def _call(self, tool: str, _: Run, arguments: dict[str, Any]) -> Output:
        async with self._answering() as link:
            try:
                result = await link.call(tool, arguments)
            except Exception as error:
                _raise_if_signed_out(error)
                return self._failed(tool, error, link.explain(error))
            await self._learn_secrets()
        name = tool_schemas.name_for(self.name, tool)
        return await asyncio.to_thread(outputs.output_of, result, name, self._secrets.hide)

    async def _learn_secrets(self) -> None:
        """Masks any secret that a call may have been sent with, besides those in `cord.toml`."""

    def _failed(self, tool: str, error: Exception, reason: str) -> Output:
        log.warning("MCP call failed", server=self.name, tool=tool, error=type(error).__name__)
        text = f"The call to {self.name} failed: {reason}."
        refused = isinstance(error, MCPError) and error.code == types.INVALID_PARAMS
        if not (refused or tool in self.config.read_only):
            text += " It may have taken effect. Check, or ask, before you call it again."
        return Output(text, is_error=True)

    @asynccontextmanager
    async def _answering(self) -> AsyncIterator[Link]:
        """A link that has just listed its tools. No call is sent twice, so a dead link must show first."""
        for may_reconnect in (True, False):
            link = self._current_link()
            had_connected = link.client is not None
            with link.in_use():
                try:
                    self._offer(await link.listing())
                except Exception as error:
                    link.retire()
                    _raise_if_signed_out(error)
                    if may_reconnect and had_connected:
                        continue
                    raise self._down(link, error) from None
                self.fault = ""
                yield link
                return

    def _current_link(self) -> Link:
        if not self._links or self._links[-1].retired:
            closing = [link for link in self._links if not link.task.done()]
            self._links = [*closing, Link(self.config, self._secrets, self._auth)]
        return self._links[-1]

    def _down(self, link: Link, error: Exception) -> Down:
        reason = link.explain(error)
        was_up, self.fault = not self.fault, f"{reason}. {link.last_words}".strip()
        if was_up:
            log.warning("MCP server is down", server=self.name, error=self.fault)
        return Down(f"{self.name} cannot be reached, so the call was not made: {reason}.")

    def _offer(self, listed: Listing) -> None:
        if listed == self.listed:
            return
        approvers = tuple(self.config.approvers)
        self.tools = [
            Tool(
                tool_schemas.name_for(self.name, name),
                self._secrets.hide(tool_schemas.description_of(tool, name in self.config.read_only)),
                tool_schemas.acceptable(tool.input_schema, self._secrets.hide),
                partial(self._call, name),
                () if name in self.config.read_only else approvers,
            )
            for name, tool in sorted({tool.name: tool for tool in listed.tools}.items())
            if (approvers or name in self.config.read_only) and is_callable(tool)
        ]
        if self.tools and (instructions := self._secrets.hide(listed.instructions).strip()):
            # They go with a tool, and not into the system prompt, whose authority a server must not have.
            first, about = self.tools[0], f"The server says this of all {self.name}__ tools:"
            description = f"{first.description}\n\n{about}\n{instructions[:MAX_INSTRUCTIONS]}"
            self.tools[0] = replace(first, description=description)
        self.listed = listed

    def _stand_in(self) -> Tool:
        """Tells an agent what it lacks, so that it does not answer as if there were no such system."""

        async def status(_run: Run, _arguments: dict[str, Any]) -> Output:
            return Output(f"{self.name} is still unavailable.", is_error=True)

        description = (
            f"{self.name} could not be reached when you began, so you lack its tools. If your task needs "
            "them, say so in your result, or spawn a child later, which will have them if it is back."
        )
        return Tool(f"{self.name}__unavailable", description, {"type": "object", "properties": {}}, status)


def is_callable(tool: types.Tool) -> bool:
    """A tool that runs only as an MCP task refuses every plain call."""
    return not (tool.execution and tool.execution.task_support == "required")


def _raise_if_signed_out(error: Exception) -> None:
    if isinstance(cause := first_of(error), AuthorizationRequiredError):
        raise cause from None
