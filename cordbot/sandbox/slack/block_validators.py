"""Small checks that combine into Block Kit's grammar and, like Slack, point at the part that is wrong."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from .errors import Invalid

Rule = Callable[[Any, str], None]


def fail(path: str, problem: str) -> NoReturn:
    raise Invalid("invalid_blocks", f"{problem} [json-pointer:{path}]")


def _expect(value: Any, kind: type, path: str) -> None:
    if type(value) is not kind:
        fail(path, f"must be {kind.__name__}, not {type(value).__name__}")


def _within(size: int, least: int, most: int, what: str, path: str) -> None:
    if not least <= size <= most:
        fail(
            path, f"{what} is {size}, must be " + (f"at most {most}" if size > most else f"at least {least}")
        )


def unchecked(value: Any, path: str) -> None:
    """Accepts anything."""


def boolean(value: Any, path: str) -> None:
    _expect(value, bool, path)


def integer(least: int, most: int = sys.maxsize) -> Rule:
    def check(value: Any, path: str) -> None:
        _expect(value, int, path)
        _within(value, least, most, "value", path)

    return check


def string(most: int, least: int = 1) -> Rule:
    def check(value: Any, path: str) -> None:
        _expect(value, str, path)
        _within(len(value), least, most, "length", path)

    return check


def among(*allowed: str) -> Rule:
    def check(value: Any, path: str) -> None:
        if value not in allowed:
            fail(path, f"{value!r} is not one of {', '.join(allowed)}")

    return check


def array(item: Rule, most: int = sys.maxsize, least: int = 1) -> Rule:
    def check(value: Any, path: str) -> None:
        _expect(value, list, path)
        _within(len(value), least, most, "number of items", path)
        for index, each in enumerate(value):
            item(each, f"{path}/{index}")

    return check


def record(required: Mapping[str, Rule], /, **optional: Rule) -> Rule:
    fields = {"type": unchecked, **required, **optional}

    def check(value: Any, path: str) -> None:
        _expect(value, dict, path)
        for name in required.keys() - value.keys():
            fail(path, f"missing required field: {name}")
        for name, each in value.items():
            if name not in fields:
                fail(path, f"invalid additional property: {name}")
            fields[name](each, f"{path}/{name}")

    return check


def one_of(kinds: Mapping[str, Rule]) -> Rule:
    """An object whose `type` chooses its rule."""

    def check(value: Any, path: str) -> None:
        _expect(value, dict, path)
        among(*kinds)(value.get("type"), f"{path}/type")
        kinds[value["type"]](value, path)

    return check
