"""A server's tools as a model's API accepts them. One bad definition would fail every request."""

import hashlib
import json
import re
from collections.abc import Callable
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from mcp import types

from cordbot.agent.providers.interface import Json
from cordbot.agent.tools.tool import NEEDS_APPROVAL
from cordbot.tree.result_validation import misfit

MAX_NAME = 64
PROPERTY_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
COMBINERS = ("allOf", "anyOf", "oneOf")
NAMED_SCHEMAS = ("properties", "$defs", "definitions")
SUBSCHEMAS = ("items", "prefixItems", "additionalProperties", "propertyNames", "not", *COMBINERS)


def name_for(server: str, tool: str) -> str:
    """Name a server's tool for the model. Only the two names decide it, so it survives a restart."""
    name = f"{server}__{tool}"
    safe = re.sub(r"[^a-zA-Z0-9_-]", "_", name)
    if safe == name and len(name) <= MAX_NAME:
        return name
    return f"{safe[: MAX_NAME - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def description_of(tool: types.Tool, read_only: bool) -> str:
    given = (tool.description or "").strip() or tool.title or tool.name
    return given if read_only else f"{given}\n{NEEDS_APPROVAL}"


def acceptable(given: Json, hide: Callable[[str], str]) -> Json:
    """What cannot stay as a rule moves into a description. The server still checks its own input."""
    schema: Json = _repaired(json.loads(hide(json.dumps(given, sort_keys=True))))
    schema |= _referred(schema, schema)
    properties = _properties_of_all_branches(schema)
    for keyword in (*COMBINERS, "$ref"):
        _demote(schema, keyword)
    if odd := {name: properties.pop(name) for name in list(properties) if not PROPERTY_NAME.fullmatch(name)}:
        _describe(schema, "more properties", odd)
        schema.pop("additionalProperties", None)
    return schema | {"type": "object", "properties": properties}


def _properties_of_all_branches(schema: Json) -> Json:
    properties = dict(schema.get("properties", {}))
    branches = (each for combiner in COMBINERS for each in schema.get(combiner, ()) if isinstance(each, dict))
    for branch in branches:
        for name, rule in (branch | _referred(branch, schema)).get("properties", {}).items():
            # Branches may disagree about a field, and then none of their rules holds alone.
            properties[name] = rule if properties.get(name, rule) == rule else {}
    return properties


def _repaired(given: Any) -> Any:
    if isinstance(given, list):
        return [_repaired(each) for each in given]
    if not isinstance(given, dict):
        return given
    schema = {keyword: rule for keyword, rule in given.items() if keyword not in ("$schema", "$id")}
    for keyword, rule in schema.items():
        if keyword in NAMED_SCHEMAS and isinstance(rule, dict):
            schema[keyword] = {
                name: _repaired(each) if isinstance(each, dict | bool) else {} for name, each in rule.items()
            }
        elif keyword in SUBSCHEMAS:
            schema[keyword] = _repaired(rule)
    if not isinstance(schema.get("description", ""), str):
        del schema["description"]
    for keyword in [keyword for keyword, rule in schema.items() if not _is_usable(keyword, rule)]:
        _demote(schema, keyword)
    return schema


def _is_usable(keyword: str, rule: Any) -> bool:
    if keyword == "description" or (keyword in NAMED_SCHEMAS and isinstance(rule, dict)):
        return True
    try:
        Draft202012Validator.check_schema({keyword: rule})
    except SchemaError:
        return False
    if keyword == "$ref":
        return bool(rule.startswith("#"))
    # Our own check of a call knows no look-around, and would refuse every value.
    return keyword != "pattern" or misfit({keyword: rule}, None) is None


def _referred(schema: Json, root: Json) -> Json:
    section, _, name = schema.get("$ref", "").removeprefix("#/").partition("/")
    target = root.get(section, {}).get(name) if section in NAMED_SCHEMAS else None
    return target if isinstance(target, dict) else {}


def _demote(schema: Json, keyword: str) -> None:
    if keyword in schema:
        _describe(schema, keyword, schema.pop(keyword))


def _describe(schema: Json, label: str, rule: Any) -> None:
    schema["description"] = f"{schema.get('description', '')} ({label}: {json.dumps(rule)})".strip()
