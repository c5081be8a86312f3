"""Checks a result against the type that its node was asked to return."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema, from_json

from cordbot.errors import Refused
from cordbot.tree.model import AgentNode
from cordbot.tree.tree import Tree

MAX_SCHEMA = 20_000
MAX_NESTING = 40


class CannotEndTurn(Refused):
    """An agent may not wait or complete as it tried to. People may be shown the cause, but not the advice."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}. {advice}".strip())
        self.cause = cause


def as_text(result: Any) -> str:
    if result is None:
        return ""
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


def typed(tree: Tree, node: AgentNode, result: Any) -> Any:
    """The result in the node's type. A plain reply can only be text, so JSON in a string counts."""
    if node.returns == "text":
        if not as_text(result).strip():
            raise CannotEndTurn("The result is empty", "Give your findings, or say why there are none.")
        return as_text(result)
    if node.returns == "file":
        if result not in tree.run.files:
            known = ", ".join(tree.run.files) or "none yet"
            raise CannotEndTurn(f"The result must be the name of one of this run's files ({known})")
        return result
    try:
        return _fitting(node, result)
    except Refused as refusal:
        if not isinstance(result, str):
            raise
        try:
            parsed = from_json(result, allow_inf_nan=False)
        except ValueError:
            raise refusal from None
        return _fitting(node, parsed)


def check_schema(schema: dict[str, Any]) -> None:
    import jsonschema

    if _nesting(schema) > MAX_NESTING:
        raise Refused(f"Use a simpler schema: it can be nested {MAX_NESTING} levels deep.")
    text = json.dumps(schema)
    if len(text) > MAX_SCHEMA or '"patternProperties"' in text:
        raise Refused(f"Use a simpler schema: at most {MAX_SCHEMA:,} characters, and no patternProperties.")
    try:
        _validator().check_schema(schema)
    except jsonschema.SchemaError as error:
        raise Refused(f"The schema is not valid JSON Schema: {error.message}") from None


def check_usable(schema: dict[str, Any]) -> None:
    """Finds a `$ref` or a pattern that no result could get past, before a run has been paid for."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    root = DRAFT202012.create_resource(schema)
    parts = [(root, Registry().resolver_with_root(root))]
    for part, resolver in parts:
        keywords = {} if isinstance(part.contents, bool) else part.contents
        try:
            if "$ref" in keywords:
                resolver.lookup(keywords["$ref"])
            SchemaValidator(core_schema.str_schema(pattern=keywords.get("pattern")))
        except (Unresolvable, ValueError):
            raise Refused(f"The $ref {keywords['$ref']!r} is not a part of this schema.") from None
        except SchemaError:
            raise Refused(
                f"The pattern {keywords['pattern']!r} cannot be used. Look-around and back-references cannot."
            ) from None
        parts += [(each, resolver.in_subresource(each)) for each in part.subresources()]


def check_fields(schema: dict[str, Any], arguments: dict[str, Any]) -> None:
    if problem := misfit(schema, arguments):
        raise Refused(f"Bad fields {problem}. Fix them and call again.")


def _nesting(value: Any) -> int:
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inside is None else 1 + max(map(_nesting, inside), default=0)


def _fitting(node: AgentNode, result: Any) -> Any:
    if _nesting(result) > MAX_NESTING:
        raise CannotEndTurn(f"A result can be nested {MAX_NESTING} levels deep", "Flatten it.")
    if node.returns == "boolean" and not isinstance(result, bool):
        raise CannotEndTurn("The result must be true or false, and nothing else", "Call complete with that.")
    if node.returns == "list" and not isinstance(result, list):
        raise CannotEndTurn("The result must be a JSON array", "Call complete with one.")
    if node.schema is not None and (problem := misfit(node.schema, result)):
        raise CannotEndTurn(
            f"The result does not fit your schema {problem}", "Call complete with one that does."
        )
    return result


def misfit(schema: dict[str, Any], value: Any) -> str | None:
    """Where and how the value breaks the schema."""
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        # An empty registry, because the default one would fetch any URL that a model put in `$ref`.
        error = best_match(_validator()(schema, registry=Registry()).iter_errors(value))
    except (Unresolvable, RecursionError, SchemaError):
        return "because the schema itself has a $ref or a pattern that cannot be used"
    return f"at {error.json_path}: {error.message[:500]}" if error else None


@cache
def _validator() -> Any:
    import jsonschema

    def pattern(_: object, regex: str, value: object, __: object) -> Iterator[jsonschema.ValidationError]:
        # Pydantic's regex engine runs in linear time; a model's pattern could hang `re`.
        matcher = SchemaValidator(core_schema.str_schema(pattern=regex))
        if isinstance(value, str) and not matcher.isinstance_python(value):
            yield jsonschema.ValidationError(f"{value!r} does not match {regex!r}")

    extend: Any = jsonschema.validators.extend
    return extend(jsonschema.Draft202012Validator, {"pattern": pattern})
