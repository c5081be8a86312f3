"""Getting payloads to the app, over Socket Mode or signed HTTP, and retrying events it did not ack."""

import asyncio
import contextlib
import hmac
import json
import time
import uuid
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from .content import Json
from .model import Ack
from .workspace import Workspace

Kind = Literal["slash_commands", "interactive", "events_api"]
RETRY_DELAYS = (0, 60, 300)
MAX_SOCKETS = 10


@dataclass(eq=False)
class Connection:
    socket: web.WebSocketResponse
    transport: asyncio.Transport
    state: Literal["open", "silent", "leaving"] = "open"


class Delivery:
    def __init__(self, ws: Workspace) -> None:
        self.ws = ws
        self.request_url: str | None = None
        self.connections: list[Connection] = []
        self.log: list[tuple[Json, Ack]] = []  # Every attempt.
        self._tickets: set[str] = set()
        self._awaited: dict[str, asyncio.Future[Json]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._turn = 0

    def in_background(self, work: Coroutine[Any, Any, Any]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        self.drop()
        self.request_url = None
        while self._tasks:
            await asyncio.sleep(0)  # A task cancelled before its first step leaves its coroutine unawaited.
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def send(self, kind: Kind, payload: Json, attempt: int = 0, reason: str = "") -> Ack:
        try:
            async with asyncio.timeout(self.ws.settings.ack_timeout):
                if self.ws.faults.outage:
                    ack = Ack("outage")
                elif self.request_url:
                    ack = await self._post(self.request_url, kind, payload, attempt, reason)
                else:
                    ack = await self._push(kind, payload, attempt, reason)
        except TimeoutError:
            ack = Ack("timeout")
        except (aiohttp.ClientError, ConnectionError):
            ack = Ack("not_connected")
        self.log.append((payload, ack))
        self.ws.touch()
        return ack

    async def send_event(self, payload: Json) -> Ack:
        """The outcome of the first attempt; retries go on behind it."""
        ack = await self.send("events_api", payload)
        if not ack.ok:
            self.in_background(self._retry(payload, ack, self.ws.clock.now()))
        return ack

    async def _retry(self, payload: Json, ack: Ack, due: float) -> None:
        for attempt, delay in enumerate(RETRY_DELAYS, 1):
            due += delay
            await self.ws.clock.sleep(due - self.ws.clock.now())
            over_http = {"timeout": "http_timeout", "not_connected": "connection_failed"}
            reason = over_http.get(ack.error or "", "http_error") if self.request_url else "timeout"
            ack = await self.send("events_api", payload, attempt, reason)
            if ack.ok:
                return

    async def _post(self, url: str, kind: Kind, payload: Json, attempt: int, reason: str) -> Ack:
        if kind == "events_api":
            body, content_type = json.dumps(payload), "application/json"
        else:
            form = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
            body, content_type = urlencode(form), "application/x-www-form-urlencoded"
        headers = {"Content-Type": content_type, **self._signature(body)}
        if attempt:
            headers |= {"X-Slack-Retry-Num": str(attempt), "X-Slack-Retry-Reason": reason}
        async with aiohttp.request("POST", url, data=body, headers=headers, allow_redirects=False) as reply:
            text = await reply.text()
        if reply.status != 200:
            return Ack(f"http_{reply.status}")
        if not text:
            return Ack()
        return Ack(payload=json.loads(text) if reply.content_type == "application/json" else {"text": text})

    def _signature(self, body: str) -> dict[str, str]:
        fault = self.ws.faults.signature
        sent_at = int(time.time()) - (600 if fault == "stale" else 0)  # The app compares it with real time.
        secret = "not-the-secret" if fault == "bad" else self.ws.signing_secret
        digest = hmac.digest(secret.encode(), f"v0:{sent_at}:{body}".encode(), "sha256")
        return {"X-Slack-Request-Timestamp": str(sent_at), "X-Slack-Signature": f"v0={digest.hex()}"}

    async def _push(self, kind: Kind, payload: Json, attempt: int, reason: str) -> Ack:
        usable = [connection for connection in self.connections if connection.state != "leaving"]
        if not usable:
            return Ack("not_connected")
        self._turn += 1
        connection, envelope_id = usable[self._turn % len(usable)], str(uuid.uuid4())
        envelope: Json = {"type": kind, "envelope_id": envelope_id, "payload": payload}
        envelope["accepts_response_payload"] = kind != "events_api"
        if kind == "events_api":
            envelope |= {"retry_attempt": attempt, "retry_reason": reason}
        answer = self._awaited[envelope_id] = asyncio.get_running_loop().create_future()
        try:
            if connection.state == "open":
                await connection.socket.send_json(envelope)
            return Ack(payload=await answer)
        finally:
            del self._awaited[envelope_id]

    def new_socket_url(self) -> str:
        ticket = str(uuid.uuid4())
        self._tickets.add(ticket)
        return f"{self.ws.url.replace('http', 'ws', 1)}/link?ticket={ticket}"

    async def serve_socket(self, request: web.Request) -> web.StreamResponse:
        if self.ws.faults.outage:
            raise web.HTTPServiceUnavailable
        if request.query.get("ticket") not in self._tickets or request.transport is None:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse(autoping=False)  # A silent socket must not answer pings.
        connection = Connection(socket, request.transport)
        await socket.prepare(request)
        if len(self.connections) >= MAX_SOCKETS:
            await self._dismiss(connection, "too_many_websockets")
            await socket.close()
            return socket
        self.connections.append(connection)
        try:
            await socket.send_json(
                {
                    "type": "hello",
                    "num_connections": len(self.connections),
                    "connection_info": {"app_id": self.ws.app_id},
                    "debug_info": {"host": "sandbox", "approximate_connection_time": 18060},
                }
            )
            self.ws.touch()
            async for frame in socket:
                if connection.state != "silent":
                    await self._receive(socket, frame)
        except ConnectionError:
            pass  # The app went away in mid-write.
        finally:
            self.connections.remove(connection)
            self.ws.touch()
        return socket

    async def _receive(self, socket: web.WebSocketResponse, frame: aiohttp.WSMessage) -> None:
        if frame.type == aiohttp.WSMsgType.PING:
            await socket.pong(frame.data)
        elif frame.type == aiohttp.WSMsgType.TEXT:
            ack = frame.json()
            answer = self._awaited.get(ack.get("envelope_id"))
            if answer and not answer.done():
                answer.set_result(ack.get("payload") or {})

    def drop(self) -> None:
        for connection in self.connections:
            connection.state = "leaving"
            connection.transport.abort()

    async def refresh(self, reason: str) -> None:
        for connection in list(self.connections):
            await self._dismiss(connection, reason)

    async def _dismiss(self, connection: Connection, reason: str) -> None:
        connection.state = "leaving"
        asyncio.get_running_loop().call_later(10, connection.transport.close)
        with contextlib.suppress(ConnectionError):
            notice = {"type": "disconnect", "reason": reason, "debug_info": {"host": "sandbox"}}
            await connection.socket.send_json(notice)
