"""What an agent is told: its first message, and what happened since its last turn."""

import json
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from zoneinfo import ZoneInfo

from cordbot.agent.conversation_text import Messages, shortened, shown_in, transcript, words_in
from cordbot.agent.prompt_cache import shared_results
from cordbot.agent.prompts import render
from cordbot.agent.providers import ContentPart, Text
from cordbot.tree.model import ROOT, AgentNode, News, Node, Source
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import PAGE
from cordbot.tree.tree import Tree, given_to

ROOM_FOR_RESULTS = 200_000  # Results may take this many characters of one message.
SHORTEST_OPENING = 100
WORTH_CACHING = 2_000
# A result comes with this many of its sources, and one message with this many in all.
MAX_SOURCES = 10
ALL_SOURCES = 200


def room_within(window: int) -> int:
    """Results may take half of a model's window, in a script that needs a token for each character."""
    return min(ROOM_FOR_RESULTS, window // 2)


def opening(tree: Tree, node: AgentNode, room: int = ROOM_FOR_RESULTS) -> list[Text]:
    """What siblings have in common comes first, so that they share it in the prompt cache."""
    # The root gets its notes as news, and colleagues' notes are the root's to weigh.
    notes = [note for note in tree.root.notes if note.role != "colleague" and node.id != ROOT]
    setting = render("setting", tree.run, tree.ancestors(node)[::-1], notes)
    if notes:
        setting += "\n" + _latest(notes, room // 2)
    given = given_to(tree, node)
    results = outcomes(tree, given, room)
    shared = shared_results(tree, node, given) if sum(map(len, results)) > WORTH_CACHING else 0
    gaps = _gaps(tree, node) if node.kind == "fork" else []
    previous = as_text(node.previous.result) if node.previous else ""
    if len(previous) > room:
        previous = f"{previous[:room]}\n[The rest is left out.]"
    schema = json.dumps(node.schema) if node.schema is not None else ""
    return [
        Text(setting, cache=node.id != ROOT and len(setting) > WORTH_CACHING),
        *(Text(text, cache=at == shared) for at, text in enumerate(results, start=1)),
        Text(render("task", tree.run, node, _local_time(tree), gaps, previous, schema)),
    ]


def take_update(tree: Tree, node: AgentNode, room: int = ROOM_FOR_RESULTS) -> str:
    """The children's results and the news that the agent has not seen, now marked as delivered."""
    if not (node.wait or node.news):
        return ""
    children = tree.children(node)
    unheard = [child for child in children if not (child.is_open or child.reported)]
    still_open = [child for child in children if child.is_open]
    has_note = bool(children) and any(news.author for news in node.news)
    parts = [
        *outcomes(tree, unheard, room),
        render("news", node.news),
        render("standing", still_open, _local_time(tree), tree.run.limits.turns - node.turns, has_note),
    ]
    for child in unheard:
        tree.change(child, reported=True)
    tree.change(node, news=(), wait=None)
    return "\n".join(filter(None, parts))


def resumption(
    tree: Tree, node: AgentNode, summary: str, unanswered: Messages, window: int
) -> list[ContentPart]:
    """The first message after a summary. What the agent had yet to answer was not summarised, and follows."""
    return [
        *opening(tree, node, room_within(window) // 2),
        Text(render("resumption", summary)),
        Text(render("news", node.notes)),
        # It was quoted when it was first written.
        Text(shortened(words_in(unanswered), limit=window * 3 // 2)),
        *shown_in(unanswered),
    ]


def wrap_up_prompt(tree: Tree, messages: Messages, room: int) -> list[Text]:
    """What the root needs for a final answer, in a few times `room` bytes."""
    task = "\n".join(part.text for part in opening(tree, tree.root, room))
    highest = [each for each in tree.subtree(tree.root)[1:] if tree.ancestors(each)[0].status != "complete"]
    work = "\n".join(outcomes(tree, highest, room))
    return [
        Text(shortened(task, room)),
        Text(shortened(work, 2 * room)),
        Text(shortened(render("news", tree.root.notes), room)),
        Text(render("wrap_up_prompt", transcript(messages[1:], room // 2))),
    ]


def outcomes(tree: Tree, nodes: Sequence[Node], room: int = ROOM_FOR_RESULTS) -> list[str]:
    """Each node's result as an agent is shown it."""
    texts = [as_text(node.result) for node in nodes]
    drafts = [node.prompt if node.kind == "ask" and node.started_at else "" for node in nodes]
    drafts_fit = sum(map(len, drafts)) <= room
    fits = sum(min(len(text), PAGE) for text in texts) <= room
    share = PAGE if fits else max(SHORTEST_OPENING, room // len(nodes))
    sources_each = min(MAX_SOURCES, ALL_SOURCES // max(1, len(nodes)))
    return [
        render(
            "outcome",
            node,
            _opening_of(node, text, share),
            draft if drafts_fit else _opening_of(node, draft, room // len(nodes)),
            _sources_of(tree, node)[:sources_each],
        )
        for node, text, draft in zip(nodes, texts, drafts, strict=True)
    ]


def _sources_of(tree: Tree, node: Node) -> list[Source]:
    """What it and the agents below it read, since a parent's result rests on its children's."""
    return list({source.url: source for each in tree.subtree(node) for source in each.sources}.values())


def _latest(notes: Sequence[News], room: int) -> str:
    """The newest notes that fit, each whole. The newest is always given."""
    written = [render("news", [note]) for note in reversed(notes)]
    count = max(1, sum(size <= room for size in accumulate(map(len, written))))
    return "\n".join(reversed(written[:count]))


def _opening_of(node: Node, text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f'{text[:limit]}\n[{limit} of {len(text)} characters. For all of it: read_node(node="{node.ref}")]'


def _gaps(tree: Tree, node: Node) -> list[Node]:
    siblings = tree.children(tree.ancestors(node)[0])
    return [
        each
        for each in siblings
        if not (each.is_open or each.status == "complete" or each.id in node.blocked_by)
    ]


def _local_time(tree: Tree) -> str:
    moment = datetime.fromtimestamp(tree.now, ZoneInfo(tree.run.timezone))
    return f"{moment:%A} {moment.isoformat(timespec='minutes')}"
