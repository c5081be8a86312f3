"""The MCP server on loopback through which programs work their nodes. A token stands for one step."""

import asyncio
import base64
import secrets
import socket
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import quote

import uvicorn
from mcp import types
from mcp.server import Server, ServerRequestContext
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from cordbot.agent.external_agents.step import Reply, Step
from cordbot.agent.providers import Media

# Claude Code otherwise moves a long result to a file, which it has no tool to read.
_KEEP_WHOLE = {"anthropic/maxResultSizeChars": 500_000}


def listed(definitions: Iterable[dict[str, Any]]) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[types.Tool(**each, _meta=_KEEP_WHOLE) for each in definitions])


def result(reply: Reply) -> types.CallToolResult:
    content = [types.TextContent(text=reply.text or "Done."), *map(_media, reply.media)]
    return types.CallToolResult(content=content, is_error=reply.is_error)


def _media(media: Media) -> types.ContentBlock:
    data = base64.b64encode(media.data).decode()
    if media.media_type.startswith("image/"):
        return types.ImageContent(data=data, mime_type=media.media_type)
    uri = f"cord:///{quote(media.name)}"
    return types.EmbeddedResource(
        resource=types.BlobResourceContents(uri=uri, mime_type=media.media_type, blob=data)
    )


_STEP = "cordbot.step"
Context = ServerRequestContext[Any, Any]


class Loopback:
    def __init__(self, port: int) -> None:
        self.url = f"http://127.0.0.1:{port}/mcp"
        self._steps: dict[str, Step] = {}
        server = Server("cord", on_list_tools=_list_tools, on_call_tool=_call_tool)
        self._app = server.streamable_http_app(json_response=True, stateless_http=True)

    @contextmanager
    def admitting(self, step: Step) -> Iterator[str]:
        token = secrets.token_urlsafe(32)
        self._steps[token] = step
        try:
            yield token
        finally:
            del self._steps[token]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            token = Headers(scope=scope).get("authorization", "").removeprefix("Bearer ")
            if token not in self._steps:
                refusal = PlainTextResponse("This token is not that of a step in progress.", 403)
                return await refusal(scope, receive, send)
            scope[_STEP] = self._steps[token]
        return await self._app(scope, receive, send)


@asynccontextmanager
async def open_loopback() -> AsyncIterator[Loopback]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        loopback = Loopback(listener.getsockname()[1])
        server = _Embedded(
            uvicorn.Config(
                loopback, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=1
            )
        )
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield loopback
        finally:
            server.should_exit = True
            await serving


class _Embedded(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Capture none, since the bot handles signals itself."""
        yield


def _step(context: Context) -> Step:
    assert context.request
    step: Step = context.request.scope[_STEP]
    return step


async def _list_tools(context: Context, _: object) -> types.ListToolsResult:
    return listed(_step(context).list_tools())


async def _call_tool(context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
    # A client that hangs up must not cut a call between its transactions.
    return result(await asyncio.shield(_step(context).call(call.name, call.arguments or {})))
