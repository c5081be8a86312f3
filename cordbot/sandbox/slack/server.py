"""The server that puts the workspace on loopback."""

import asyncio
import secrets
from typing import Literal, Self

from aiohttp import web

from cordbot.clock import Clock

from .clicking import Clicking
from .gateway import Gateway

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 128 * 2**20


class FakeSlack(Clicking):
    """`async with FakeSlack() as slack`. Routes may be added to `slack.app` before entering."""

    def __init__(self, clock: Clock | None = None, port: int = 0) -> None:
        super().__init__(clock or Clock())
        self.port = port
        self.app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        self._gateway = Gateway(self)
        self.app.add_routes(self._gateway.routes())
        self._runner = web.AppRunner(
            self.app, access_log=None, handler_cancellation=True, shutdown_timeout=0.2
        )

    async def __aenter__(self) -> Self:
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, HOST, self.port).start()
        except OSError:
            await self._runner.cleanup()
            raise
        self.port = self._runner.addresses[0][1]
        self.url = f"http://{HOST}:{self.port}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._gateway.closing.set()
        self.delivery.drop()
        await self._runner.cleanup()
        await self.delivery.close()

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/"

    def env(self, mode: Literal["socket", "http"] = "socket") -> dict[str, str]:
        by_mode = {
            "socket": {"SLACK_APP_TOKEN": self.app_token},
            "http": {"SLACK_SIGNING_SECRET": self.signing_secret},
        }
        return {"SLACK_API_URL": self.api_url, "SLACK_BOT_TOKEN": self.bot_token, **by_mode[mode]}

    def deliver_to(self, url: str | None) -> None:
        """Send payloads to this request URL, the app's /slack/events, and not over a socket."""
        self.delivery.request_url = url

    async def connected(self, timeout: float = 20) -> None:
        """Return once the app has a working socket or, over HTTP, has answered Slack's challenge."""
        if not self.delivery.request_url:
            await self.until(lambda: any(c.state == "open" for c in self.delivery.connections), timeout)
            return
        challenge = secrets.token_hex(8)
        deadline = asyncio.get_running_loop().time() + timeout
        while True:
            ack = await self.delivery.send("events_api", {"type": "url_verification", "challenge": challenge})
            if challenge in ack.payload.values():
                return
            if asyncio.get_running_loop().time() > deadline:
                raise AssertionError(f"{self.delivery.request_url} did not answer the challenge: {ack}")
            await asyncio.sleep(0.05)

    def drop_socket(self) -> None:
        """Cut every socket, with no closing handshake."""
        self.delivery.drop()

    def end_hangs(self) -> None:
        """Cut the calls that are hanging, as the app's own timeout would in the end."""
        self._gateway.closing.set()
        self._gateway.closing.clear()

    def silence_socket(self) -> None:
        """Leave every socket open but dead: no pongs, and what Slack sends on it is lost."""
        for connection in self.delivery.connections:
            connection.state = "silent"

    async def refresh_socket(self, reason: str = "refresh_requested") -> None:
        """Ask the app to reconnect, as Slack does every few hours."""
        await self.delivery.refresh(reason)
