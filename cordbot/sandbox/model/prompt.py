"""A request as the model sees it: one row of blocks, each with the digest and size of all up to it."""

import hashlib
from collections.abc import Container
from typing import NamedTuple

from pydantic_core import to_json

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

        for tool in body.get("tools", ()):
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
