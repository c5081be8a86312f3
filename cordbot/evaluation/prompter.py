"""A provider that answers each call with whatever it was cued to: a script, or the real model."""

import json
import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from cordbot.agent.providers import Provider, Request, Response, Text, ToolCall, ToolResult
from cordbot.agent.providers.interface import Json
from cordbot.evaluation.check import Written

Speaker = Callable[[Request, Callable[[], None]], Awaitable[Response]]


class Prompter:
    def __init__(self, real: Provider) -> None:
        self._real = real
        self.cue: Response | Speaker = real.call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    async def call(self, request: Request, on_start: Callable[[], None]) -> Response:
        return self.cue if isinstance(self.cue, Response) else await self.cue(request, on_start)

    def scripted(self, reply: list[Written] | str) -> Response:
        """The real model is sent these as its own earlier turns. A turn without thinking is a valid one."""
        if isinstance(reply, str):
            return Response({"role": "assistant", "content": reply}, reply, [], "done")
        calls = [ToolCall(f"toolu_{secrets.token_hex(12)}", tool, fields) for tool, fields in reply]
        result = self._real.user_messages([ToolResult(calls[0].id, [Text("Done.")])], [])[0]
        message = _as_chat_completion(calls) if result["role"] == "tool" else _as_claude(calls)
        return Response(message, "", calls, "tools")


def _as_claude(calls: list[ToolCall]) -> Json:
    blocks = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.input} for call in calls]
    return {"role": "assistant", "content": blocks}


def _as_chat_completion(calls: list[ToolCall]) -> Json:
    sent = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.input)}}
        for c in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": sent}
