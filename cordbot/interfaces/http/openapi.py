"""Describes the API's operations as an OpenAPI document, from the models that serve them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

import cordbot
from cordbot.interfaces.http.models import Problem

_REF = "#/components/schemas/{model}"
_PARAMETER = re.compile(r"\{(\w+):[^/]*\}")
_FAILURES = (401, 403, 404, 409, 413, 422, 429, 503)


@dataclass(frozen=True)
class Operation:
    """`path` is in aiohttp's form, with a pattern for each parameter."""

    method: str
    path: str
    summary: str
    status: int
    response: type[BaseModel] | None = None
    body: type[BaseModel] | None = None
    query: type[BaseModel] | None = None
    header: str | None = None


def document(operations: Mapping[str, Operation]) -> dict[str, Any]:
    used: list[type[BaseModel]] = [
        Problem,
        *(model for each in operations.values() for model in (each.body, each.response) if model),
    ]
    _, schemas = models_json_schema([(model, "validation") for model in used], ref_template=_REF)
    paths: dict[str, dict[str, Any]] = {}
    for name, each in operations.items():
        path = _PARAMETER.sub(r"{\1}", each.path)
        paths.setdefault(path, {})[each.method.lower()] = {"operationId": name} | _described(each)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Cord", "version": cordbot.__version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _described(operation: Operation) -> dict[str, Any]:
    text = {"type": "string"}
    in_query = operation.query.model_json_schema()["properties"] if operation.query else {}
    parameters = [
        *(
            {"name": name, "in": "path", "required": True, "schema": text}
            for name in _PARAMETER.findall(operation.path)
        ),
        *({"name": name, "in": "query", "schema": schema} for name, schema in in_query.items()),
        *([{"name": operation.header, "in": "header", "schema": text}] if operation.header else []),
    ]
    responses = {
        str(status): {"description": HTTPStatus(status).phrase} | _content(model)
        for status, model in (
            {operation.status: operation.response} | dict.fromkeys(_FAILURES, Problem)
        ).items()
    }
    body = {"requestBody": {"required": True} | _content(operation.body)} if operation.body else {}
    return {"summary": operation.summary, "parameters": parameters, "responses": responses} | body


def _content(model: type[BaseModel] | None) -> dict[str, Any]:
    if model is None:
        return {}
    return {"content": {"application/json": {"schema": {"$ref": _REF.format(model=model.__name__)}}}}
