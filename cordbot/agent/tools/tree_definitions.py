"""The tree tools as a model sees them: types from `tree.tools`, words from `prompts/tools.toml`."""

from copy import deepcopy
from functools import cache
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from cordbot.agent.prompts import TOOL_WORDS
from cordbot.tree.question_kinds import OFFERED
from cordbot.tree.tool_fields import Ask, Fields, Work
from cordbot.tree.tools import TOOLS

_NOISE = ("title", "default", "minLength", "maxLength", "maxItems", "minProperties", "additionalProperties")
# The descriptions of these fields give their shapes in far fewer tokens than a schema would.
_SPELT_IN_WORDS = {
    "quorum": {"type": ["integer", "string"]},
    "fields": {"type": "array", "items": {"type": "object"}},
    "sheet": {"type": "object"},
}


@cache
def tree_tools() -> tuple[dict[str, Any], ...]:
    return tuple(
        {"name": name, "description": TOOL_WORDS[name]["description"], "input_schema": _schema(name)}
        for name in TOOLS
    )


class _OptionalMeansOmitted(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def _bare(fields: type[Fields]) -> dict[str, Any]:
    """Strip a schema to what a model needs, since every token of it is sent with every call."""
    schema = fields.model_json_schema(schema_generator=_OptionalMeansOmitted)
    nested = {f"#/$defs/{name}": each for name, each in schema.get("$defs", {}).items()}
    return _object(schema, nested)


def _object(schema: dict[str, Any], nested: dict[str, Any]) -> dict[str, Any]:
    properties = {name: _without_noise(field, nested) for name, field in schema["properties"].items()}
    required = schema.get("required", [])
    ordered = {name: properties[name] for name in (*required, *properties)}
    return {"type": "object", "properties": ordered} | ({"required": required} if required else {})


def _without_noise(field: dict[str, Any], nested: dict[str, Any]) -> dict[str, Any]:
    if field.get("$ref") in nested and "properties" in nested[field["$ref"]]:
        return _object(nested[field["$ref"]], nested)
    return {
        key: _without_noise(value, nested) if key == "items" else value
        for key, value in field.items()
        if key not in _NOISE
    }


def _schema(name: str) -> dict[str, Any]:
    schema = _bare(TOOLS[name].fields)
    if name == "ask":
        schema["properties"] |= deepcopy(_SPELT_IN_WORDS)
    if name == "fork":  # Its other fields are spelt out in `spawn`.
        usual = ("goal", "prompt", "label", "blocked_by")
        schema["properties"] = {field: schema["properties"][field] for field in usual}
    if name == "retry":  # `modify` spells out a change of blockers, which is rare.
        del schema["properties"]["blocked_by"]
    if name == "serial":
        kinds = {"type": {"type": "string", "enum": ["spawn", "fork", "ask"]}}
        step = kinds | _bare(Work)["properties"] | _bare(Ask)["properties"] | _SPELT_IN_WORDS
        schema["properties"]["steps"] = {
            "type": "array",
            "items": {"type": "object", "properties": step, "required": ["type"]},
        }
    words = TOOL_WORDS["fields"] | TOOL_WORDS[name].get("fields", {})
    if name == "ask":
        words["kind"] = " ".join(f"{kind}: {about}" for kind, about in OFFERED.items() if about)
    for field in schema["properties"].keys() & words.keys():
        schema["properties"][field]["description"] = words[field]
    return schema
