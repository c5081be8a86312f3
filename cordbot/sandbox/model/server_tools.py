"""The tools that Anthropic runs: the blocks that a scripted use of each turns into."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import urlsplit

from pydantic_core import to_json

from cordbot.clock import Clock
from cordbot.sandbox.model import tool_search
from cordbot.sandbox.model.files import FileStore
from cordbot.sandbox.model.script import (
    Code,
    Fetch,
    FindTools,
    ModelRequest,
    Reply,
    Search,
    ServerTool,
    text_of,
)
from cordbot.sandbox.model.wire import Json, Refusal, blocks_of, new_id, seal, tokens_in

CONTAINER_LIFETIME = 30 * 86_400
CONTAINER_RESTORABLE = 2 * 86_400  # After days unused, the API has answered with a plain 500.
TOOL_NAMES = {Search: "web_search", Fetch: "web_fetch", Code: "code_execution", FindTools: tool_search.NAME}


@dataclass
class ServerWork:
    """What the server tools did within one response."""

    blocks: list[Json] = field(default_factory=list)
    citations: list[Json] = field(default_factory=list)
    container: Json | None = None
    searches: int = 0
    result_tokens: list[int] = field(default_factory=list)  # The model reads each in a step of its own.
    uses: Counter[str] = field(default_factory=Counter)


class ServerTools:
    def __init__(self, store: FileStore, clock: Clock) -> None:
        self._store, self._clock = store, clock
        self._containers: dict[str, float] = {}
        self._last_used: dict[str, float] = {}
        self._deferred: dict[str, ServerTool] = {}
        self.fetched: list[str] = []

    def check_container(self, body: Json) -> None:
        if (given := _container_id(body)) and self._containers.get(given, 0) < self._clock.now():
            raise Refusal(f"Container {given} has expired or does not exist.", path="container")
        if given and self._last_used[given] + CONTAINER_RESTORABLE < self._clock.now():
            raise Refusal("Internal server error", 500)

    def run(self, reply: Reply, request: ModelRequest, open_calls: list[Json]) -> ServerWork:
        work = ServerWork()
        for call in open_calls:
            self._finish(call, self._deferred[call["id"]], request, work)
        defers = reply.defer or reply.stop_reason == "pause_turn"
        for number, use in enumerate(reply.server, 1):
            if isinstance(use, str):
                work.blocks.append({"type": "text", "text": use})
                continue
            if TOOL_NAMES[type(use)] not in request.tools:
                raise ValueError(
                    f"The script used {TOOL_NAMES[type(use)]}, which the request does not offer."
                )
            work.blocks.append(call := _call(use))
            if defers and number == len(reply.server):
                self._deferred[call["id"]] = use
            else:
                self._finish(call, use, request, work)
        if needed := tool_search.needed_for(reply, request, work.blocks):
            work.blocks.append(call := _call(needed))
            self._finish(call, needed, request, work)
        return work

    def _finish(self, call: Json, use: ServerTool, request: ModelRequest, work: ServerWork) -> None:
        if isinstance(use, FindTools):
            found = tool_search.search(use, request.body["tools"])
            work.result_tokens.append(tokens_in(tool_search.expanded(found, request.body["tools"])))
            work.blocks.append(
                {"type": "tool_search_tool_result", "tool_use_id": call["id"], "content": found}
            )
            return
        tool = next(tool for tool in request.body["tools"] if tool["name"] == TOOL_NAMES[type(use)])
        work.uses[tool["name"]] += 1
        error = use.error
        if tool.get("max_uses") and work.uses[tool["name"]] > tool["max_uses"]:
            error = "max_uses_exceeded"
        elif isinstance(use, Fetch) and not _allows(tool, use.url):
            error = "url_not_allowed"
        elif isinstance(use, Fetch) and not _in_context(use.url, tool, request, work):
            error = "url_not_in_prior_context"

        content: Json | list[Json]
        if error:
            content = {"type": f"{call['name']}_tool_result_error", "error_code": error}
        elif isinstance(use, Search):
            content = _search(use, tool, work)
        elif isinstance(use, Fetch):
            content = self._fetch(use)
        else:
            content = self._execute(use, request, work)
        work.result_tokens.append(tokens_in(to_json(content)))
        work.blocks.append(
            {"type": f"{call['name']}_tool_result", "tool_use_id": call["id"], "content": content}
        )

    def _fetch(self, use: Fetch) -> Json:
        self.fetched.append(use.url)
        source = {"type": "text", "media_type": "text/plain", "data": use.text}
        document = {"type": "document", "title": use.title, "source": source}
        return {"type": "web_fetch_result", "url": use.url, "content": document}

    def _execute(self, use: Code, request: ModelRequest, work: ServerWork) -> Json:
        if work.container is None:
            container, now = _container_id(request.body) or new_id("container"), self._clock.now()
            self._containers.setdefault(container, now + CONTAINER_LIFETIME)
            self._last_used[container] = now
            work.container = {
                "id": container,
                "expires_at": datetime.fromtimestamp(now + 3600, UTC).isoformat(),
            }
        outputs = [
            {"type": "bash_code_execution_output", "file_id": self._store.add(name, data, downloadable=True)}
            for name, data in use.files.items()
        ]
        result = {"stdout": use.stdout, "stderr": "", "return_code": 0, "content": outputs}
        return {"type": "bash_code_execution_result", **result}


def _call(use: ServerTool) -> Json:
    arguments: Json
    if isinstance(use, Search):
        name, arguments = "web_search", {"query": use.query}
    elif isinstance(use, Fetch):
        name, arguments = "web_fetch", {"url": use.url}
    elif isinstance(use, FindTools):
        name, arguments = tool_search.NAME, {"pattern": use.pattern, "limit": use.limit}
    else:
        name, arguments = "bash_code_execution", {"command": use.command}
    return {"type": "server_tool_use", "id": new_id("srvtoolu"), "name": name, "input": arguments}


def _search(use: Search, tool: Json, work: ServerWork) -> list[Json]:
    work.searches += 1
    results = []
    for page in (page for page in use.pages if _allows(tool, page.url)):
        found = {"url": page.url, "title": page.title}
        content, index = seal("encrypted_content", page.url), seal("encrypted_index", page.url)
        results.append({"type": "web_search_result", **found, "encrypted_content": content, "page_age": None})
        work.citations.append(
            {
                "type": "web_search_result_location",
                **found,
                "cited_text": page.text[:150],
                "encrypted_index": index,
            }
        )
    return results


def _allows(tool: Json, url: str) -> bool:
    host = f".{urlsplit(url).hostname}"
    if tool.get("allowed_domains"):
        return any(host.endswith(f".{domain}") for domain in tool["allowed_domains"])
    return not any(host.endswith(f".{domain}") for domain in tool.get("blocked_domains") or ())


def _in_context(url: str, tool: Json, request: ModelRequest, work: ServerWork) -> bool:
    """The model's own words never count, and the rest only as far as the tool's `url_sources` allow."""
    sources = tool.get("url_sources") or {}
    names = {block["id"]: block["name"] for block in request.blocks("tool_use")}
    texts = [
        text_of([block])
        for block in request.blocks("tool_result")
        if _contributes(sources.get("client_tool_results"), names[block["tool_use_id"]])
    ]
    if _contributes(sources.get("user_input"), ""):
        typed = (blocks_of(message["content"]) for message in request.messages if message["role"] == "user")
        texts += [block["text"] for blocks in typed for block in blocks if block["type"] == "text"]
    for name in ("web_search", "web_fetch"):
        if _contributes(sources.get("server_tool_results"), name):
            kind = f"{name}_tool_result"
            found = [*request.blocks(kind), *(block for block in work.blocks if block["type"] == kind)]
            texts.append(to_json(found).decode())
    return any(url in text for text in texts)


def _contributes(source: Json | None, tool_name: str) -> bool:
    source = source or {"type": "all"}
    is_named = any(tool["name"] == tool_name for tool in source.get("tools", ()))
    return {"all": True, "none": False, "only": is_named, "except": not is_named}[source["type"]]


def _container_id(body: Json) -> str | None:
    container = body.get("container")
    return container.get("id") if isinstance(container, dict) else container
