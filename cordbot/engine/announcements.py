"""Which chat messages a command gives rise to. What they look like is up to the chat platform."""

from collections.abc import Iterator

from cordbot.outbox_payloads import (
    AgentMessage,
    AudienceCheck,
    DraftAnswer,
    FinalAnswer,
    FullReport,
    MadeFile,
    OutgoingMessage,
    Payload,
    QuestionPost,
    Reassignment,
    RunCard,
    StepResult,
)
from cordbot.records import Asked
from cordbot.store.outbox import Replaced
from cordbot.tree.forms import drafts_in
from cordbot.tree.model import ROOT, Event, Node
from cordbot.tree.quiet_runs import stays_silent
from cordbot.tree.tree import Changes, Tree, given_to

FIRST_REMINDER_SECONDS = 4 * 3_600
# However near its deadline is, nobody is reminded of a question sooner than this.
QUIET_SECONDS = 15 * 60
_WITH_AN_OUTCOME = ("complete", "rejected", "failed")
_NEW_ASSIGNEES = ("asked", "reassigned", "away")


def card_key(run_id: str) -> str:
    return f"{run_id}:card"


def question_key(run_id: str, node_id: int, epoch: int) -> str:
    return f"{run_id}:question:{node_id}:{epoch}"


def announcements(tree: Tree, changes: Changes, version: int) -> list[OutgoingMessage]:
    run, place = tree.run, tree.run.place
    if place is None:
        return []
    outgoing = []
    if changes.draft_changed:
        # A run that moves leaves its draft behind to be removed, so each channel's has its own key.
        draft = DraftAnswer(withdrawn=not tree.root.draft)
        outgoing.append(OutgoingMessage(f"{run.id}:draft:{place.channel}", place.channel, draft, run.id))
    outgoing += (
        _question_post(run.id, place.channel, node, node.epoch)
        for node in tree.each(changes.offers_withdrawn)
        if node.awaits_people
    )
    has_news = changes.events or changes.jobs or changes.activity_changed or version == 1
    if not has_news or stays_silent(tree, changes.events):
        return outgoing
    outgoing.append(OutgoingMessage(card_key(run.id), place.channel, RunCard(), run.id))
    for position, event in enumerate(changes.events):
        node = tree[event.node]
        for asked, epoch in _questions_changed(tree, node, event):
            outgoing.append(_question_post(run.id, place.channel, asked, epoch))
        for maker in _with_files_to_share(tree, node, event):
            outgoing += (
                OutgoingMessage(f"{run.id}:file:{name}", place.channel, MadeFile(name=name), run.id, maker.id)
                for name in maker.files
            )
        for payload in _new_messages(tree, node, event):
            key = f"{run.id}:{payload.kind}:{version}:{position}"
            outgoing.append(OutgoingMessage(key, place.channel, payload, run.id, node.id, event.epoch))
    return outgoing


def newly_owed(tree: Tree, changes: Changes) -> list[tuple[Asked, str]]:
    """Returns who owes each question that the command asked or reassigned, in a run that has a channel."""
    if tree.run.place is None:
        return []
    nodes = tree.each({each.node for each in changes.events if each.kind in _NEW_ASSIGNEES})
    return [
        ((tree.run.id, node.id, node.epoch), person.id)
        for node in nodes
        if node.question and node.awaits_people
        for person in node.question.awaited
    ]


def owed_by_a_deadline(tree: Tree, changes: Changes) -> list[tuple[Asked, str]]:
    """Returns who owes each question whose deadline the command set or moved, if there is time to remind."""
    if tree.run.place is None:
        return []
    moved = {each.node for each in changes.events if each.kind in _NEW_ASSIGNEES}
    resumed = tree.each(each.node for each in changes.events if each.kind == "resumed")
    return [
        ((tree.run.id, node.id, node.epoch), person.id)
        for node in tree.each(moved.union(below.id for top in resumed for below in tree.subtree(top)))
        if node.question and node.awaits_people and (node.due_at or 0) >= tree.now + 2 * QUIET_SECONDS
        for person in node.question.awaited
    ]


def anonymous_polls_ended(tree: Tree, changes: Changes) -> Iterator[tuple[Asked, list[str]]]:
    """Yields each one that the command closed or began again, with those who were asked."""
    for event in changes.events:
        question = tree[event.node].question
        if question and question.anonymous and event.kind in ("ended", "withdrawn"):
            yield (tree.run.id, event.node, event.epoch), [each.id for each in question.assignees]


def replacements(tree: Tree, changes: Changes) -> Iterator[Replaced]:
    """The results and the final that the command took back."""
    if tree.run.place is None:
        return
    withdrawn = {each.node: each for each in changes.events if each.kind == "withdrawn"}
    if final := withdrawn.pop(ROOT, None):
        why = next(each.text for each in changes.events if (each.kind, each.node) == ("redone", ROOT))
        yield Replaced(FinalAnswer(text=final.text, why=why), [ROOT])
    if steps := [node_id for node_id in withdrawn if tree[node_id].is_agent]:
        yield Replaced(StepResult(), steps)


def _question_post(run_id: str, channel: str, node: Node, epoch: int) -> OutgoingMessage:
    key = question_key(run_id, node.id, epoch)
    return OutgoingMessage(key, channel, QuestionPost(), run_id, node.id, epoch)


def _questions_changed(tree: Tree, node: Node, event: Event) -> Iterator[tuple[Node, int]]:
    if event.kind in ("paused", "resumed"):
        yield from ((each, each.epoch) for each in tree.subtree(node) if each.awaits_people and each.due_at)
    elif event.kind == "ended" and node.status == "stopped" and not node.question:
        # The answers inside it can no longer be changed.
        answered = (each for each in tree.subtree(node) if each.question and each.question.answers)
        yield from ((each, each.epoch) for each in answered if each.question and not each.question.to_parent)
    elif event.kind == "withdrawn" and node.is_agent:
        stopped = (each for each in tree.users(node) if each.status == "stopped")
        yield from ((each, each.epoch) for each in stopped if each.question and not each.question.to_parent)
    elif node.question and not node.question.to_parent:
        was_asked = node.started_at is not None if event.epoch == node.epoch else event.kind == "withdrawn"
        if was_asked:
            yield node, event.epoch


def _with_files_to_share(tree: Tree, node: Node, event: Event) -> list[Node]:
    # A question and the run's end name files again, for the channels that held them back until then.
    if event.kind == "asked":
        return given_to(tree, node)
    if event.kind != "ended":
        return []
    return tree.subtree(node) if node.id == ROOT and tree.finished else [node]


def _new_messages(tree: Tree, node: Node, event: Event) -> tuple[Payload, ...]:
    match event.kind:
        case "said":
            return (AgentMessage(text=event.text),)
        case "asked" | "away":
            return (AudienceCheck(at=event.at),)
        case "reassigned" if node.question:
            # Whoever a person hands it to is listed last, but only until the next reassignment.
            by, to = (event.by.id, node.question.assignees[-1].id) if event.by else (None, None)
            return Reassignment(text=event.text, by=by, to=to), AudienceCheck(at=event.at)
        case "ended" if node.id == ROOT:
            return (FullReport(at=event.at), FinalAnswer(at=event.at)) if tree.finished else ()
        case "ended" if node.is_agent and node.parent == ROOT and node.status in _WITH_AN_OUTCOME:
            # Drafts are data for a spreadsheet's rows, whose owners see them there.
            fills_rows = any(
                each.question and drafts_in(node, each.question) for each in tree.dependents(node)
            )
            return () if fills_rows else (StepResult(),)
    return ()
