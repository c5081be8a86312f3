"""The rules for the order of turns and for pairing calls with their results."""

from cordbot.sandbox.model.fields import SERVER_RESULTS
from cordbot.sandbox.model.request import turns_of
from cordbot.sandbox.model.wire import Json, Refusal, seal


def check_turns(body: Json) -> list[Json]:
    """Refuse a conversation that is out of order. Returns the server tool calls that await a result."""
    turns = turns_of(body["messages"])
    tools = {tool["name"]: tool for tool in body.get("tools", [])}
    pairing = _Pairing(can_wait=tools.get("wait", {}).get("type") == "wait_20261101")
    if all(role != "user" for role, _, _ in turns):
        raise Refusal("at least one user message is required", path="messages")
    for index, (role, blocks, path) in enumerate(turns):
        if role == "assistant":
            pairing.assistant(blocks, path)
        elif role == "user":
            pairing.user(blocks, path)
        else:
            if not index or (
                turns[index - 1][0] != "user" and not _ends_in_server_result(turns[index - 1][1])
            ):
                raise Refusal("a system message must follow a user turn or a server tool result", path=path)
            if index + 1 < len(turns) and turns[index + 1][0] == "user":
                raise Refusal("a system message cannot be followed by a user turn", path=path)
    role, blocks, path = turns[-1]
    pairing.check_answered(path)
    if role == "assistant" and not pairing.open_on_server and not _ends_in_server_result(blocks):
        raise Refusal("This model does not support assistant message prefill.", path=path)
    for call in pairing.open_on_server.values():
        if call["name"].removeprefix("bash_").removeprefix("text_editor_") not in tools:
            raise Refusal(f"`{call['name']}` has a call with no result, but is missing from `tools`")
    return list(pairing.open_on_server.values())


def _ends_in_server_result(blocks: list[Json]) -> bool:
    return blocks[-1]["type"] in SERVER_RESULTS


class _Pairing:
    def __init__(self, can_wait: bool) -> None:
        self.can_wait = can_wait
        self.seen: set[str] = set()
        self.unanswered: set[str] = set()
        self.running: set[str] = set()
        self.open_on_server: dict[str, Json] = {}

    def check_answered(self, path: str) -> None:
        if self.unanswered:
            ids = ", ".join(sorted(self.unanswered))
            raise Refusal(
                f"`tool_use` ids were found without `tool_result` blocks immediately after: {ids}", path=path
            )

    def assistant(self, blocks: list[Json], path: str) -> None:
        self.check_answered(path)
        for block in blocks:
            kind = block["type"]
            if kind in ("tool_use", "server_tool_use"):
                if block["id"] in self.seen:
                    raise Refusal("`tool_use` ids must be unique", path=path)
                self.seen.add(block["id"])
            if kind == "tool_use":
                self.unanswered.add(block["id"])
            elif kind == "server_tool_use":
                self.open_on_server[block["id"]] = block
            elif kind in SERVER_RESULTS and not self.open_on_server.pop(block["tool_use_id"], None):
                raise Refusal(f"`{kind}` has no `server_tool_use` before it", path=path)
            _check_seals(block, path)

    def user(self, blocks: list[Json], path: str) -> None:
        results = [block for block in blocks if block["type"] == "tool_result"]
        if blocks[: len(results)] != results:
            raise Refusal("`tool_result` blocks must come before any other content", path=path)
        if self.open_on_server and len(results) < len(blocks):
            raise Refusal(
                "only `tool_result` blocks may follow a `server_tool_use` with no result", path=path
            )
        for result in results:
            call = result["tool_use_id"]
            if call not in self.unanswered and call not in self.running:
                raise Refusal(f"unexpected `tool_use_id` found in `tool_result` blocks: {call}", path=path)
            if "status" in result and not self.can_wait:
                raise Refusal("`status` needs the wait tool", path=path)
            self.unanswered.discard(call)
            (self.running.add if result.get("status") == "running" else self.running.discard)(call)
        self.check_answered(path)


def _check_seals(block: Json, path: str) -> None:
    if block["type"] == "web_search_tool_result" and isinstance(block["content"], list):
        sealed, field = block["content"], "encrypted_content"
    else:
        citations = block.get("citations") or ()
        sealed = [each for each in citations if each.get("type") == "web_search_result_location"]
        field = "encrypted_index"
    if any(each.get(field) != seal(field, str(each.get("url"))) for each in sealed):
        raise Refusal(f"Invalid `{field}`", path=path)
