"""What both dialects share on the wire: refusals, field checks, ids and token counts."""

import hashlib
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

Json = dict[str, Any]

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


class Refusal(Exception):
    """An error response."""

    def __init__(
        self,
        message: str,
        status: int = 400,
        *,
        type: str | None = None,
        code: str | None = None,
        path: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(f"{path}: {message}" if path else message)
        self.status, self.code, self.path, self.headers = status, code, path, headers or {}
        self.type = type or ERROR_TYPES.get(status, "api_error")


@dataclass(frozen=True)
class Shape:
    """The fields an object must and may have, with their JSON types."""

    required: Mapping[str, Any]
    optional: Mapping[str, Any] = field(default_factory=dict)

    def check(self, value: object, path: str = "") -> None:
        if not isinstance(value, dict):
            raise Refusal("Input should be a valid dictionary", path=path)
        for name in self.required:
            if name not in value:
                raise Refusal("Field required", path=f"{path}.{name}".lstrip("."))
        for name, item in value.items():
            kind = self.required.get(name) or self.optional.get(name)
            if kind is None or not isinstance(item, kind):
                problem = "Extra inputs are not permitted" if kind is None else "Input has the wrong type"
                raise Refusal(problem, path=f"{path}.{name}".lstrip("."))


def check_variant(value: object, shapes: Mapping[str, Shape], path: str, tag: str = "type") -> str:
    """Check an object against the shape its tag names, and return the tag."""
    name = value.get(tag) if isinstance(value, dict) else None
    if not isinstance(name, str) or name not in shapes:
        raise Refusal(f"Input should be one of {', '.join(shapes)}, not {name!r}", path=f"{path}.{tag}")
    shapes[name].check(value, path)
    return name


def parse(raw: bytes) -> Any:
    try:
        return from_json(raw, allow_inf_nan=False)
    except ValueError as error:
        raise Refusal(f"The request body is not valid JSON: {error}") from None


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def seal(*parts: str) -> str:
    """Stands in for the API's signatures. It holds no state, so it outlives a restart of the fake."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def tokens_in(text: str | bytes) -> int:
    return -(-len(text) // 4)


def blocks_of(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
