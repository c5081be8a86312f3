"""An agent's two ways to end its turn: sleep until its children end, or complete."""

from typing import Any

from cordbot.errors import Refused
from cordbot.tree import accounts, lifecycle, refs, result_validation, steps
from cordbot.tree.model import AgentNode, Hold, Node, Wait
from cordbot.tree.result_validation import CannotEndTurn
from cordbot.tree.tool_fields import WaitFor, deadline_of
from cordbot.tree.tree import Tree

MAX_STRIKES = 3


def complete(tree: Tree, agent: AgentNode, result: Any, files: tuple[str, ...] = ()) -> None:
    """`files` are handed over with the result, and so shown to people."""
    if agent.news:
        raise CannotEndTurn(
            "You have news that you have not seen", "Read it, then complete if you still should."
        )
    if still_open := tree.each(sorted(tree.open_children(agent))):
        raise CannotEndTurn(
            f"Your children {refs.listed(still_open)} are open", "wait_for them, or stop them, first."
        )
    result = result_validation.typed(tree, agent, result)
    if unknown := [name for name in files if name not in tree.run.files]:
        known = ", ".join(tree.run.files) or "none yet"
        raise Refused(f"{unknown[0][:200]!r} is not one of this run's files ({known}).")
    if handed_over := (*files, result) if agent.returns == "file" else files:
        tree.change(agent, files=tuple(dict.fromkeys((*agent.files, *handed_over))))
    lifecycle.complete(tree, agent, result)


def wait_for(tree: Tree, agent: AgentNode, call: WaitFor, call_id: str | None, at_once: bool = False) -> None:
    named = refs.children(tree, agent, call.nodes) or None
    result_from = refs.child(tree, agent, call.result_from).id if call.result_from else None
    deadline = deadline_of(call.deadline)
    unheard = [node for node in _awaited(tree, agent, named) if node.is_open or not node.reported]
    wait = Wait(named, call.until, result_from, bool(deadline and not unheard and not named), call_id)
    if at_once or agent.news:
        tree.change(agent, wait=wait)
        return
    if deadline is None:
        stuck = stuck_among(tree, unheard)
        if stuck and (call.until == "all" or len(stuck) == len(unheard)):
            raise CannotEndTurn(
                "This wait could never end", f"{explain(stuck)} Or wait_for only the nodes that can end."
            )
    # Resuming adds the whole length of a pause, including the part that came before this call.
    paused_for = tree.now - (agent.held_at or tree.now)
    tree.change(agent, status="waiting", wait=wait, wake_at=deadline and deadline.due(tree.now) - paused_for)


def wake_if_due(tree: Tree, agent: AgentNode) -> None:
    if tree.deciding(agent):
        return
    is_due = any(news.wakes for news in agent.news) or _is_over(tree, agent)
    if not is_due or accounts.awaited_by(agent):
        return
    if not _adopt_result(tree, agent):
        wake(tree, agent)


def wake(tree: Tree, agent: AgentNode) -> None:
    tree.change(agent, status="running", wake_at=None)


def stuck_among(tree: Tree, siblings: list[Node]) -> dict[int, str]:
    """Which of these cannot end unless their parent acts, and why."""
    chain = tree.reach(
        siblings, lambda node: tree.each(node.blockers) if node.status in ("blocked", "skipped") else ()
    )
    causes = {node.id: cause for node in chain if (cause := _obstacle(tree, node))}
    why: dict[int, str] = {}
    for source, cause in causes.items():
        held_up = tree.reach(
            [tree[source]],
            lambda node: (
                later
                for later in tree.dependents(node)
                if later.status in ("blocked", "skipped") and later.id not in why
            ),
        )
        for node in held_up:
            why.setdefault(
                node.id, cause if node.id == source else f"{node.ref} waits for #{source}. {cause}"
            )
    return {node.id: why[node.id] for node in siblings if node.is_open and node.id in why}


def explain(stuck: dict[int, str]) -> str:
    more = f" ({len(stuck) - 10} more are stuck too.)" if len(stuck) > 10 else ""
    return " ".join(list(stuck.values())[:10]) + more


def strike(tree: Tree, agent: AgentNode, why: CannotEndTurn) -> None:
    """Tell an agent that only it can move things on, and fail it the third time."""
    if agent.strikes + 1 >= MAX_STRIKES:
        steps.give_up(tree, agent, f"It was stuck {MAX_STRIKES} times: {why.cause}.")
    else:
        tree.change(agent, strikes=agent.strikes + 1)
        lifecycle.tell(tree, agent, str(why))


def break_dead_end(tree: Tree) -> None:
    """Nothing in the run can move by itself: wake the lowest agent that can free it."""
    sleepers = [node for node in tree.subtree(tree.root) if node.is_agent and node.is_open and not node.holds]
    for agent in sorted(sleepers, key=lambda node: -node.depth):
        if agent.status == "waiting" and (stuck := stuck_among(tree, tree.children(agent))):
            strike(
                tree,
                agent,
                CannotEndTurn("None of the open nodes can go on", f"You must act: {explain(stuck)}"),
            )
            return
    raise AssertionError(f"run {tree.run.id} is at a dead end that no agent can see")


def _obstacle(tree: Tree, node: Node) -> str | None:
    if node.status == "rejected":
        return f"{node.ref} was rejected: retry its work if changes were requested, else stop what waits."
    if node.status in ("failed", "stopped"):
        return f"{node.ref} is {node.status}: retry it, skip it, or stop what waits for it."
    if not node.is_open or node.timer is not None:
        return None
    if Hold("agent", node.id) in node.holds and not node.awaits_people:
        return f"{node.ref} is paused: resume it or stop it."
    for child in tree.each(tree.open_children(node)):
        if child.question and child.question.to_parent and child.status == "waiting" and child.timer is None:
            return f"{node.ref} needs your answer to {child.ref}: call answer."
    return None


def _awaited(tree: Tree, agent: AgentNode, named: tuple[int, ...] | None) -> list[Node]:
    return tree.children(agent) if named is None else tree.each(named)


def _is_over(tree: Tree, agent: AgentNode) -> bool:
    wait = agent.wait or Wait()
    if wait.timer_only:
        return False
    still_open = tree.open_children(agent)
    if not still_open or (wait.nodes and still_open.keys().isdisjoint(reversed(wait.nodes))):
        return True
    return wait.until == "any" and any(
        not (node.is_open or node.reported) for node in _awaited(tree, agent, wait.nodes)
    )


def _was_given_up(child: Node) -> bool:
    """Whether its parent knew of the gap when it began to wait, and so has nothing new to weigh."""
    return child.status in ("skipped", "stopped") and child.reported


def _adopt_result(tree: Tree, agent: AgentNode) -> bool:
    if agent.news or agent.wait is None or agent.wait.result_from is None:
        return False
    source = tree[agent.wait.result_from]
    # An approval's result is a verdict, which answers nobody's goal. The draft that it approved may.
    result = source.prompt if source.is_approval else source.result
    if source.is_approval and not result:
        return False
    if source.status != "complete" or tree.refusals_binding(agent):
        return False
    if not all(child.status == "complete" or _was_given_up(child) for child in tree.children(agent)):
        return False
    try:
        complete(tree, agent, result)
    except Refused:
        return False
    return True
