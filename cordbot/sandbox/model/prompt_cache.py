"""The prompt cache: a request as a row of blocks, written at breakpoints and found by looking back."""

import hashlib
from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

from pydantic_core import to_json

from cordbot.sandbox.model import tool_search
from cordbot.sandbox.model.billing import Usage
from cordbot.sandbox.model.media import MediaTally
from cordbot.sandbox.model.wire import Json, Refusal, blocks_of, seal, tokens_in

LIFETIMES = {"5m": 300, "1h": 3600}


class Prefix(NamedTuple):
    digest: str
    tokens: int


class Prompt:
    """Building one checks thinking signatures, media and cache markers."""

    def __init__(self, body: Json, files: Container[str]) -> None:
        self.prefixes: list[Prefix] = []
        self.markers: list[tuple[int, int]] = []  # Block position and lifetime in seconds.
        self.tokens = 0
        self._hash = hashlib.sha256()
        self._media = MediaTally(files)
        self._last_cacheable = 0
        self._has_format = bool(body.get("output_config", {}).get("format"))
        self._drops_thinking = "drop_block" in body.get("thinking", {}).get("block_binding", {}).values()

        self._tools = body.get("tools", ())
        for tool in self._tools:
            if not tool.get("defer_loading"):
                self._add("tool", {"type": "custom"} | tool, "tools")
        for block in blocks_of(body.get("system") or []):
            self._add("instructions", block, "system")
        self.first_message = len(self.prefixes)
        for number, message in enumerate(body["messages"]):
            before_message = self.digest
            for index, block in enumerate(blocks_of(message["content"])):
                path = f"messages.{number}.content.{index}"
                if block["type"] != "thinking" or self._keeps(block, before_message, path):
                    self._add(message["role"], block, path)
        self._media.check_totals()
        self._check_markers(body.get("cache_control"))

    @property
    def digest(self) -> str:
        return self.prefixes[-1].digest if self.prefixes else ""

    def _keeps(self, thinking: Json, before_message: str, path: str) -> bool:
        # A continuation may be sent as its own message or joined to the one before.
        bound = thinking["signature"] in (
            seal(at, thinking["thinking"]) for at in (before_message, self.digest)
        )
        if not bound and not self._drops_thinking:
            problem = "Invalid `signature` in `thinking` block: it is bound to a different conversation."
            raise Refusal(problem, path=path)
        return bound

    def _add(self, role: str, block: Json, path: str) -> None:
        self._hash.update(role.encode())
        self._read(block, path)
        if block["type"] not in ("thinking", "redacted_thinking"):
            self._last_cacheable = len(self.prefixes)
        self.prefixes.append(Prefix(self._hash.hexdigest(), self.tokens))

    def _read(self, block: Json, path: str) -> None:
        kind, fields = block["type"], dict(block)
        if marker := fields.pop("cache_control", None):
            self.markers.append((len(self.prefixes), LIFETIMES[marker.get("ttl", "5m")]))
        if kind == "tool_result":
            for index, inner in enumerate(blocks_of(fields.pop("content", []))):
                self._read(inner, f"{path}.content.{index}")
        # The order of a block's own fields is nothing to the model, but it does read a tool's input in order.
        encoded = to_json(sorted(item for item in fields.items() if item[1] is not None))
        self._hash.update(encoded)
        if kind in ("text", "thinking"):
            self.tokens += tokens_in(block[kind])
        elif kind in ("image", "document"):
            self.tokens += self._media.add(block, path)
        elif kind.startswith(tool_search.NAME):
            self.tokens += tool_search.OWN_TOKENS
        elif kind == "tool_search_tool_result":
            definitions = tool_search.expanded(block["content"], self._tools)
            self._hash.update(definitions)
            self.tokens += tokens_in(definitions)
        else:
            self.tokens += tokens_in(encoded)
        if kind == "container_upload":
            self._media.check_file(block["file_id"])
        if (
            kind in ("document", "search_result")
            and self._has_format
            and (block.get("citations") or {}).get("enabled")
        ):
            raise Refusal("citations cannot be combined with output_config.format", path=path)

    def _check_markers(self, automatic: Json | None) -> None:
        if automatic:
            marker = self._last_cacheable, LIFETIMES[automatic.get("ttl", "5m")]
            if any(position == marker[0] and lifetime != marker[1] for position, lifetime in self.markers):
                raise Refusal("The top-level cache_control and the last block's have different TTLs.")
            if marker not in self.markers:
                self.markers.append(marker)
        if len(self.markers) > 4:
            raise Refusal(
                f"A maximum of 4 blocks with cache_control may be provided. Found {len(self.markers)}."
            )
        lifetimes = [lifetime for _, lifetime in self.markers]
        if lifetimes != sorted(lifetimes, reverse=True):
            raise Refusal("A ttl='1h' cache_control block must not come after a ttl='5m' one.")


LOOK_BACK = 20
MINIMUM_TOKENS = 512

Key = tuple[str, str, str]  # The model, the settings that bear on this part, and the prefix's digest.


@dataclass(frozen=True)
class Lookup:
    usage: Usage
    writes: dict[Key, int]  # With their lifetimes.
    started: float


class PromptCache:
    def __init__(self) -> None:
        self._entries: dict[Key, tuple[float, int]] = {}  # When each expires, and its lifetime.
        self._sweep_at = 1024

    def look_up(self, body: Json, prompt: Prompt, now: float) -> Lookup:
        settings = repr((body.get("thinking"), body.get("tool_choice"), body.get("output_config")))

        def key(position: int) -> Key:
            part = settings if position >= prompt.first_message else ""
            return body["model"], part, prompt.prefixes[position].digest

        markers = [each for each in prompt.markers if prompt.prefixes[each[0]].tokens >= MINIMUM_TOKENS]
        writes = {key(position): lifetime for position, lifetime in markers}
        reachable = {
            at for position, _ in markers for at in range(max(0, position - LOOK_BACK + 1), position + 1)
        }
        live = [at for at in sorted(reachable) if self._entries.get(key(at), (0, 0))[0] > now]
        read = prompt.prefixes[live[-1]].tokens if live else 0
        for at in live:
            # A hit renews an entry but does not lengthen its lifetime, which would be a free 1h write.
            if at == live[-1] or key(at) in writes:
                writes[key(at)] = self._entries[key(at)][1]
        ends = [(prompt.prefixes[position].tokens, lifetime) for position, lifetime in markers]
        for_an_hour = max([read, *(tokens for tokens, lifetime in ends if lifetime == LIFETIMES["1h"])])
        cached = max([read, *(tokens for tokens, _ in ends)])
        return Lookup(
            Usage(prompt.tokens - cached, read, cached - for_an_hour, for_an_hour - read), writes, now
        )

    def commit(self, lookup: Lookup) -> None:
        for key, lifetime in lookup.writes.items():
            self._entries[key] = max((lookup.started + lifetime, lifetime), self._entries.get(key, (0, 0)))
        if len(self._entries) > self._sweep_at:
            self._entries = {key: entry for key, entry in self._entries.items() if entry[0] > lookup.started}
            self._sweep_at = 2 * len(self._entries) + 1024
