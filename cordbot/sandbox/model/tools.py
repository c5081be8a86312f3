"""The rules for tool definitions and for the schemas that constrain output."""

import functools
import re
from collections.abc import Collection, Iterator
from typing import Any

from pydantic_core import from_json, to_json

from cordbot.sandbox.model.validation import check_marker
from cordbot.sandbox.model.wire import Json, Refusal, Shape, check_variant

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_ANY_TOOL = {"cache_control": dict | None, "allowed_callers": list, "defer_loading": bool, "strict": bool}
_WEB = _ANY_TOOL | {
    "allowed_domains": list | None,
    "blocked_domains": list | None,
    "max_uses": int | None,
    "response_inclusion": str,
}
_SEARCH = _WEB | {"user_location": dict | None}
_FETCH = _WEB | {
    "citations": dict | None,
    "max_content_tokens": int | None,
    "use_cache": bool,
    "url_sources": dict | None,
}
_NAMED = {"type": str, "name": str}
TOOLS = {
    "custom": Shape(
        _NAMED | {"input_schema": dict},
        _ANY_TOOL | {"description": str, "eager_input_streaming": bool | None, "input_examples": list},
    ),
    **{f"web_search_{date}": Shape(_NAMED, _SEARCH) for date in (20250305, 20260209, 20260318)},
    **{f"web_fetch_{date}": Shape(_NAMED, _FETCH) for date in (20250910, 20260209, 20260309, 20260318)},
    **{f"code_execution_{date}": Shape(_NAMED, _ANY_TOOL) for date in (20250825, 20260120, 20260521)},
    "tool_search_tool_regex_20251119": Shape(_NAMED, _ANY_TOOL),
    "wait_20261101": Shape(_NAMED, _ANY_TOOL),
}
STRICT_KEYWORDS = frozenset(
    {"type", "properties", "required", "additionalProperties", "items", "minItems", "enum", "const", "anyOf"}
    | {
        "allOf",
        "$ref",
        "$defs",
        "definitions",
        "$schema",
        "default",
        "description",
        "title",
        "format",
        "pattern",
    }
)


def check_tools(body: Json, disabled: Collection[str]) -> None:
    tools = body.get("tools", [])
    _check_definitions(to_json(tools))
    for name in (tool["name"] for tool in tools if "input_schema" not in tool and tool["name"] in disabled):
        code = "organization_url_fetch_disabled" if name == "web_fetch" else None
        raise Refusal(f"The {name} tool is not enabled for this organization.", code=code)
    if output := body.get("output_config", {}).get("format"):
        check_variant(output, {"json_schema": Shape({"type": str, "schema": dict})}, "output_config.format")
        _check_strict([output["schema"]])


@functools.lru_cache(maxsize=64)  # A client sends the same few lists again and again.
def _check_definitions(encoded: bytes) -> None:
    tools = from_json(encoded)
    for index, tool in enumerate(tools):
        path = f"tools.{index}"
        typed = tool | {"type": tool.get("type") or "custom"} if isinstance(tool, dict) else tool
        kind = check_variant(typed, TOOLS, path)
        check_marker(tool, path)
        if not TOOL_NAME.fullmatch(tool["name"]):
            raise Refusal(f"String should match pattern '^{TOOL_NAME.pattern}$'", path=f"{path}.name")
        if kind == "custom":
            check_schema(tool["input_schema"], f"{path}.input_schema")
        elif tool["name"] != (expected := kind.rpartition("_")[0]):
            raise Refusal(f"Input should be '{expected}'", path=f"{path}.name")
        if tool.get("defer_loading") and tool.get("cache_control"):
            raise Refusal(f"Tool '{tool['name']}' cannot have both defer_loading=true and cache_control set.")
        if tool.get("allowed_domains") and tool.get("blocked_domains"):
            raise Refusal("use allowed_domains or blocked_domains, not both", path=path)
    if tools and all(tool.get("defer_loading") for tool in tools):
        raise Refusal("At least one tool must have defer_loading=false. All tools cannot be deferred.")
    if len({tool["name"] for tool in tools}) < len(tools):
        raise Refusal("Tool names must be unique.", path="tools")
    _check_strict([tool["input_schema"] for tool in tools if tool.get("strict") and "input_schema" in tool])


def check_schema(schema: Json, path: str) -> None:
    from jsonschema import Draft202012Validator, SchemaError

    if schema.get("type") != "object":
        raise Refusal("Input should be 'object'", path=f"{path}.type")
    if schema.keys() & {"oneOf", "allOf", "anyOf"}:
        raise Refusal("oneOf, allOf and anyOf are not supported at the top level", path=path)
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise Refusal(f"JSON schema is invalid: {error.message}", path=path) from None


def _check_strict(schemas: list[Json]) -> None:
    optional = unions = 0
    for node in (node for schema in schemas for node in _walk(schema, schema, ())):
        if unsupported := sorted(node.keys() - STRICT_KEYWORDS):
            raise Refusal(f"Strict schemas do not support {', '.join(unsupported)}.")
        if node.get("minItems", 0) > 1:
            raise Refusal("Strict schemas do not support minItems above 1.")
        if node.get("type") == "object" and node.get("additionalProperties") is not False:
            raise Refusal("In strict schemas additionalProperties must be false.")
        optional += len(node.get("properties", {}).keys() - set(node.get("required", ())))
        unions += "anyOf" in node or isinstance(node.get("type"), list)
    limits = (
        (len(schemas), 20, "tools"),
        (optional, 24, "optional parameters"),
        (unions, 16, "union parameters"),
    )
    for count, limit, what in limits:
        if count > limit:
            raise Refusal(f"Too many strict {what}: {count}, and the limit is {limit}.")


def _walk(node: Any, root: Json, followed: tuple[str, ...]) -> Iterator[Json]:
    if not isinstance(node, dict):
        return
    yield node
    if reference := node.get("$ref"):
        if reference in followed:
            raise Refusal("Strict schemas do not support recursion.")
        target = functools.reduce(lambda at, key: at.get(key, {}), reference.split("/")[1:], root)
        yield from _walk(target, root, (*followed, reference))
    children = (
        *node.get("properties", {}).values(),
        node.get("items"),
        *node.get("anyOf", ()),
        *node.get("allOf", ()),
    )
    for child in children:
        yield from _walk(child, root, followed)
