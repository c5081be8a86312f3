"""The tools that Anthropic runs: web search, web fetch, code execution and tool search."""

from collections.abc import Sequence
from typing import Any

from cordbot.agent.providers import ModelError, Provider
from cordbot.agent.providers.prices import PriceList
from cordbot.agent.providers.tiers import Model
from cordbot.records import File

USES_PER_CALL = 5
TOKENS_PER_PAGE = 20_000
# The API has no limit for these, so a reservation allows for typical sizes.
TOKENS_PER_SEARCH, TOKENS_FOR_CODE, TOKENS_FOR_FOUND_TOOLS = 7_000, 4_000, 2_500
# These are uses per call and tokens per page. A run gets the first that fits this share of its budget.
WEB_LIMITS = (USES_PER_CALL, TOKENS_PER_PAGE), (3, TOKENS_PER_PAGE), (3, 10_000), (2, 8_000), (1, 5_000)
MAX_SHARE_OF_BUDGET = 0.2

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
TOOL_SEARCH: dict[str, Any] = {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}


def offered(web: bool, code: bool) -> tuple[dict[str, Any], ...]:
    return (WEB if web else ()) + (CODE if code else ()) + (TOOL_SEARCH,)


def worst_cost(model: Model, tools: Sequence[dict[str, Any]], input_tokens: int) -> float:
    """The most that the hosted ones among `tools` add to the cost of one call."""
    by_name = {tool["name"]: tool for tool in tools if "type" in tool}
    prices = model.provider.prices
    if not (by_name and isinstance(prices, PriceList)):
        return 0
    fetch, has_code = by_name.get("web_fetch", {}), "code_execution" in by_name
    searches, fetches = by_name.get("web_search", {}).get("max_uses", 0), fetch.get("max_uses", 0)
    results = searches * TOKENS_PER_SEARCH + fetches * fetch.get("max_content_tokens", 0)
    finds_tools = TOOL_SEARCH["name"] in by_name
    results += has_code * TOKENS_FOR_CODE + finds_tools * TOKENS_FOR_FOUND_TOOLS
    uses = searches + fetches + has_code + finds_tools
    return prices.hosted_cost(model.id, input_tokens, uses, results, searches)


def within(budget: float, model: Model, tools: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The tools, with the highest limits that let several calls fit the budget."""
    for uses, page in WEB_LIMITS:
        limits = {"max_uses": uses, "max_content_tokens": page}
        limited = [{name: limits.get(name, value) for name, value in tool.items()} for tool in tools]
        if worst_cost(model, limited, 0) <= MAX_SHARE_OF_BUDGET * budget:
            break
    return limited


async def fetch_produced(provider: Provider, file_ids: list[str]) -> tuple[list[File], list[str]]:
    """Download the files that code made. Also returns a sentence for each one that failed."""
    produced, problems = [], []
    for file_id in file_ids:
        try:
            name, data = await provider.download(file_id)
        except ModelError as error:
            problems.append(f"A file that code made could not be fetched. {error}")
        else:
            produced.append(File.typed_by_name(name, data))
    return produced, problems
