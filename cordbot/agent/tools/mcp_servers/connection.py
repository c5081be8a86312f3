"""One connection to a server. It lives in a task of its own, so that its failure cancels nobody."""

import asyncio
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel

from cordbot.agent.tools.mcp_servers.secrets import Secrets
from cordbot.records import MAX_FILE_BYTES
from cordbot.settings import ServerConfig

CLOSE_SECONDS = 5
KEPT_STDERR = 20_000
# Progress restarts a call's timeout, but a server that reports it for ever must not hold an agent for ever.
MAX_CALL_SECONDS = 3_600
MAX_OPENED_LINKS = 10

# The SDK's own log lines quote URLs and whatever a server printed, secrets included.
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)


class Listing(BaseModel):
    """What a server offers."""

    tools: list[types.Tool]
    instructions: str = ""


class Link(asyncio.Protocol):
    """A connection to one server. It is also the asyncio protocol that receives the server's stderr."""

    def __init__(self, config: ServerConfig, secrets: Secrets, auth: httpx2.Auth | None = None) -> None:
        self._config, self._secrets, self._auth = config, secrets, auth
        self.client: Client | None = None
        self.retired = False
        self._users = 0
        self._error: Exception = ConnectionError("the connection was closed")
        self._stderr, self._http_status = b"", 0
        self._settled = asyncio.Event()
        self._unwanted = asyncio.Event()
        self.task = asyncio.create_task(self._hold())

    async def listing(self) -> Listing:
        await self._settled.wait()
        if (client := self.client) is None:
            raise self._error
        async with asyncio.timeout(min(self._config.timeout, self._config.connect_timeout)):
            listed = await client.list_tools()
            tools = list(listed.tools)
            while listed.next_cursor:
                listed = await client.list_tools(cursor=listed.next_cursor)
                tools += listed.tools
        return Listing(tools=tools, instructions=client.instructions or "")

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        if (client := self.client) is None:
            raise self._error
        now, seconds = asyncio.get_running_loop().time, self._config.timeout
        latest = now() + max(seconds, MAX_CALL_SECONDS)

        async def extend(progress: float, total: float | None, message: str | None) -> None:
            with suppress(RuntimeError):  # Progress can arrive after the call has ended.
                limit.reschedule(min(now() + seconds, latest))

        async with asyncio.timeout(seconds) as limit:
            # `Client.call_tool` is avoided because it sends a call again after some replies.
            result = await client.session.call_tool(tool, arguments, progress_callback=extend)
        return await self._with_links_opened(client, result)

    async def _with_links_opened(self, client: Client, result: types.CallToolResult) -> types.CallToolResult:
        """Only links that the server itself gave are read, and only through it, so `read_only` holds."""

        async def read(at: int, uri: str) -> None:
            with suppress(Exception):  # The call has succeeded, so the agent gets the bare link.
                async with asyncio.timeout(self._config.timeout):
                    contents = (await client.session.read_resource(uri)).contents
                opened[at] = [types.EmbeddedResource(resource=each) for each in contents]

        opened: dict[int, list[types.EmbeddedResource]] = {}
        links = [
            (at, each.uri) for at, each in enumerate(result.content) if isinstance(each, types.ResourceLink)
        ]
        await asyncio.gather(*(read(*link) for link in links[:MAX_OPENED_LINKS]))
        content = [part for at, each in enumerate(result.content) for part in (each, *opened.get(at, ()))]
        return result.model_copy(update={"content": content})

    async def close(self) -> None:
        self.retire()
        await asyncio.gather(self.task, return_exceptions=True)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if self.retired:
                self.retire()

    def retire(self) -> None:
        """Take no more calls, and close once those under way have ended."""
        self.retired = True
        if not self._users and not self._unwanted.is_set():
            self._unwanted.set()
            if not self._settled.is_set():
                self.task.cancel()

    def explain(self, error: BaseException) -> str:
        error = first_of(error)
        reason = "it did not answer in time" if isinstance(error, TimeoutError) else str(error)
        status = f" (HTTP {self._http_status})" if self._http_status >= 400 else ""
        if self._http_status == 401 and not self._auth:
            status += '. If it wants OAuth, set sign_in = "shared" or "personal" for it in cord.toml'
        return self._secrets.hide(reason or type(error).__name__)[:2_000].rstrip(".") + status

    @property
    def last_words(self) -> str:
        return self._secrets.hide(self._stderr.decode(errors="replace")).strip()[-500:]

    def data_received(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-KEPT_STDERR:]

    async def _hold(self) -> None:
        try:
            async with asyncio.timeout(self._config.connect_timeout) as deadline, AsyncExitStack() as stack:
                transport = await (self._http(stack) if self._config.url else self._stdio(stack))
                client = Client(transport, cache=None, validate_tool_results=False)
                self.client = await stack.enter_async_context(client)
                deadline.reschedule(None)
                self._settled.set()
                await self._unwanted.wait()
                deadline.reschedule(asyncio.get_running_loop().time() + CLOSE_SECONDS)
        except Exception as error:
            self._error = error
        finally:
            self.client, self.retired = None, True
            self._settled.set()

    async def _http(self, stack: AsyncExitStack) -> Any:
        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._http_status = response.status_code

        fill = self._secrets.fill
        headers = {name: fill(value) for name, value in self._config.headers.items()}
        http = httpx2.AsyncClient(
            headers=headers, auth=self._auth, timeout=None, event_hooks={"response": [note_status]}
        )
        return streamable_http_client(
            fill(self._config.url),
            http_client=await stack.enter_async_context(http),
            max_sse_event_size=2 * MAX_FILE_BYTES,
            keep_open_on_network_error=True,
        )

    async def _stdio(self, stack: AsyncExitStack) -> Any:
        config, fill = self._config, self._secrets.fill
        words = [config.command, *map(fill, config.args)]
        command, *args = words if config.cwd else map(anchored, words)
        parameters = StdioServerParameters(
            command=command,
            args=args,
            # The SDK adds only the likes of PATH and HOME.
            env={name: fill(value) for name, value in config.env.items()},
            # It runs in another folder, since many servers load any `.env`, and ours holds the tokens.
            cwd=config.cwd or stack.enter_context(tempfile.TemporaryDirectory(prefix="cord-mcp-")),
        )
        reading, writing = os.pipe()
        errlog = stack.enter_context(os.fdopen(writing, "w"))
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: self, os.fdopen(reading, "rb"))
        stack.callback(pipe.close)
        return stdio_client(parameters, errlog)


def first_of(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def anchored(word: str) -> str:
    """A relative path, made to work from another folder. A bare word may be a command, so it stays."""
    is_path = ("/" in word or "." in word) and os.access(word, os.F_OK)
    return str(Path(word).absolute()) if is_path else word
