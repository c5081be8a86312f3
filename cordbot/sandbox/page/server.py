"""The page's routes, and the guard that keeps other web sites away from them."""

import asyncio
import contextlib
from pathlib import Path
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from cordbot.sandbox.slack import FakeSlack, NotPossible, User
from cordbot.sandbox.slack.content import Json

from .acts import ACTS, perform
from .screen import Screens

STATIC = Path(__file__).parent / "static"
# Named here because some systems' own tables call a script text/plain, which browsers refuse to run.
CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
POLL_SECONDS = 20
BURST_SECONDS = 0.03


class Page:
    """Make it before entering `slack`. `about` tells the page which model runs and what to offer."""

    def __init__(self, slack: FakeSlack, about: Json) -> None:
        self.slack, self.about, self.screens = slack, about, Screens(slack)
        self._static = {path.name: path for path in STATIC.iterdir() if path.suffix in CONTENT_TYPES}
        slack.app.middlewares.append(self._guard)
        slack.app.add_routes(
            [
                web.get("/", self._asset),
                web.get(r"/archives/{channel:\w+}{message:(/p\d+)?}", self._permalink),
                web.get("/static/{name}", self._asset),
                web.get("/page/{person}/screen", self._screen),
                web.post("/page/{person}/act", self._act),
                web.get("/page/{person}/files/{file}", self._download),
            ]
        )

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Covers the fake's own API too, whose tokens are no secret."""
        host, own = request.headers.get("Host", ""), f"http://{request.host}"
        is_linked_to = request.method == "GET" and (
            request.path == "/" or request.path.startswith("/archives/")
        )
        if (
            (host if ":" in host else f"{host}:80")
            not in (f"127.0.0.1:{self.slack.port}", f"localhost:{self.slack.port}")
            or request.headers.get("Origin", own) != own
            or not (is_linked_to or request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin"))
        ):
            raise web.HTTPForbidden(text=f"The demo answers only its own page, at {self.slack.url}/")
        response = await handler(request)
        response.headers.update(HEADERS)
        return response

    async def _asset(self, request: web.Request) -> web.Response:
        if not (path := self._static.get(request.match_info.get("name", "index.html"))):
            raise web.HTTPNotFound
        return web.Response(body=path.read_bytes(), content_type=CONTENT_TYPES[path.suffix], charset="utf-8")

    async def _permalink(self, request: web.Request) -> web.Response:
        """For a link that is opened in a tab of its own. The page follows the others by itself."""
        channel, digits = request.match_info["channel"], request.match_info["message"].removeprefix("/p")
        thread = digits and f"&thread={digits[:-6]}.{digits[-6:]}"
        raise web.HTTPFound(f"/#channel={channel}{thread}")

    async def _screen(self, request: web.Request) -> web.Response:
        """Answers once the workspace differs from version `since`."""
        user, version = self._person(request), self.slack.version
        if request.query.get("since") == str(version):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.slack.changed(version), POLL_SECONDS)
            await asyncio.sleep(BURST_SECONDS)
        return web.json_response(self.screens.of(user) | self.about)

    async def _act(self, request: web.Request) -> web.Response:
        user = self._person(request)
        if request.content_type != "application/json":  # No other site can send this without asking first.
            raise web.HTTPUnsupportedMediaType
        try:
            act = ACTS.validate_json(await request.read())
            ack = await perform(self.slack, user, act, self.screens.read[user.id])
        except ValidationError as error:
            raise web.HTTPBadRequest(text=error.errors()[0]["msg"]) from None
        except NotPossible as error:
            raise web.HTTPConflict(text=str(error)) from None
        if not ack.ok:
            raise web.HTTPBadGateway(text=f"Cord did not respond ({ack.error}).")
        return web.json_response({})

    async def _download(self, request: web.Request) -> web.Response:
        slack, user = self.slack, self._person(request)
        file = slack.files.get(request.match_info["file"])
        if not (file and any(slack.can_see(user, slack.channels[each]) for each in file.channels)):
            raise web.HTTPNotFound
        disposition = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
        return web.Response(body=file.content, headers={"Content-Disposition": disposition})

    def _person(self, request: web.Request) -> User:
        for user in self.slack.users.values():
            if user.name == request.match_info["person"] and not user.bot:
                return user
        raise web.HTTPNotFound(text="Nobody in the demo has that name.")
