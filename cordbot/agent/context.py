"""What an agent is told: its first message, and what happened since its last turn."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from cordbot.agent.prompts import render
from cordbot.agent.reading import PAGE
from cordbot.agent.warmup import CACHE_SECONDS
from cordbot.models import Text
from cordbot.tree.inputs import given_to
from cordbot.tree.model import ROOT, Node
from cordbot.tree.results import as_text
from cordbot.tree.tree import Tree

ROOM_FOR_RESULTS = 200_000
SHORTEST_OPENING = 100
WORTH_CACHING = 2_000


def opening(tree: Tree, node: Node) -> list[Text]:
    """What siblings have in common comes first, so that they share it in the prompt cache."""
    setting = render("setting", tree.run, tree.ancestors(node)[::-1])
    given = given_to(tree, node)
    results = outcomes(given)
    shared = _shared_results(tree, node, given) if sum(map(len, results)) > WORTH_CACHING else 0
    gaps = _gaps(tree, node) if node.kind == "fork" else []
    previous = as_text(node.previous.result) if node.previous else ""
    if len(previous) > ROOM_FOR_RESULTS:
        previous = f"{previous[:ROOM_FOR_RESULTS]}\n[The rest is left out.]"
    schema = json.dumps(node.schema) if node.schema is not None else ""
    return [
        Text(setting, cache=node.id != ROOT and len(setting) > WORTH_CACHING),
        *(Text(text, cache=at == shared) for at, text in enumerate(results, start=1)),
        Text(render("task", tree.run, node, _local_time(tree), gaps, previous, schema)),
    ]


def take_update(tree: Tree, node: Node) -> str:
    """The children's results and the news that the agent has not seen, now marked as delivered."""
    if not (node.wait or node.news):
        return ""
    children = tree.children(node)
    unheard = [child for child in children if not (child.is_open or child.reported)]
    still_open = [child for child in children if child.is_open]
    parts = [
        *outcomes(unheard),
        render("news", node.news),
        render("standing", still_open, _local_time(tree), tree.run.limits.turns - node.turns),
    ]
    for child in unheard:
        tree.change(child, reported=True)
    tree.change(node, news=(), wait=None)
    return "\n".join(filter(None, parts))


def transcript(messages: Sequence[dict[str, Any]], most: int) -> str:
    """A conversation of any provider as plain text, without thinking or media."""
    text = "\n\n".join(f"[{message['role']}]\n" + "\n".join(_words(message)) for message in messages)
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[{len(text) - most} characters are left out here.]\n{text[-most // 2 :]}"


def _words(block: Any) -> Iterator[str]:
    if isinstance(block, str):
        yield block
    elif isinstance(block, list):
        for each in block:
            yield from _words(each)
    elif isinstance(block, dict):
        if "input" in block or "arguments" in block:
            yield f"{block.get('name')}({as_text(block.get('input', block.get('arguments')))})"
        for key in ("text", "content", "stdout", "tool_calls", "function"):
            yield from _words(block.get(key))


def outcomes(nodes: Sequence[Node]) -> list[str]:
    """Each node's result as an agent is shown it."""
    texts = [as_text(node.result) for node in nodes]
    fits = sum(min(len(text), PAGE) for text in texts) <= ROOM_FOR_RESULTS
    share = PAGE if fits else max(SHORTEST_OPENING, ROOM_FOR_RESULTS // len(nodes))
    return [
        render("outcome", node, _opening_of(node, text, share))
        for node, text in zip(nodes, texts, strict=True)
    ]


def _opening_of(node: Node, text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return f'{text[:most]}\n[{most} of {len(text)} characters. For all of it: read_node(node="{node.ref}")]'


def _gaps(tree: Tree, node: Node) -> list[Node]:
    siblings = tree.children(tree.ancestors(node)[0])
    return [
        each
        for each in siblings
        if not (each.is_open or each.status == "complete" or each.id in node.blocked_by)
    ]


def _shared_results(tree: Tree, node: Node, given: list[Node]) -> int:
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
    """Each model has a cache of its own, and people have none."""
    return (
        one is not other
        and one.is_agent
        and other.is_agent
        and (one.kind, one.tier) == (other.kind, other.tier)
    )


def _local_time(tree: Tree) -> str:
    moment = datetime.fromtimestamp(tree.now, ZoneInfo(tree.run.timezone))
    return f"{moment:%A} {moment.isoformat(timespec='minutes')}"
