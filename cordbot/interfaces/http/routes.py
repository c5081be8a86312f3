"""Turns each HTTP request into a call on `ApiRuns`, and each refusal into a status."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from aiohttp import web
from cachetools import TTLCache
from pydantic import BaseModel, ValidationError

from cordbot.errors import (
    ChatFailure,
    InvalidField,
    KeyConflict,
    NoSuchRun,
    Refused,
    StoreError,
    TooFast,
)
from cordbot.interfaces.http import openapi
from cordbot.interfaces.http.models import Problem, RunState, SendNote, Started, StartRun, Waiting
from cordbot.interfaces.http.openapi import Operation
from cordbot.records import ApiToken
from cordbot.services.access import NOT_ANSWERING
from cordbot.services.api_runs import ApiRuns, Caller, RunEnded, TextReader, UnknownToken
from cordbot.services.api_tokens import ApiTokens
from cordbot.services.container import Services

M = TypeVar("M", bound=BaseModel)
MAX_BODY_BYTES = 16 * 2**20
# No valid body has more. A million unknown fields would take seconds to refuse one by one.
MAX_STRINGS = 10_000
MAX_KEY_LENGTH = 255
# Each request asks the platform about its person and channel, and Slack allows 50 of the latter a minute.
MAX_REQUESTS_A_MINUTE = 30
_RUN = "/api/runs/{id:[0-9a-f]{12}}"
_STATUSES: dict[type[Refused], int] = {
    UnknownToken: 401,
    NoSuchRun: 404,
    KeyConflict: 409,
    RunEnded: 409,
    InvalidField: 422,
    TooFast: 429,
}


@dataclass(frozen=True)
class Call:
    api: ApiRuns
    by: Caller
    request: web.Request

    @property
    def run_id(self) -> str:
        return self.request.match_info["id"]

    async def body(self, model: type[M]) -> M:
        data = await self.request.clone(client_max_size=MAX_BODY_BYTES).read()
        if data.count(b'"') - data.count(b'\\"') > 2 * MAX_STRINGS:
            raise InvalidField("body", f"It has over {MAX_STRINGS:,} names and strings.")
        return model.model_validate_json(data)


Handler = Callable[[Call], Awaitable[web.Response]]


async def start(call: Call) -> web.Response:
    key = call.request.headers.get("Idempotency-Key")
    if key is not None and not 0 < len(key) <= MAX_KEY_LENGTH:
        raise InvalidField("Idempotency-Key", f"Give it 1 to {MAX_KEY_LENGTH} characters.")
    run_id = await call.api.start(call.by, (await call.body(StartRun)).as_order(), key)
    return _json(Started(id=run_id), 201, Location=f"/api/runs/{run_id}")


async def read(call: Call) -> web.Response:
    api, by = call.api, call.by
    seconds = Waiting.model_validate(dict(call.request.query)).wait
    tree = await api.read(by, call.run_id)
    if seconds and not tree.finished:
        await api.wait_for_end(by, call.run_id, seconds)
        # The token may have been revoked meanwhile, or its person removed.
        tree = await api.read(await api.caller(await api.recognise(_secret(call.request))), call.run_id)
    return _json(RunState.of(tree))


async def download(call: Call) -> web.Response:
    file = await call.api.file(call.by, call.run_id, call.request.match_info["name"])
    # A model may have written it, so a browser must never render it.
    headers = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}
    return web.Response(body=file.data, content_type="application/octet-stream", headers=headers)


async def stop(call: Call) -> web.Response:
    await call.api.stop(call.by, call.run_id)
    return web.Response(status=204)


async def note(call: Call) -> web.Response:
    sent = await call.body(SendNote)
    await call.api.note(call.by, call.run_id, sent.text, [each.as_file() for each in sent.files])
    return web.Response(status=204)


OPERATIONS: dict[Handler, Operation] = {
    start: Operation("POST", "/api/runs", "Start a run", 201, Started, StartRun, header="Idempotency-Key"),
    read: Operation("GET", _RUN, "Get a run's state", 200, RunState, query=Waiting),
    download: Operation("GET", _RUN + "/files/{name:.+}", "Download a result's file", 200),
    stop: Operation("POST", _RUN + "/stop", "Stop a run", 204),
    note: Operation("POST", _RUN + "/notes", "Send a note to a live run", 204, body=SendNote),
}


def routes(services: Services, read_text: TextReader) -> list[web.RouteDef]:
    engine = services.runs.engine
    gate = _Gate(
        ApiRuns(
            ApiTokens(engine.database), services.runs, services.playbooks, services.availability, read_text
        ),
        engine.clock.now,
    )
    return [
        *(
            web.route(each.method, each.path, partial(gate.serve, handler))
            for handler, each in OPERATIONS.items()
        ),
        web.get("/api/openapi.json", gate.describe),
        web.route("*", "/api/{rest:.*}", partial(gate.serve, _nothing_here)),
    ]


class _Gate:
    """Checks the token, its rate and the size of its request, all before a body is read."""

    def __init__(self, api: ApiRuns, now: Callable[[], float]) -> None:
        self._api, self._now = api, now
        self._recent: TTLCache[str, list[float]] = TTLCache(math.inf, 60, now)

    async def describe(self, request: web.Request) -> web.Response:
        if await self._api.tokens.exist():
            return web.json_response(openapi.document({each.__name__: op for each, op in OPERATIONS.items()}))
        return await self.serve(_nothing_here, request)

    async def serve(self, handler: Handler, request: web.Request) -> web.Response:
        try:
            token = await self._api.recognise(_secret(request))
            self._count(token)
            if (request.content_length or 0) > MAX_BODY_BYTES:
                return _too_large()
            return await handler(Call(self._api, await self._api.caller(token), request))
        except web.HTTPRequestEntityTooLarge:
            return _too_large()
        except web.RequestPayloadError:
            problem = Problem(error="It is cut short, or not in its Content-Encoding.", field="body")
            return _json(problem, 422, Connection="close")
        except ValidationError as error:
            fault = error.errors()[0]
            field = ".".join(map(str, fault["loc"]))[:MAX_KEY_LENGTH]
            return _json(Problem(error=fault["msg"], field=field or "body"), 422)
        except Refused as refusal:
            return _unavailable() if str(refusal) == NOT_ANSWERING else _refusal(refusal)
        except (ChatFailure, StoreError):
            return _unavailable()

    def _count(self, token: ApiToken) -> None:
        """A token's minute begins with the first of its requests."""
        times = self._recent.setdefault(token.id, [])
        if len(times) >= MAX_REQUESTS_A_MINUTE:
            raise TooFast(
                f"A token can make {MAX_REQUESTS_A_MINUTE} requests a minute. To follow a run, use ?wait=."
            )
        times.append(self._now())


async def _nothing_here(_: Call) -> web.Response:
    return _json(
        Problem(error="There is no such run or operation. /api/openapi.json lists the operations."), 404
    )


def _secret(request: web.Request) -> str:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise UnknownToken
    return secret.strip()


def _refusal(refusal: Refused) -> web.Response:
    status = next((status for kind, status in _STATUSES.items() if isinstance(refusal, kind)), 403)
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "60"}}.get(status, {})
    field = refusal.field if isinstance(refusal, InvalidField) else None
    return _json(Problem(error=str(refusal), field=field), status, **headers)


def _too_large() -> web.Response:
    return _json(Problem(error=f"A request can have {MAX_BODY_BYTES // 2**20} MB."), 413)


def _unavailable() -> web.Response:
    problem = Problem(error="The chat platform or the database does not answer. Try again.")
    return _json(problem, 503, **{"Retry-After": "5"})


def _json(model: BaseModel, status: int = 200, /, **headers: str) -> web.Response:
    body = model.model_dump_json(by_alias=True)
    return web.json_response(text=body, status=status, headers={"Cache-Control": "no-store", **headers})
