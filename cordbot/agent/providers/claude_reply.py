"""A Messages stream's events, gathered into a Response."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pydantic_core import to_json

from cordbot.agent.providers.errors import unfinished
from cordbot.agent.providers.interface import Json, Response, Stop, ToolCall
from cordbot.agent.providers.prices import PriceList, Usage
from cordbot.agent.providers.streaming import BYTES_PER_TOKEN, NO_REPLY, parse_cut_input, parse_input
from cordbot.tree.model import Source

STOPS: dict[str | None, Stop] = {
    "end_turn": "done",
    "stop_sequence": "done",
    "tool_use": "tools",
    "pause_turn": "pause",
    "max_tokens": "max_tokens",
    "refusal": "refusal",
    "model_context_window_exceeded": "context_full",
}
DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
    "citations_delta": "citation",
}
# These refusals are billed even when nothing was written.
BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")
MAX_NARRATION = 500  # A passage of more characters before a hosted tool is part of the answer.
MIN_BYTES_PER_TOKEN = 2.5


def read_reply(events: list[Json], model: str, prices: PriceList, container: str | None) -> Response:
    blocks, ending, first_counts, counts = _gather(events)
    reason = ending.get("stop_reason")
    if (stop := STOPS.get(reason)) is None:
        raise unfinished(f"could not be used ({reason})" if reason else "ended early")
    cut = None
    if stop == "max_tokens" and blocks and blocks[-1]["type"] == "tool_use":
        cut = parse_cut_input(blocks[-1].pop("partial_json", ""))
    if cut:
        blocks[-1]["input"] = cut[0]
    content = _replayable(blocks, stop, keeps_calls=stop == "tools" or bool(cut))
    calls = [
        ToolCall(block["id"], block["name"], block["input"])
        for block in content
        if block["type"] == "tool_use"
    ]
    if not content or content[-1]["type"] in ("thinking", "redacted_thinking"):
        content.append({"type": "text", "text": NO_REPLY})
    usage, details = _usage(counts), ending.get("stop_details") or {}
    return Response(
        message={"role": "assistant", "content": content},
        text=_answer(blocks, is_over=stop not in ("pause", "max_tokens")),
        calls=calls,
        stop="done" if stop == "tools" and not calls else stop,
        detail=details.get("explanation") or details.get("category") or "",
        cost=0.0 if _is_free(ending, usage) else prices.cost(model, usage),
        input_tokens=usage.prompt,
        cached_tokens=usage.cache_read,
        output_tokens=usage.output,
        sources=list({source.url: source for source in _sources(blocks)}.values()),
        file_ids=list(_file_ids(blocks)),
        container=(ending.get("container") or {}).get("id") or container,
        conversation_tokens=_size(blocks, _usage(first_counts), usage),
        used_hosted_tools=any(map(_is_result, blocks)),
        cut_field=cut[1] if cut else "",
    )


def cost_so_far(events: list[Json], model: str, prices: PriceList) -> float:
    """Estimate an unfinished reply from its size, since the API counts only at the start and the end."""
    blocks, ending, _, counts = _gather(events)
    usage = _usage(counts)
    if ending.get("stop_reason"):
        return 0.0 if _is_free(ending, usage) else prices.cost(model, usage)
    size, is_cached = usage.prompt, usage.cache_read + usage.cache_write_5m + usage.cache_write_1h > 0
    reread = added = written = searches = 0
    for block, before in zip(blocks, [{"type": ""}, *blocks], strict=False):
        if _is_result(block):
            # The model reads the whole conversation again after each batch of results.
            reread += 0 if _is_result(before) else size + added
            added += int(len(to_json(block)) / BYTES_PER_TOKEN)
            searches += block["type"] == "web_search_tool_result" and isinstance(block["content"], list)
        else:
            written += sum(
                len(block.get(field, "").encode()) for field in ("text", "thinking", "partial_json")
            )
    estimate = replace(
        usage,
        prompt=usage.prompt + reread + added,
        output=max(usage.output, int(written / BYTES_PER_TOKEN)),
        cache_read=usage.cache_read + reread * is_cached,
        cache_write_5m=usage.cache_write_5m + added * is_cached,
        searches=searches,
    )
    return prices.cost(model, estimate)


def _gather(events: list[Json]) -> tuple[list[Json], Json, Json, Json]:
    """The content blocks, the way the message ended, and its token counts at the start and at the end."""
    blocks: dict[int, Json] = {}
    deltas: dict[tuple[int, str], list[Json]] = defaultdict(list)
    early: list[Json] = []
    ending: Json = {}
    first_counts: Json = {}
    counts: Json = {}
    for event in events:
        kind = event.get("type")
        if kind == "content_block_delta":
            deltas[event["index"], event["delta"]["type"]].append(event["delta"])
        elif kind == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif kind == "message_start":
            message = event["message"]
            first_counts, counts = message["usage"], dict(message["usage"])
            ending = {name: message.get(name) for name in ("container", "stop_reason")}
            early = message.get("content") or []  # Calls made by code arrive whole, here.
        elif kind == "message_delta":
            for into, news in (ending, event["delta"]), (counts, event.get("usage") or {}):
                into.update((name, value) for name, value in news.items() if value is not None)
    for (index, kind), group in deltas.items():
        if (field := DELTA_FIELDS.get(kind)) == "citation":
            blocks[index]["citations"] = [delta[field] for delta in group]
        elif kind == "compaction_delta":
            blocks[index] |= group[-1] | {"type": "compaction"}
        elif field:
            blocks[index][field] = blocks[index].get(field, "") + "".join([delta[field] for delta in group])
    return [*early, *blocks.values()], ending, first_counts, counts


def _replayable(blocks: list[Json], stop: Stop, keeps_calls: bool) -> list[Json]:
    """Leave out what the API would refuse to be sent back: empty text, and calls that nobody will answer."""
    answered = {block.get("tool_use_id") for block in blocks}
    kept = []
    for block in blocks:
        kind, arguments = block["type"], block.pop("partial_json", "")
        if (
            (kind == "text" and not block["text"])
            or (kind == "thinking" and not block.get("signature"))
            or (kind == "tool_use" and not keeps_calls)
            or (kind == "server_tool_use" and not (keeps_calls or stop == "pause" or block["id"] in answered))
        ):
            continue
        kept.append(block | {"input": parse_input(arguments)} if arguments else block)
    return kept


def _is_result(block: Json) -> bool:
    return bool(block["type"].endswith("_tool_result"))


def _answer(blocks: list[Json], is_over: bool) -> str:
    """The text after the last hosted tool, and any earlier passage that is too long to be narration."""
    passages = [""]
    for block in blocks:
        if block["type"] == "text":
            passages[-1] += block["text"]  # Citations split a sentence into neighbouring blocks.
        elif block["type"] == "server_tool_use" or _is_result(block):
            passages.append("")
        elif block["type"] == "thinking" and passages[-1]:
            passages[-1] += "\n\n"
    while is_over and len(passages) > 1 and not passages[-1].strip():
        passages.pop()
    kept = [*(passage for passage in passages[:-1] if len(passage) > MAX_NARRATION), passages[-1]]
    return "\n\n".join(passage for passage in kept if passage.strip())


def _size(blocks: list[Json], first: Usage, total: Usage) -> int:
    """Estimate the conversation's size. Usage overstates it, by summing every hosted step's prompt."""
    results = sum(len(to_json(block)) for block in blocks if _is_result(block))
    if not results:
        return total.prompt + total.output
    # Both are upper bounds. The first is close when the prompt is cached, the second when results are text.
    newly_read = total.prompt - total.cache_read - (first.prompt - first.cache_read)
    return first.prompt + max(0, min(newly_read, int(results / MIN_BYTES_PER_TOKEN))) + total.output


def _is_free(ending: Json, usage: Usage) -> bool:
    category = (ending.get("stop_details") or {}).get("category")
    return ending["stop_reason"] == "refusal" and not usage.output and category not in BILLED_REFUSALS


def _usage(counts: Json) -> Usage:
    read, written = counts.get("cache_read_input_tokens") or 0, counts.get("cache_creation_input_tokens") or 0
    # The split by lifetime comes only at the start; what server tools write later lasts five minutes.
    for_an_hour = (counts.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
    searches = (counts.get("server_tool_use") or {}).get("web_search_requests") or 0
    prompt = counts.get("input_tokens", 0) + read + written
    return Usage(prompt, counts.get("output_tokens", 0), read, written - for_an_hour, for_an_hour, searches)


def _sources(blocks: list[Json]) -> Iterator[Source]:
    for block in blocks:
        for citation in block.get("citations") or ():
            if url := citation.get("url"):
                yield Source(url, citation.get("title") or url)
        if block["type"] == "web_fetch_tool_result" and (url := block["content"].get("url")):
            yield Source(url, block["content"]["content"].get("title") or url)


def _file_ids(blocks: list[Json]) -> Iterator[str]:
    for block in blocks:
        if block["type"] in ("bash_code_execution_tool_result", "code_execution_tool_result"):
            yield from (output["file_id"] for output in block["content"].get("content") or ())
