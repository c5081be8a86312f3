"""A Messages stream's events, gathered into a Response."""

from collections import defaultdict
from collections.abc import Iterator

from cordbot.models.errors import unfinished
from cordbot.models.interface import Json, Response, Stop, ToolCall
from cordbot.models.prices import PriceList, Usage
from cordbot.models.streaming import NO_REPLY, parse_input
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


def read_reply(events: list[Json], model: str, prices: PriceList, container: str | None) -> Response:
    blocks, ending, counts = _gather(events)
    reason = ending.get("stop_reason")
    if (stop := STOPS.get(reason)) is None:
        raise unfinished(f"could not be used ({reason})" if reason else "ended early")
    content = _replayable(blocks, stop)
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
        text=_text(blocks),
        calls=calls,
        stop="done" if stop == "tools" and not calls else stop,
        detail=details.get("explanation") or details.get("category") or "",
        cost=0.0 if stop == "refusal" and not usage.output else prices.cost(model, usage),
        input_tokens=usage.prompt,
        output_tokens=usage.output,
        sources=list({source.url: source for source in _sources(blocks)}.values()),
        file_ids=list(_file_ids(blocks)),
        container=(ending.get("container") or {}).get("id") or container,
    )


def _gather(events: list[Json]) -> tuple[list[Json], Json, Json]:
    """The content blocks, the way the message ended, and its token counts."""
    blocks: dict[int, Json] = {}
    deltas: dict[tuple[int, str], list[Json]] = defaultdict(list)
    ending: Json = {}
    counts: Json = {}
    for event in events:
        kind = event.get("type")
        if kind == "content_block_delta":
            deltas[event["index"], event["delta"]["type"]].append(event["delta"])
        elif kind == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif kind == "message_start":
            counts, ending = event["message"]["usage"], {"container": event["message"].get("container")}
        elif kind == "message_delta":
            for into, news in (ending, event["delta"]), (counts, event.get("usage") or {}):
                into.update((name, value) for name, value in news.items() if value is not None)
    for (index, kind), group in deltas.items():
        if (field := DELTA_FIELDS.get(kind)) == "citation":
            blocks[index]["citations"] = [delta[field] for delta in group]
        elif field:
            blocks[index][field] = blocks[index].get(field, "") + "".join([delta[field] for delta in group])
    return list(blocks.values()), ending, counts


def _replayable(blocks: list[Json], stop: Stop) -> list[Json]:
    """Leave out what the API would refuse to be sent back: blank text, and calls that nobody will answer."""
    answered = {block.get("tool_use_id") for block in blocks}
    kept = []
    for block in blocks:
        kind, arguments = block["type"], block.pop("partial_json", "")
        if (
            (kind == "text" and not block["text"].strip())
            or (kind == "thinking" and not block.get("signature"))
            or (kind == "tool_use" and stop != "tools")
            or (kind == "server_tool_use" and stop not in ("tools", "pause") and block["id"] not in answered)
        ):
            continue
        kept.append(block | {"input": parse_input(arguments)} if arguments else block)
    return kept


def _text(blocks: list[Json]) -> str:
    """Citations split a sentence into neighbouring blocks; a tool between two blocks parts paragraphs."""
    paragraphs = [""]
    for block in blocks:
        if block["type"] == "text":
            paragraphs[-1] += block["text"]
        else:
            paragraphs.append("")
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph.strip())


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
