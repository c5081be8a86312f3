"""What every request passes through: faults, tokens, scopes, rate limits and the log."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Callable

from aiohttp import web

from .content import Json
from .errors import Invalid, SlackError
from .installation import Installation
from .methods import METHODS, Args, Method, chat, files
from .model import Call

POSTS_PER_CHANNEL_PER_MINUTE = 60


class RateLimited(SlackError):
    def __init__(self, retry_after: int) -> None:
        super().__init__("ratelimited")
        self.retry_after = retry_after


def record_failure(call: Call, error: SlackError) -> None:
    call.outcome, call.detail, call.invalid = error.code, error.detail, isinstance(error, Invalid)


class Gateway:
    def __init__(self, slack: Installation) -> None:
        self.slack = slack
        self.closing = asyncio.Event()
        self._recent: defaultdict[str, deque[float]] = defaultdict(deque)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", r"/api/{method:\w+\.[\w.]+}", self._web_api),
            web.post("/respond/{key}", self._response_url),
            web.post("/upload/{file}", self._upload),
            web.get("/files-pri/{file}/{name}", self._download),
            web.get("/link", self.slack.delivery.serve_socket),
        ]

    async def _web_api(self, request: web.Request) -> web.Response:
        name = request.match_info["method"]
        args = Args({**request.query, **await request.post()})
        token = _bearer(request) or str(args.get("token", ""))
        # Slack's reading methods ignore a JSON body, and then miss their arguments.
        is_json = request.content_type == "application/json" and name in METHODS and METHODS[name].takes_json
        body = await _json_body(request) if is_json else {}
        args.update(body or {})
        args.pop("token", None)
        call = Call(name, args)

        def answer() -> web.Response:
            if name not in METHODS:
                raise Invalid("unknown_method")
            if body is None:
                raise Invalid("invalid_json")
            self._authorize(METHODS[name], token)
            self._count(name, args)
            call.result = METHODS[name].handler(self.slack, args)
            if "warning" in call.result:
                record_failure(call, Invalid(call.result["warning"], "accepted with a warning"))
            return web.json_response({"ok": True, **call.result})

        response = await self._serve(request, call, answer, error_status=200)
        if token == self.slack.bot_token:
            response.headers["x-oauth-scopes"] = ",".join(sorted(self.slack.settings.scopes))
        return response

    async def _response_url(self, request: web.Request) -> web.Response:
        args = Args(await _json_body(request) or {})

        def answer() -> web.Response:
            if not (url := self.slack.response_urls.get(request.match_info["key"])):
                raise Invalid("invalid_token")
            chat.respond(self.slack, url, args)
            return web.json_response({"ok": True})

        return await self._serve(request, Call("response_url", args), answer, error_status=404)

    async def _upload(self, request: web.Request) -> web.Response:
        file_id, data = request.match_info["file"], await request.read()
        call = Call("upload", {"file": file_id})
        return await self._serve(request, call, lambda: files.receive(self.slack, file_id, data), 404)

    async def _download(self, request: web.Request) -> web.Response:
        file_id, token = request.match_info["file"], _bearer(request)
        call = Call("download", {"file": file_id})
        return await self._serve(request, call, lambda: files.download(self.slack, file_id, token), 404)

    async def _serve(
        self, request: web.Request, call: Call, answer: Callable[[], web.Response], error_status: int
    ) -> web.Response:
        fault = self.slack.faults.take(call.method, call.args)
        try:
            if not fault or fault.answer in ("drop", "hang"):
                response = answer()
            elif fault.answer == 429:
                raise RateLimited(fault.retry_after)
            elif isinstance(fault.answer, str):
                raise SlackError(fault.answer)
            else:
                call.outcome = f"http_{fault.answer}"
                response = web.Response(
                    status=fault.answer, text="<h1>Server error</h1>", content_type="text/html"
                )
        except SlackError as error:
            record_failure(call, error)
            response = _error_response(error, error_status)
        self.slack.calls.append(call)
        self.slack.touch()
        if fault and fault.answer in ("drop", "hang"):
            if call.outcome == "ok":
                call.outcome = str(fault.answer)
            if fault.answer == "hang":
                await self.closing.wait()  # Or until the client gives up, which cancels this handler.
            if request.transport:
                request.transport.abort()
        return response

    def _authorize(self, method: Method, token: str) -> None:
        slack = self.slack
        kinds = {slack.bot_token: "bot", slack.app_token: "app"}
        if not token:
            raise Invalid("not_authed")
        if token not in kinds:
            raise Invalid("invalid_auth")
        if slack.faults.token_revoked and kinds[token] == "bot":
            raise SlackError("token_revoked")
        if kinds[token] != method.token:
            raise Invalid("not_allowed_token_type")
        if method.scope:
            slack.require_scope(method.scope)

    def _count(self, name: str, args: Args) -> None:
        """Each limit is a sliding minute on the injected clock."""
        if not self.slack.settings.rate_limits:
            return
        limits = {name: METHODS[name].per_minute}
        if name == "chat.postMessage":
            limits[f"{name} {args.get('channel')}"] = POSTS_PER_CHANNEL_PER_MINUTE
        if self.slack.settings.distributed_app and name in ("conversations.history", "conversations.replies"):
            limits[name] = 1
        now = self.slack.clock.now()
        for key, most in limits.items():
            recent = self._recent[key]
            while recent and recent[0] <= now - 60:
                recent.popleft()
            if len(recent) >= most:
                raise RateLimited(math.ceil(recent[-most] + 60 - now))
        for key in limits:
            self._recent[key].append(now)


def _bearer(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


async def _json_body(request: web.Request) -> Json | None:
    try:
        body = await request.json() if request.body_exists else {}
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


def _error_response(error: SlackError, status: int) -> web.Response:
    body = {"ok": False, "error": error.code, **error.fields}
    if error.detail:
        body["response_metadata"] = {"messages": [f"[ERROR] {error.detail}"]}
    if isinstance(error, RateLimited):
        return web.json_response(body, status=429, headers={"Retry-After": str(error.retry_after)})
    return web.json_response(body, status=status)
