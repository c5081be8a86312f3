"""Tool search: a deferred tool is unseen, and costs nothing, until a search result refers to it."""

import re
from collections.abc import Iterator, Sequence

from pydantic_core import to_json

from cordbot.sandbox.model.script import FindTools, ModelRequest, Reply
from cordbot.sandbox.model.wire import Json, Refusal

NAME = "tool_search_tool_regex"
MAX_PATTERN = 200
# The API writes this tool's definition itself. In recorded requests it adds 150 to 200 tokens.
OWN_TOKENS = 200


def search(use: FindTools, tools: Sequence[Json]) -> Json:
    """The content of the search's result."""
    error = {"type": "tool_search_tool_result_error", "error_code": "invalid_tool_input"}
    if len(use.pattern) > MAX_PATTERN:
        return error
    try:
        pattern = re.compile(use.pattern, re.IGNORECASE)
    except re.error:
        return error
    found = [tool for tool in tools if tool.get("defer_loading") and any(map(pattern.search, _texts(tool)))]
    references = [{"type": "tool_reference", "tool_name": tool["name"]} for tool in found[: use.limit]]
    return {"type": "tool_search_tool_search_result", "tool_references": references}


def _texts(tool: Json) -> Iterator[str]:
    yield from (tool["name"], tool.get("description", ""))
    for name, rule in tool.get("input_schema", {}).get("properties", {}).items():
        yield from (name, rule.get("description", "") if isinstance(rule, dict) else "")


def expanded(content: Json, tools: Sequence[Json]) -> bytes:
    """What the model reads in place of a search's result: the definitions that it refers to."""
    by_name = {tool["name"]: tool for tool in tools}
    if unknown := [name for name in _names(content) if name not in by_name]:
        raise Refusal(f"Tool reference '{unknown[0]}' not found in available tools")
    return to_json([by_name[name] for name in _names(content)] or content)


def _names(content: Json) -> list[str]:
    return [reference["tool_name"] for reference in content.get("tool_references", ())]


def needed_for(reply: Reply, request: ModelRequest, so_far: Sequence[Json]) -> FindTools | None:
    """The search without which a model could not have made the reply's calls."""
    deferred = {tool["name"] for tool in request.body.get("tools", ()) if tool.get("defer_loading")}
    if not (unseen := deferred & {call.name for call in reply.calls}):
        return None
    for block in (*request.blocks("tool_search_tool_result"), *so_far):
        if block["type"] == "tool_search_tool_result":
            unseen -= set(_names(block["content"]))
    if not unseen:
        return None
    if NAME not in request.tools:
        raise ValueError(f"The script called {min(unseen)}, which is deferred and cannot be searched for.")
    return FindTools(f"^({'|'.join(sorted(unseen))})$", len(unseen))
