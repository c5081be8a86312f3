"""The tools that Anthropic runs: web search, web fetch and code execution."""

from typing import Any

from cordbot.models import ModelError, Provider
from cordbot.store.files import File

USES_PER_CALL = 5
TOKENS_PER_PAGE = 20_000

WEB: tuple[dict[str, Any], ...] = (
    {
        "type": "web_search_20260318",
        "name": "web_search",
        "max_uses": USES_PER_CALL,
        "allowed_callers": ["direct"],
    },
    {
        "type": "web_fetch_20260318",
        "name": "web_fetch",
        "max_uses": USES_PER_CALL,
        "max_content_tokens": TOKENS_PER_PAGE,
        "allowed_callers": ["direct"],
        # Prompts and results are written by models and arrive as user text. If their URLs were fetchable, a
        # planted instruction could have one agent put private data in a URL and another fetch it.
        "url_sources": {
            "user_input": {"type": "none"},
            "client_tool_results": {
                "type": "only",
                "tools": [{"type": "tool_reference", "name": "web_links"}],
            },
            "server_tool_results": {"type": "all"},
        },
    },
)
CODE: tuple[dict[str, Any], ...] = ({"type": "code_execution_20260521", "name": "code_execution"},)


def offered(web: bool, code: bool) -> tuple[dict[str, Any], ...]:
    return (WEB if web else ()) + (CODE if code else ())


async def fetch_produced(provider: Provider, file_ids: list[str]) -> tuple[list[File], list[str]]:
    """The files that code made, and a sentence for each that could not be had."""
    produced, problems = [], []
    for file_id in file_ids:
        try:
            name, data = await provider.download(file_id)
        except ModelError as error:
            problems.append(f"A file that code made could not be fetched. {error}")
        else:
            produced.append(File.typed_by_name(name, data))
    return produced, problems
