"""Keeps rarely used tools out of the prompt until the model searches for them."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from cordbot.agent.prompts import TOOL_WORDS
from cordbot.agent.tools.hosted import TOOL_SEARCH

# A server whose definitions take no more characters than this costs less to send than to search.
MAX_LOADED_SERVER = 3_000
_HINTS: dict[str, str] = TOOL_WORDS["deferred"]


def defer(system: str, tools: Sequence[dict[str, Any]]) -> tuple[str, list[dict[str, Any]]]:
    """Marks the tools to defer, if tool search is among them, and has the system prompt name those."""
    if TOOL_SEARCH not in tools:
        return system, list(tools)
    names = [tool["name"] for tool in tools if tool["name"] in _HINTS]
    index = [f"{name} ({_HINTS[name]})" if _HINTS[name] else name for name in names]
    for server, own in _by_server(tools).items():
        # The first tool stays, because it carries the server's instructions.
        if len(own) > 1 and len(json.dumps(own)) > MAX_LOADED_SERVER:
            names += [tool["name"] for tool in own[1:]]
            # Only the name that the admin chose is given: a server's words get no place in the system prompt.
            index.append(f"{len(own) - 1} more named {server}__* (search by keyword before doing without)")
    deferred = set(names)
    return (
        f"{system}\n# More tools\nLoad by tool search, as ^(say|skip)$, then call: {', '.join(index)}.\n",
        [tool | {"defer_loading": True} if tool["name"] in deferred else tool for tool in tools],
    )


def _by_server(tools: Sequence[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    servers = defaultdict(list)
    for tool in tools:
        server, separator, _ = tool["name"].partition("__")
        if separator:
            servers[server].append(tool)
    return servers
