"""Draws the status card: one message for each run, edited in place."""

from collections import Counter

from cordbot.interfaces.slack.views import words
from cordbot.interfaces.slack.views.blocks import (
    Block,
    Message,
    Ref,
    actions,
    button,
    confirmed,
    context,
    section,
    sections,
)
from cordbot.interfaces.slack.views.excerpts import headline
from cordbot.interfaces.slack.views.splitting import packed
from cordbot.interfaces.slack.views.text import Links, line
from cordbot.tree.model import Node, Question
from cordbot.tree.progress import activity_of
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import duration
from cordbot.tree.tree import Tree

MAX_STEPS = 16
BAR = 10
INDENT = "\u2003\u2002"
_ENDINGS = {"complete": "Done", "rejected": "Not approved", "stopped": "Stopped"}
_ACTIVITIES = {"searching": "🔎 Searching", "reading": "📖 Reading", "running_code": "🧮 Running code"}
_URGENCY = {"failed": 1, "rejected": 1, "running": 2, "waiting": 3, "paused": 3, "blocked": 4}


def card(tree: Tree, is_root: bool, scheduled: bool = False) -> Message:
    """`is_root` says that the card starts the thread, so the channel sees nothing else of the run."""
    root, asker = tree.root, words.name(tree.run.requester)
    lead = f"🔁 Scheduled by {asker}:" if scheduled else f"{asker} asked:"
    if tree.run.triggered:
        lead = f"⚡ {asker}'s trigger:"
    if tree.run.api:
        lead = f"🔌 {line(tree.run.api.token_name, 40, 'hidden')} asked, for {asker}:"
    links = words.peoples_links(tree)
    blocks = [section(f"*{lead}* {line(root.goal, 700, links)}")]
    work = tree.subtree(root)[1:]
    # A quick answer is in the final alone. So is any answer whose card is in the same thread.
    if is_root and work and (answer := as_text(root.result)):
        icon = "🏁" if root.status == "complete" else words.icon(root)
        blocks.append(section(f"{icon} {headline(answer, 300, links)}"))
    if work:
        blocks += sections(packed(_outline(tree, root, _worth_showing(tree, work), links)))
    standing = _ending(tree) if tree.finished else _standing(tree, work)
    blocks += [context(*standing), actions(*_controls(tree))]
    return Message(f"{lead} {line(root.goal, 200, 'hidden')}", blocks)


def stop_button(tree_ref: Ref) -> Block:
    warning = "All its work ends and its questions close. What is finished stays in the thread."
    return confirmed(button("Stop", "stop", tree_ref, "danger"), "Stop this run?", warning, "Stop")


def _ending(tree: Tree) -> list[str]:
    run, root = tree.run, tree.root
    if unconfirmed := [node.question for node in tree.deciding() if node.question]:
        return ["↩️ A redo needs confirming", _awaited(unconfirmed), words.spent(run)]
    by = f" by {words.name(root.ended_by)}" if root.ended_by else ""
    took = duration((root.ended_at or tree.now) - run.created_at)
    return [f"{words.icon(root)} {_ENDINGS.get(root.state, 'Ended')}{by}", took, words.spent(run)]


def _standing(tree: Tree, work: list[Node]) -> list[str]:
    run = tree.run
    asking = [node.question for node in tree.each(tree.alive) if node.question and node.awaits_people]
    working = _activity(tree.root) or ("" if work or asking else "⏳ Working")
    state = {"paused": "⏸️ Paused", "failed": "❌ Failed"}.get(tree.root.state, working)
    # Elapsed time would go stale, since a card is edited only when its run changes.
    started = f"started {words.moment(run.created_at)}"
    spent = f"{words.spent(run)} of {words.money(run.budget).removesuffix('.00')}"
    return [state, _progress(work), started, spent, _awaited(asking)]


def _activity(node: Node) -> str:
    activity = activity_of(node)
    return _ACTIVITIES[activity] if activity else ""


def _progress(work: list[Node]) -> str:
    if not work:
        return ""
    ended, cells = sum(not node.is_open for node in work), min(BAR, len(work))
    filled = ended * cells // len(work)
    return f"{'▰' * filled}{'▱' * (cells - filled)}  {ended} of {len(work)}"


def _awaited(asking: list[Question]) -> str:
    people = {person.id: person for question in asking if not question.anyone for person in question.missing}
    named = f"waiting on {words.names(list(people.values()), 4)}" if people else ""
    unnamed = "a question is open to anyone" if any(question.anyone for question in asking) else ""
    return ", and ".join(filter(None, (named, unnamed)))


def _controls(tree: Tree) -> list[Block]:
    ref = Ref.to(tree, tree.root)
    controls = [button("Details", "details", ref)]
    if tree.root.state == "paused":
        controls.append(button("Resume", "resume", ref, "primary"))
    elif tree.root.is_open:
        controls.append(button("Pause", "pause", ref))
    if tree.root.status == "complete":
        controls.append(button("Save as playbook", "save_playbook", ref))
    return controls if tree.finished else [*controls, stop_button(ref)]


def _worth_showing(tree: Tree, work: list[Node]) -> set[int]:
    """A large tree shows what needs people, then trouble, then what runs. Finished branches fold."""
    if len(work) <= MAX_STEPS:
        return {node.id for node in work}
    few_branches = len(tree.children(tree.root)) <= MAX_STEPS // 2
    shown = {node.id for node in tree.children(tree.root)} if few_branches else set()
    candidates = [node for node in work if node.state in _URGENCY]
    for node in sorted(candidates, key=lambda node: 0 if node.awaits_people else _URGENCY[node.state]):
        with_line = shown | {each.id for each in (node, *tree.ancestors(node)[:-1])}
        if len(with_line) <= MAX_STEPS:
            shown = with_line
    return shown


def _outline(tree: Tree, parent: Node, shown: set[int], links: Links) -> list[str]:
    indent, lines, folded = INDENT * min(parent.depth, 6), [], []
    for node in tree.children(parent):
        if node.id not in shown:
            folded += tree.subtree(node)
            continue
        own, below = f"{indent}{words.icon(node)} {words.titled(node, 90, links)}", tree.subtree(node)[1:]
        if activity := _activity(node):
            own += f"  _{activity}_"
        if below and not any(each.id in shown for each in below):
            lines.append(f"{own}  _({_tally(below)})_")
        else:
            lines += [own, *_outline(tree, node, shown, links)]
    if folded:
        lines.append(f"{indent}_and {_tally(folded)}_" if lines else f"{indent}_{_tally(folded)}_")
    return lines


def _tally(nodes: list[Node]) -> str:
    return ", ".join(f"{n} {state}" for state, n in Counter(map(words.state_of, nodes)).items())
