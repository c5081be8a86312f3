"""The Messages API's side of one exchange: check the request, then render the script's reply."""

from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass, field

from pydantic_core import to_json

from cordbot.sandbox.model.answer import Block, Rendered, call_blocks, fit, pieces
from cordbot.sandbox.model.prompt_cache import Prompt, PromptCache
from cordbot.sandbox.model.script import ModelRequest, Reply, text_of
from cordbot.sandbox.model.server_tools import ServerTools
from cordbot.sandbox.model.tools import check_tools
from cordbot.sandbox.model.validation import check_fields, check_turns
from cordbot.sandbox.model.wire import Json, Refusal, new_id, seal


@dataclass(frozen=True)
class Workspace:
    """What an API key's requests share."""

    cache: PromptCache
    server_tools: ServerTools
    files: Container[str]
    disabled_tools: Collection[str]
    blank_texts: set[str] = field(default_factory=set)


class MessagesExchange:
    def __init__(self, body: Json, betas: str, workspace: Workspace, context_window: int, now: float) -> None:
        check_fields(body, betas, workspace.blank_texts)
        check_tools(body, workspace.disabled_tools)
        self._open_calls = check_turns(body)
        self._prompt = prompt = Prompt(body, workspace.files)
        workspace.server_tools.check_container(body)
        if prompt.tokens > context_window:
            raise Refusal(f"prompt is too long: {prompt.tokens} tokens > {context_window} maximum")
        self._workspace, self._context_left = workspace, context_window - prompt.tokens
        self._lookup = workspace.cache.look_up(body, prompt, now)
        tools = [tool["name"] for tool in body.get("tools", ())]
        system = text_of(body.get("system", ""))
        self.request = ModelRequest(body, body["messages"], system, tools, self._lookup.usage)

    @staticmethod
    def error_body(refusal: Refusal) -> Json:
        error: Json = {"type": refusal.type, "message": str(refusal)}
        if refusal.code:
            error["details"] = {"error_code": refusal.code} | (
                {"paths": [refusal.path]} if refusal.path else {}
            )
        return {"type": "error", "error": error}

    def error_frame(self, refusal: Refusal) -> bytes:
        return _frame("error", error=self.error_body(refusal)["error"])

    def begin(self, reply: Reply) -> Rendered:
        request, usage = self.request, self.request.usage
        self._workspace.cache.commit(self._lookup)
        work = self._workspace.server_tools.run(reply, request, self._open_calls)
        content = work.blocks
        if reply.thinking:
            thought = reply.thinking if isinstance(reply.thinking, str) else ""
            content.insert(len(self._open_calls), {"type": "thinking", "thinking": thought})
        if reply.text:
            text = {"type": "text", "text": reply.text} | (
                {"citations": work.citations} if work.citations else {}
            )
            is_open = content and content[-1]["type"] == "server_tool_use"
            content.insert(len(content) - bool(is_open), text)
        answer = fit(
            content + call_blocks(reply, "toolu"), reply, request.body["max_tokens"], self._context_left
        )
        for whole, streamed in answer.blocks:
            if whole["type"] == "thinking":
                whole["signature"] = seal(self._prompt.digest, streamed)
            elif whole["type"] == "text" and streamed.isspace():
                self._workspace.blank_texts.add(streamed)

        message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": request.model}
        opening: Json = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage.in_full()}
        usage.output_tokens, usage.web_search_requests = answer.output_tokens, work.searches
        size, cached = usage.prompt_tokens, usage.prompt_tokens - usage.input_tokens
        for tokens in work.result_tokens:  # Usage sums the steps, and each reads all that came before.
            if self._prompt.markers:
                usage.cache_read_input_tokens += cached
                usage.ephemeral_5m_input_tokens += size - cached + tokens
            else:
                usage.input_tokens += size + tokens
            size = cached = size + tokens
        refused = answer.stop_reason == "refusal"
        request.dollars = 0 if refused and not answer.output_tokens else usage.dollars(request.model)
        details = {"type": "refusal", "category": "general_harms", "explanation": "The request was declined."}
        ending = {
            "stop_reason": answer.stop_reason,
            "stop_sequence": None,
            "stop_details": details if refused else None,
            "container": work.container,
        }
        frames, midway = [_frame("message_start", message=message | opening), _frame("ping")], 2
        for index, block in enumerate(answer.blocks):
            before = len(frames)
            frames += _block_frames(index, block, reply.deltas)
            midway = (before + len(frames)) // 2
        frames += _frame("message_delta", delta=ending, usage=usage.totals()), _frame("message_stop")
        filled = {"content": [block.whole for block in answer.blocks], "usage": usage.in_full()}
        return Rendered(message | ending | filled, frames, midway)


def _frame(kind: str, **fields: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), to_json({"type": kind, **fields}))


def _block_frames(index: int, block: Block, deltas: int | None) -> Iterator[bytes]:
    whole, kind = block.whole, block.whole["type"]
    opening, name, field = whole, f"{kind}_delta", kind
    if "input" in whole:
        opening, name, field = whole | {"input": {}}, "input_json_delta", "partial_json"
    elif kind == "text":
        opening = {"type": "text", "text": ""}
    elif kind == "thinking":
        opening = {"type": "thinking", "thinking": "", "signature": ""}
    yield _frame("content_block_start", index=index, content_block=opening)
    for citation in whole.get("citations", ()):
        yield _frame(
            "content_block_delta", index=index, delta={"type": "citations_delta", "citation": citation}
        )
    # Deltas are nearly all of a stream, so their frame is encoded once and filled in.
    template = _frame("content_block_delta", index=index, delta={"type": name, field: None}).replace(
        b"null", b"%b"
    )
    yield from [template % piece for piece in pieces(block.streamed, deltas)]
    if kind == "thinking":
        signature = {"type": "signature_delta", "signature": whole["signature"]}
        yield _frame("content_block_delta", index=index, delta=signature)
    yield _frame("content_block_stop", index=index)
