"""What a reply is doing and has said, read from its events as they come, in either provider's form."""

import contextlib

from pydantic_core import from_json

from cordbot.agent.providers.interface import Json


class LiveReply:
    def __init__(self) -> None:
        # This is the hosted tool that it last called, until it writes again.
        self.hosted_tool = ""
        self._text = ""
        self._tool = self._arguments = ""

    @property
    def answer(self) -> str:
        """Its words so far. Those before a tool call were only narration, unless the call is `complete`."""
        if not self._tool:
            return self._text.lstrip()
        with contextlib.suppress(ValueError):
            match from_json(self._arguments, allow_partial="trailing-strings"):
                case {"result": str(result)}:
                    return result.lstrip()
        return ""

    def add(self, events: list[Json]) -> None:
        for event in events:
            match event:
                case {"type": "content_block_start", "content_block": {"type": "server_tool_use"} as block}:
                    self.hosted_tool, self._text = block["name"], ""
                case {"type": "content_block_start", "content_block": {"type": "tool_use"} as block}:
                    self._begin_call(block["name"])
                case {"type": "content_block_delta", "delta": {"text": str(text)}}:
                    self._write(text)
                case {"type": "content_block_delta", "delta": {"partial_json": str(arguments)}}:
                    self._write_arguments(arguments)
                case {"choices": [{"delta": dict(delta)}, *_]}:
                    self._add_chat_delta(delta)

    def _add_chat_delta(self, delta: Json) -> None:
        content = delta.get("content") or ""
        parts = [{"text": content}] if isinstance(content, str) else content
        self._write("".join(part.get("text") or "" for part in parts))
        for call in delta.get("tool_calls") or ():
            function = call.get("function") or {}
            if function.get("name"):
                self._begin_call(function["name"])
            self._write_arguments(function.get("arguments") or "")

    def _write(self, text: str) -> None:
        self.hosted_tool = ""
        self._text += text

    def _begin_call(self, name: str) -> None:
        self.hosted_tool, self._tool, self._arguments = "", name, ""

    def _write_arguments(self, arguments: str) -> None:
        if self._tool == "complete":
            self._arguments += arguments
