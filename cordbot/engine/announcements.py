"""Which chat messages a command gives rise to. What they look like is up to the chat platform."""

from cordbot.store.outbox import Outgoing
from cordbot.tree.model import ROOT, Event, Node
from cordbot.tree.tree import Changes, Tree


def announcements(tree: Tree, changes: Changes, version: int) -> list[Outgoing]:
    run, place = tree.run, tree.run.place
    if place is None or not (changes.events or changes.jobs or version == 1):
        return []
    outgoing = [Outgoing(f"{run.id}:card", place.channel, "card", run.id)]
    for position, event in enumerate(changes.events):
        node = tree[event.node]
        if _has_question_message(node, event):
            key = f"{run.id}:question:{node.id}:{event.epoch}"
            outgoing.append(Outgoing(key, place.channel, "question", run.id, node.id, event.epoch))
        if kind := _new_message(tree, node, event):
            key, payload = f"{run.id}:{kind}:{version}:{position}", {"text": event.text, "at": event.at}
            outgoing.append(Outgoing(key, place.channel, kind, run.id, node.id, event.epoch, payload))
    return outgoing


def _has_question_message(node: Node, event: Event) -> bool:
    if node.question is None or node.question.to_parent:
        return False
    return node.started_at is not None if event.epoch == node.epoch else event.kind == "withdrawn"


def _new_message(tree: Tree, node: Node, event: Event) -> str | None:
    if event.kind in ("said", "reassigned"):
        return event.kind
    if event.kind != "ended" or not node.is_agent or node.is_open:
        return None
    if node.id == ROOT:
        return "final" if tree.finished else None
    return "result" if node.status in ("complete", "rejected", "failed") else None
