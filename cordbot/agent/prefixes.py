"""A conversation keeps the system prompt and tools it began with, even across an upgrade."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cordbot.agent.definitions import tree_tools
from cordbot.agent.prompts import SYSTEM
from cordbot.store import conversations
from cordbot.store.database import Transaction


@dataclass(frozen=True)
class Prefix:
    digest: str
    system: str
    tools: list[dict[str, Any]]
    size: int


class Prefixes:
    def __init__(self) -> None:
        self._stored: dict[str, Prefix] = {}
        self._digests: dict[str, str] = {}

    def current(self, transaction: Transaction, more_tools: Sequence[dict[str, Any]]) -> Prefix:
        key = json.dumps(more_tools)
        if key not in self._digests:
            body = json.dumps({"system": SYSTEM, "tools": [*tree_tools(), *more_tools]})
            self._digests[key] = hashlib.sha256(body.encode()).hexdigest()[:32]
            transaction.on_rollback.append(lambda: self._digests.pop(key, None))
            conversations.save_prefix(transaction.connection, self._digests[key], body)
            return self._remember(self._digests[key], body)
        return self._stored[self._digests[key]]

    def stored(self, transaction: Transaction, digest: str) -> Prefix:
        return self._stored.get(digest) or self._remember(
            digest, conversations.load_prefix(transaction.connection, digest)
        )

    def _remember(self, digest: str, body: str) -> Prefix:
        self._stored[digest] = Prefix(digest, size=len(body), **json.loads(body))
        return self._stored[digest]
