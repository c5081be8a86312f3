"""What people do with a run: stop, pause, resume, redo, send a note."""

from cordbot.errors import Refused
from cordbot.tree import budget, holds, lifecycle, pings, redo
from cordbot.tree.model import (
    ROOT,
    Decision,
    Hold,
    News,
    Node,
    Person,
)
from cordbot.tree.refs import listed
from cordbot.tree.tool_fields import MAX_GOAL
from cordbot.tree.tree import Tree


def check_in_charge(tree: Tree, by: Person, action: str) -> None:
    if not (by.admin or by.id == tree.run.requester.id):
        raise Refused(f"Only {tree.run.requester.name}, who started this run, or an admin can {action}.")


def stop(tree: Tree, by: Person, node_id: int = ROOT) -> None:
    node = _target(tree, by, node_id, "stop it")
    if not (node.is_open or (node_id == ROOT and not tree.finished)):
        raise Refused("That has already ended.")
    stopped = lifecycle.stop(tree, node, f"{by.name} stopped it.", by)
    lifecycle.tell_parent(
        tree, node, f"{by.name} stopped {listed(stopped)}. Do not start that work another way."
    )


def pause(tree: Tree, by: Person, node_id: int = ROOT) -> None:
    node = _target(tree, by, node_id, "pause it")
    if not node.is_open:
        raise Refused("That has already ended.")
    if Hold("person", node.id) in node.holds:
        raise Refused("That is already paused.")
    holds.place(tree, node, Hold("person", node.id))
    tree.record("paused", node, by=by)


def resume(tree: Tree, by: Person, node_id: int = ROOT) -> None:
    node = _target(tree, by, node_id, "resume it")
    own = (Hold("person", node.id), Hold("agent", node.id))
    if not any(hold in node.holds for hold in own):
        raise Refused("That is not paused.")
    holds.lift(tree, node, own.__contains__)
    tree.record("resumed", node, by=by)


def redoable(tree: Tree, by: Person, node_id: int, epoch: int) -> Node:
    """The node, if this person may redo it now, as it stood when they saw it."""
    node = _target(tree, by, node_id, "redo its work")
    if node.is_open or node.epoch != epoch:
        raise Refused(f"{node.ref} is already being done, or has been redone since you looked.")
    redo.check_possible(tree, node)
    return node


def redo_node(tree: Tree, by: Person, node_id: int, epoch: int, reason: str = "") -> str:
    """Returns what, if anything, the person must be told."""
    node = redoable(tree, by, node_id, epoch)
    reason = f"{by.name} asked for it again." + (f" {reason}" if reason else "")
    if held_up := confirm_first(tree, node, Decision("redo", node.id, reason=reason, by=by)):
        return held_up
    redo.redo(tree, node, reason, by)
    return ""


def confirm_first(tree: Tree, node: Node, decision: Decision) -> str:
    """Ask the requester if the change would void an approval or repeat an outside action.

    If so, returns what to tell whoever wants it.
    """
    resting = redo.needs_confirming(tree, node)
    if not resting:
        return ""
    assert decision.by
    redo.drop_unconfirmed(tree, node, decision.by)
    if is_own_run := decision.by.id == tree.run.requester.id:
        wish = f"Change the answer to {node.ref}?" if decision.answer else f"Redo {node.ref}?"
    else:
        change = f"change their answer to {node.ref}" if decision.answer else f"redo {node.ref}"
        wish = f"{decision.by.name} wants to {change}."
    text = f"{wish} Approvals or outside actions rest on it: {listed(resting)}."
    lifecycle.ask_requester(tree, decision, text)
    subject = "your answer" if decision.answer else node.ref
    who = "you" if is_own_run else tree.run.requester.name
    return f"An approval or an action rests on {subject}, so {who} must confirm first."


def note(tree: Tree, by: Person, text: str, thread: str = "") -> None:
    """`thread` is what people wrote before the note, which it may refer to."""
    if tree.finished:
        raise Refused("This run has ended.")
    if len(text) > MAX_GOAL:
        raise Refused(f"A note can have {MAX_GOAL:,} characters; this one has {len(text):,}.")
    is_requester = by.id == tree.run.requester.id
    news = News(
        text,
        author=by,
        role="requester" if is_requester else "admin" if by.admin else "colleague",
        thread=thread,
    )
    pings.hold_until_weighed(tree, tree.root)
    tree.change(tree.root, news=(*tree.root.news, news), notes=(*tree.root.notes, news))
    tree.record("noted", tree.root, text, by)


def restate_goal(tree: Tree, goal: str, mentioned: tuple[Person, ...]) -> None:
    """For people and later agents to read. The root learns of it only from a note."""
    tree.change(tree.root, goal=goal)
    tree.change_run(mentioned=mentioned)


def wrap_up(tree: Tree, reason: str) -> None:
    """End an unfinished run with the best answer it can give now."""
    if tree.root.is_open and not tree.run.wrapping_up:
        budget.wrap_up(tree, reason)
    elif tree.root.status == "failed":
        lifecycle.stop(tree, tree.root, reason)


def _target(tree: Tree, by: Person, node_id: int, action: str) -> Node:
    check_in_charge(tree, by, action)
    if node_id < ROOT or node_id not in tree.nodes:
        raise Refused(f"There is no node #{node_id}.")
    return tree[node_id]
