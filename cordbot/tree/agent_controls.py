"""An agent changes its own descendants."""

from dataclasses import replace

from cordbot.errors import Refused
from cordbot.tree import (
    accounts,
    approval_gates,
    holds,
    lifecycle,
    outside_calls,
    pings,
    questions,
    redo,
    refs,
    result_validation,
)
from cordbot.tree.model import AgentNode, Answer, Hold, Node, Person
from cordbot.tree.question_kinds import kind_of
from cordbot.tree.tool_fields import AnswerChild, Control, Modify, Retry
from cordbot.tree.tree import Tree


def stop(tree: Tree, agent: AgentNode, call: Control) -> str:
    node = refs.descendant(tree, agent, call.node)
    unexplained = (
        [] if call.reason or not node.is_open else [below for below in tree.subtree(node) if below.is_open]
    )
    stopped = lifecycle.stop(tree, node, call.reason or f"{agent.ref} stopped it.")
    for each in unexplained:
        tree.change(each, reason_code="not_needed")
    if not stopped:
        return f"{node.ref} had already ended ({node.status}), and nothing was waiting for it."
    _acknowledge(tree, agent, stopped, "stopped")
    return f"Stopped {refs.listed(stopped)}."


def pause(tree: Tree, agent: AgentNode, call: Control) -> str:
    node = refs.descendant(tree, agent, call.node)
    if not node.is_open:
        raise Refused(f"{node.ref} has ended ({node.status}). To run it differently, use modify.")
    holds.place(tree, node, Hold("agent", node.id))
    tree.record("paused", node, call.reason)
    return f"Paused {node.ref}."


def resume(tree: Tree, agent: AgentNode, call: Control) -> str:
    node = refs.descendant(tree, agent, call.node)
    _check_no_person_intervened(node)
    hold = Hold("agent", node.id)
    if hold not in node.holds:
        above = [tree[each.source] for each in node.holds if each.kind == "agent"]
        raise Refused(f"Resume {refs.listed(above)} instead." if above else f"{node.ref} is not paused.")
    holds.lift(tree, node, lambda each: each == hold)
    tree.record("resumed", node, call.reason)
    return f"Resumed {node.ref}." + approval_gates.hold_if_refused(tree, agent, node, [node])


def skip(tree: Tree, agent: AgentNode, call: Control) -> str:
    node = refs.descendant(tree, agent, call.node)
    _check_no_person_intervened(node)
    if node.status in ("complete", "skipped"):
        raise Refused(f"{node.ref} is already {node.status}.")
    if missing := approval_gates.unapproved(tree, [node]):
        raise Refused(
            f"Skipping {node.ref} would pass approval {refs.listed(missing)}, which only people can give. "
            "Wait for them, or stop the work behind it and report."
        )
    redo.check_possible(tree, node)
    if not tree.ancestors(node)[0].is_open:
        raise Refused(f"The parent of {node.ref} has ended, so nothing waits for it.")
    reason = lifecycle.with_failure(node, call.reason) or node.reason or f"{agent.ref} skipped it."
    lifecycle.stop_descendants(tree, node, f"{node.ref} was skipped.")
    code = None if call.reason else node.reason_code
    lifecycle.end(tree, node, "skipped", reason=reason)
    tree.change(node, reason_code=code)
    _acknowledge(tree, agent, [node], "skipped")
    return f"Skipped {node.ref}." + approval_gates.hold_if_refused(tree, agent, node, [node])


def modify(tree: Tree, agent: AgentNode, call: Modify) -> str:
    node = refs.descendant(tree, agent, call.node)
    if not (call.goal or call.prompt or call.draft) and call.blocked_by is None:
        raise Refused("Give a new goal, prompt, draft or blocked_by.")
    if call.draft and node.kind != "ask":
        raise Refused(f"Only a question has a draft. Put it in the prompt of {node.ref}.")
    if not node.is_open:
        _check_no_person_intervened(node)
    if node.refusal and node.refusal.verdict == "reject":
        raise Refused(f"{node.ref} was rejected. Only its people can undo that.")
    if node.status != "blocked" and node.question and _changes_nothing(node, call):
        raise Refused(f"{node.ref} already says that, so nobody was asked again.")
    had_ended = not node.is_open
    more = _redirect(tree, agent, node, call, f"{agent.ref} changed it.")
    return f"Modified {node.ref}." + (" It had ended, so it is done again." if had_ended else "") + more


def retry(tree: Tree, agent: AgentNode, call: Retry) -> str:
    node = refs.descendant(tree, agent, call.node)
    _check_no_person_intervened(node)
    if node.is_open and not (node.previous or node.reopened):
        raise Refused(f"{node.ref} has not ended. To change it, use modify.")
    if node.is_open and call.prompt is None and call.blocked_by is None:
        return f"{node.ref} is already open again."
    change = Modify(node=call.node, prompt=call.prompt, blocked_by=call.blocked_by)
    why = f"{agent.ref} asked for another attempt."
    return f"Opened {node.ref} again." + _redirect(tree, agent, node, change, why)


