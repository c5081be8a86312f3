import pytest
from mcp import types
from pydantic import ValidationError

from cordbot.agent.tools.mcp_servers.outputs import output_of
from cordbot.agent.tools.mcp_servers.tool_schemas import acceptable, name_for
from cordbot.sandbox.model.tools import TOOL_NAME, check_schema
from cordbot.settings import ServerConfig
from cordbot.tree.result_validation import misfit

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def test_names_are_acceptable_and_never_collide():
    names = [name_for("crm", tool) for tool in ("a.b", "a/b", "a_b", "検索", "x" * 99, "x" * 98)]
    assert all(map(TOOL_NAME.fullmatch, names))
    assert len(set(names)) == len(names)
    assert names[2] == "crm__a_b"


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"properties": {"a": TEXT}}, {"a": "x"}, {"a": 1}),
        ({"oneOf": [{"properties": {"a": TEXT}}, {"properties": {"b": NUMBER}}]}, {"b": 1}, {"b": "x"}),
        ({"$ref": "#/$defs/In", "$defs": {"In": {"properties": {"a": TEXT}}}}, {"a": "x"}, {"a": 1}),
        ({"properties": {"a": NUMBER | {"exclusiveMinimum": True, "required": True}}}, {"a": 1}, {"a": ""}),
        ({"properties": {"a": {"type": "array", "items": [TEXT]}}}, {"a": ["x"]}, {"a": 1}),
        ({"properties": {"pattern": TEXT | {"pattern": r"^(?!\.).+@"}}}, {"pattern": "a@b"}, {"pattern": 1}),
        ({"properties": {"$top": NUMBER, "a": TEXT}, "additionalProperties": False}, {"$top": 1}, {"a": 1}),
    ],
)
def test_a_schema_is_made_acceptable_and_still_checks_what_it_can(schema, good, bad):
    made = acceptable(schema, str)
    check_schema(made, "input_schema")
    assert misfit(made, good) is None
    assert misfit(made, bad)


@pytest.mark.parametrize(
    ("text", "structured", "expected"),
    [("2 found", {"ids": [1, 2]}, '2 found\n{"ids": [1, 2]}'), ('{"a":1}', {"a": 1}, '{"a":1}')],
)
def test_structured_data_is_neither_lost_nor_doubled(text, structured, expected):
    result = types.CallToolResult(content=[types.TextContent(text=text)], structured_content=structured)
    assert output_of(result, "tool", str).text == expected


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"command": "x"}, "approvers"),
        ({"command": "x", "url": "http://localhost", "read_only": ["a"]}, "either command or url"),
        ({"url": "localhost", "read_only": ["a"]}, "must begin with"),
        ({"command": "x", "headers": {"Authorization": "hunter22"}, "read_only": ["a"]}, "go with url"),
    ],
)
def test_a_bad_section_names_its_fault_and_no_secret(fields, cause):
    with pytest.raises(ValidationError, match=cause) as raised:
        ServerConfig(**fields)
    assert "hunter22" not in str(raised.value)
