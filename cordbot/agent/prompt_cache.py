"""Uses the prompt cache well: one prefix for all agents, one writer among siblings, no wasted write."""

import asyncio
import contextlib
import hashlib
import json
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from cachetools import TTLCache
from pydantic_core import to_json

from cordbot.agent.prompts import SYSTEM
from cordbot.agent.tools.deferred import defer
from cordbot.agent.tools.tree_definitions import tree_tools
from cordbot.clock import Clock
from cordbot.store import conversations
from cordbot.store.database import Transaction
from cordbot.tree.model import ROOT, AgentNode, Node
from cordbot.tree.tree import Tree, given_to

CACHE_SECONDS = 280
MAX_WAIT_SECONDS = 2


class Warmup:
    def __init__(self, clock: Clock) -> None:
        self._begun: TTLCache[Hashable, asyncio.Event] = TTLCache(1024, CACHE_SECONDS, timer=clock.now)

    @contextlib.asynccontextmanager
    async def turn(self, prefixes: Sequence[Hashable]) -> AsyncIterator[Callable[[], None]]:
        """Yields what to call when the response begins, which is when its cache entries become readable."""
        begun = asyncio.Event()
        writers = [self._begun.get(prefix, begun) for prefix in prefixes]
        self._begun.update(zip(prefixes, writers, strict=True))
        try:
            if awaited := [writer for writer in writers if writer is not begun and not writer.is_set()]:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(MAX_WAIT_SECONDS):
                        for writer in awaited:
                            await writer.wait()
            yield begun.set
        finally:
            begun.set()


@dataclass(frozen=True)
class Prefix:
    digest: str
    system: str
    tools: list[dict[str, Any]]
    size: int  # In bytes, without the deferred tools.


class Prefixes:
    def __init__(self) -> None:
        self._stored: dict[str, Prefix] = {}
        self._digests: dict[bytes, str] = {}

    def current(self, transaction: Transaction, more_tools: Sequence[dict[str, Any]]) -> Prefix:
        key = to_json(more_tools)
        if key not in self._digests:
            system, tools = defer(SYSTEM, [*tree_tools(), *more_tools])
            body = json.dumps({"system": system, "tools": tools})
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
        parts = json.loads(body)
        unsent = sum(len(json.dumps(tool)) for tool in parts["tools"] if tool.get("defer_loading"))
        self._stored[digest] = Prefix(digest, size=len(body) - unsent, **parts)
        return self._stored[digest]


LONG_CACHE_SECONDS = 3_600


class Pace:
    """Tracks when each prefix was used, since the one-hour cache pays only for calls minutes apart."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, tuple[float, bool]] = {}

    def keeps_long(self, prefix: Hashable, now: float) -> bool:
        """Use the one-hour cache after a pause that only it would span, until a pause outlasts it."""
        used_at, was_long = self._latest.get(prefix, (now, False))
        is_long = now - used_at < LONG_CACHE_SECONDS and (was_long or now - used_at > CACHE_SECONDS)
        self._latest[prefix] = now, is_long
        return is_long


def begins_with_tools(tree: Tree, node: AgentNode) -> bool:
    """Whether an agent will probably fetch its material, and so read its first message again.

    A write costs a quarter more and a read saves nearly all, so caching pays if one in four does.
    """
    if node.id == ROOT:
        return bool(tree.run.allowed.servers)
    return not node.inputs


def wakes_for_one_turn(tree: Tree, node: AgentNode) -> bool:
    """Whether a parent that waited for people will now finish, or send work back and wait for them again.

    Its conversation would then expire unread.
    """
    if node.wait is None:
        return False
    unheard = (child for child in tree.children(node) if not (child.is_open or child.reported))
    slow = [
        child
        for child in unheard
        if child.question and tree.now - (child.started_at or tree.now) > CACHE_SECONDS
    ]
    sent_back = any(child.refusal and child.refusal.verdict == "changes" for child in slow)
    return sent_back or bool(slow and not tree.open_children(node))


def shared_results(tree: Tree, node: Node, given: list[Node]) -> int:
    """How many of its results also begin the first message of an agent that runs at about the same time."""
    if _has_twin(tree, node):
        return len(given)
    if node.kind != "fork":
        return 0
    # In a chain of forks, each is given all that the one before was, and then that one's result.
    if node.id > given[-1].id and any(_starts_after(tree, each, node) for each in tree.dependents(node)):
        return len(given)
    before = given[-1]
    is_recent = tree.now - (before.started_at or 0) < CACHE_SECONDS
    if is_recent and _starts_after(tree, node, before) and given_to(tree, before) == given[:-1]:
        return len(given) - 1
    return 0


def _has_twin(tree: Tree, node: Node) -> bool:
    if node.kind == "fork":
        siblings = tree.each(tree.open_children(tree.ancestors(node)[0]))
        return any(_are_alike(each, node) and each.inputs == node.inputs for each in siblings)
    sharing = tree.dependents(tree[node.blocked_by[0]])
    return any(_are_alike(each, node) and each.blocked_by == node.blocked_by for each in sharing)


def _starts_after(tree: Tree, later: Node, node: Node) -> bool:
    others = (tree[each] for each in later.blocked_by if each != node.id)
    return (
        _are_alike(later, node) and node.id in later.blocked_by and not any(each.is_open for each in others)
    )


def _are_alike(one: Node, other: Node) -> bool:
    """Whether two nodes use the same cache. Each model has its own, and a question uses none."""
    return (
        one is not other
        and one.is_agent
        and other.is_agent
        and (one.kind, one.tier) == (other.kind, other.tier)
    )