def _changes_nothing(node: Node, call: Modify) -> bool:
    prompt = node.goal if node.kind == "ask" else node.prompt
    pairs = (call.goal, node.goal), (call.prompt, prompt), (call.draft, node.prompt)
    return call.blocked_by is None and all(new in (None, old) for new, old in pairs)


def _redirect(tree: Tree, agent: AgentNode, node: Node, call: Modify, why: str) -> str:
    """Returns what the agent must be told of other nodes."""
    reopened = [node]
    # It starts afresh unless its inputs, and all that people have seen of it, are what it started with.
    if not node.is_open or (node.status != "blocked" and (call.blocked_by is not None or not node.is_agent)):
        reopened = redo.redo(tree, node, _objections(tree, node) or why, agent)
    _revise(tree, agent, node, call)
    also = f" This also opens {refs.listed(reopened[1:])} again." if reopened[1:] else ""
    if held := [each for each in reopened if approval_gates.awaits_rerun(tree, each)]:
        also += f" Held: {refs.listed(held)}. A person stopped a part of it, and is asked to release it."
    return also + approval_gates.hold_if_refused(tree, agent, node, reopened, redoing=True)


def answer(tree: Tree, agent: AgentNode, call: AnswerChild) -> str:
    node = refs.descendant(tree, agent, call.node)
    if not (node.question and node.question.to_parent and tree.ancestors(node)[1] is agent):
        raise Refused(f"{node.ref} is not a question to you. Only its own assignees can answer it.")
    if node.status != "waiting":
        raise Refused(f"{node.ref} is not open ({node.status}).")
    given = Answer(
        Person(agent.ref, f"parent {agent.ref}"), text=result_validation.as_text(call.result).strip()
    )
    kind_of(node.question).check(given)
    questions.store_answer(tree, node, given)
    questions.close(tree, node)
    return f"Answered {node.ref}."


def _revise(tree: Tree, agent: AgentNode, node: Node, call: Modify) -> None:
    if call.blocked_by is not None:
        approval_gates.rewire(tree, node, refs.children(tree, tree.ancestors(node)[0], call.blocked_by))
    if node.question and node.kind == "ask":
        goal = call.goal or call.prompt or node.goal
        title = node.question.title if goal == node.goal else ""
        question = replace(node.question, title=title)
        tree.change(node, goal=goal, prompt=call.draft or node.prompt, question=question)
        return
    goal, prompt = call.goal or node.goal, call.prompt or node.prompt
    if (goal, prompt) != (node.goal, node.prompt):
        approval_gates.hold_reworded(tree, node)
    tree.change(node, goal=goal, prompt=prompt)
    if node.is_agent and node.status != "blocked" and (call.goal or call.prompt):
        _tell_of_change(tree, agent, node)


def _tell_of_change(tree: Tree, agent: AgentNode, node: AgentNode) -> None:
    """It keeps its work, but not the waiting calls that it made for its old task."""
    for asked in tree.deciding(node):
        if asked.decision.purpose == "action":
            outside_calls.withdraw(tree, node, asked)
    for call in accounts.awaited_by(node):
        outside_calls.drop(tree, node, call)
    if node.conversation or node.turns:
        news = f"{agent.ref} changed your task. Goal: {node.goal}\nPrompt: {node.prompt}"
        if tree.children(node):
            news += "\nYour children stand. Modify those that this changes, which voids their approvals."
        lifecycle.tell(tree, node, news)
        pings.hold_until_weighed(tree, node)


def _objections(tree: Tree, node: Node) -> str:
    """What the node should do differently: its reviewers' own words, where there are any."""
    line = {each.id for each in (node, *tree.ancestors(node))}
    reviews = [
        gate.result
        for gate in tree.each(tree.refused)
        if gate.result and not line.isdisjoint(shown.id for shown in tree.upstream(gate))
    ]
    return "\n".join(reviews) or node.reason


def _check_no_person_intervened(node: Node) -> None:
    if node.status == "stopped" and node.ended_by:
        raise Refused(f"{node.ended_by.name} stopped {node.ref}. Only a person can undo that.")
    if any(hold.kind == "person" for hold in node.holds):
        raise Refused(f"A person paused {node.ref}. Only a person can undo that.")


def _acknowledge(tree: Tree, agent: AgentNode, ended: list[Node], how: str) -> None:
    if ended[0].parent == agent.id:
        for node in ended:
            tree.change(node, reported=True)
    else:
        lifecycle.tell_parent(tree, ended[0], f"{agent.ref} {how} {refs.listed(ended)}.")
