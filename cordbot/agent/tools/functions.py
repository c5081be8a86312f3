"""Makes a tool of a typed Python function. Its signature is the schema, and its docstring the description."""

import asyncio
import inspect
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic_core import to_json

from cordbot.agent.tools import hosted
from cordbot.agent.tools.built_in import BUILT_IN
from cordbot.agent.tools.tool import NEEDS_APPROVAL, Output, Tool
from cordbot.errors import InvalidTool, Refused, list_faults
from cordbot.tree.model import Run
from cordbot.tree.tools import TOOLS

# Two underscores in a row are kept for the tools of MCP servers.
_NAME = re.compile(r"(?!.*__)[a-zA-Z0-9_]{1,64}")
_RESERVED_NAMES = {
    *("recall", "remember", hosted.TOOL_SEARCH["name"]),
    *TOOLS,
    *(definition["name"] for definition in hosted.offered(web=True, code=True)),
    *BUILT_IN,
}


def function_tool(function: Callable[..., object], approvers: Sequence[str] = ()) -> Tool:
    name = getattr(function, "__name__", "")
    if not _NAME.fullmatch(name):
        raise InvalidTool(
            f"{function!r} needs a name of at most 64 ASCII letters, digits and single underscores. "
            "Define it with `def`."
        )
    if name in _RESERVED_NAMES:
        raise InvalidTool(f"Cord has a tool of its own named {name}. Rename the function.")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidTool(f"{name} is a generator. Return a list instead.")
    docstring = docstring_parser.parse(inspect.getdoc(function) or "")
    if not docstring.description:
        raise InvalidTool(f"{name} needs a docstring, which tells agents what it does.")
    try:
        model = _arguments_model(function, {each.arg_name: each.description for each in docstring.params})
        schema = model.model_json_schema()
    except (NameError, PydanticUserError) as error:
        cause = str(error).splitlines()[0]
        raise InvalidTool(f"A parameter of {name} has a type that JSON cannot express: {cause}") from error

    async def run(_: Run, given: dict[str, Any]) -> Output:
        try:
            valid = model.model_validate_json(json.dumps(given))
        except ValidationError as error:
            raise Refused(f"Bad fields. {list_faults(error)}. Fix them and call again.") from None
        arguments = {str(field.alias): getattr(valid, key) for key, field in model.model_fields.items()}
        # A thread keeps a blocking function from stalling the agents. An async one only begins there.
        result = await asyncio.to_thread(function, **arguments)
        if inspect.isawaitable(result):
            result = await result
        text = result if isinstance(result, str) else to_json(result, fallback=str).decode()
        return Output.paged(name, text.encode(errors="replace").decode())

    description = f"{docstring.description.strip()}\n{NEEDS_APPROVAL if approvers else ''}".strip()
    return Tool(name, description, schema, run, tuple(approvers))


def _arguments_model(function: Callable[..., object], about: Mapping[str, str | None]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for index, (name, parameter) in enumerate(inspect.signature(function, eval_str=True).parameters.items()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise InvalidTool(
                f"Agents pass arguments by name, so {function.__name__} cannot take `{parameter}`."
            )
        if parameter.annotation is parameter.empty:
            raise InvalidTool(f"The parameter `{name}` of {function.__name__} needs a type annotation.")
        # The name is an alias, since a parameter may be called `json`, `copy` or `_id` and a field may not.
        named = Field(alias=name, description=about[name]) if about.get(name) else Field(alias=name)
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[f"field_{index}"] = (Annotated[parameter.annotation, named], default)
    return create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
