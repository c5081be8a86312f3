"""How a node starts and ends, and who hears of it."""

from dataclasses import replace
from typing import Any, Literal

from cordbot.tree import progress
from cordbot.tree.model import (
    OPTION_IDS,
    ROOT,
    AgentNode,
    ApiRequest,
    Decision,
    DecisionNode,
    News,
    Node,
    Person,
    Purpose,
    Question,
    QuestionNode,
    Refusal,
    Status,
    Wait,
)
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import OPTION_LABELS
from cordbot.tree.tree import Tree


def is_ready(tree: Tree, node: Node) -> bool:
    # A wide join is looked at each time a blocker ends, so go on from where the last look stopped.
    blockers = node.blockers
    for position in range(tree.cleared.pop(node.id, 0), len(blockers)):
        if tree[blockers[position]].status not in ("complete", "skipped"):
            tree.cleared[node.id] = position
            return False
    return all(blocker.status in ("complete", "skipped") for blocker in blocking(tree, node))


def blocking(tree: Tree, node: Node) -> list[Node]:
    """The node's blockers and, since skipping frees nothing early, the blockers of skipped ones."""
    return tree.reach(
        tree.each(node.blockers),
        lambda blocker: tree.each(blocker.blockers) if blocker.status == "skipped" else (),
    )


def start(tree: Tree, node: Node) -> None:
    given = set(node.blocked_by)
    if node.kind == "fork" and node.parent is not None:
        given |= tree.complete_children(tree[node.parent]).keys()
    if node.redone_inputs:
        tree.change(node, redone_inputs=())
    tree.change(
        node,
        status="running" if node.is_agent else "waiting",
        started_at=tree.now,
        due_at=node.deadline and node.deadline.due(tree.now),
        inputs=tuple((source, tree[source].epoch) for source in sorted(given)),
    )
    if node.question is None:
        return
    if node.question.to_parent:
        asker, addressee = tree.ancestors(node)[:2]
        options = f" Options: {' | '.join(node.question.options)}." if node.question.options else ""
        tell(
            tree,
            addressee,
            f'{asker.ref} asks you: {node.goal}{options} Reply with answer(node="{node.ref}").',
        )
    else:
        tree.record("asked", node)


def tell(tree: Tree, agent: AgentNode, text: str, wakes: bool = True) -> None:
    tree.change(agent, news=(*agent.news, News(text, wakes)))


def tell_parent(tree: Tree, node: Node, text: str) -> None:
    if node.parent is not None and node.decision is None:
        tell(tree, tree.agent(node.parent), text)


def charge(tree: Tree, node: AgentNode, cost: float | None = None) -> None:
    """Settle the node's reservation. A call whose cost is unknown is charged what its stream showed."""
    progress.clear(tree, node)
    if cost or node.reserved or node.streamed:
        add_cost(tree, node, node.streamed if cost is None else cost, is_estimate=cost is None)
        tree.change_run(reserved=max(0.0, round(tree.run.reserved - node.reserved, 9)))
        tree.change(node, reserved=0, streamed=0)


def add_cost(tree: Tree, node: AgentNode, cost: float, is_estimate: bool) -> None:
    run = tree.run
    tree.change_run(spent=run.spent + cost, cost_is_estimate=run.cost_is_estimate or is_estimate)
    tree.change(node, cost=node.cost + cost, cost_is_estimate=node.cost_is_estimate or is_estimate)


def halt(tree: Tree, node: Node) -> None:
    """Drop whatever the node has in flight or is waiting for."""
    if node.due_at or node.wake_at:
        tree.change(node, due_at=None, wake_at=None)
    if not node.is_agent:
        return
    charge(tree, node)
    tree.cancel_job(node)
    if node.blocked_reason or node.budget_needed:
        tree.change(node, blocked_reason=None, budget_needed=0)
    for asked in tree.deciding(node):
        end(tree, asked, "stopped", reason="The agent that asked has moved on.")
    if any(call.status == "unapproved" for call in node.calls):
        unanswered = "Nobody decided on this call. If it had been interrupted, it may have taken effect."
        calls = (
            replace(call, status="done", output=unanswered, is_error=True)
            if call.status == "unapproved"
            else call
            for call in node.calls
        )
        tree.change(node, calls=tuple(calls))


def with_failure(node: Node, reason: str) -> str:
    """Skipping or stopping a failed node must not hide that it failed."""
    return f"It failed: {node.reason} {reason}".strip() if node.status == "failed" else reason


def end(
    tree: Tree, node: Node, status: Status, result: Any = None, reason: str = "", by: Person | None = None
) -> None:
    halt(tree, node)
    if node.question and node.question.anonymous:
        # With the voters gone, even a unanimous tally does not say whose votes it holds.
        tally = node.question.tally if status == "complete" else ()
        tree.change(node, question=replace(node.question, voters=(), tally=tally))
    tree.change(
        node,
        status=status,
        result=result,
        reason=reason,
        reason_code=None,
        ended_by=by,
        ended_at=tree.now,
        reported=False,
    )
    for gate in tree.refusals_binding(node):
        assert gate.refusal
        if node.parent is not None and node.parent not in gate.refusal.binds:
            tree.change(gate, refusal=replace(gate.refusal, binds=(*gate.refusal.binds, node.parent)))
    tree.record("ended", node, status, by)


def complete(tree: Tree, agent: AgentNode, result: Any) -> None:
    if gates := tree.refusals_binding(agent):
        asked = [gate for gate in gates if _was_asked(gate)]
        reason = f"Approval {asked[0].ref} was not given." if asked else _never_asked(tree, gates[0])
        tree.change(agent, cut_short=not asked)
        end(tree, agent, "rejected", result, reason)
        tell_parent(
            tree, agent, f"{agent.ref} ended rejected: approval {gates[0].ref} inside it was not given."
        )
    elif agent.id == ROOT and tree.run.api and tree.run.api.approvers:
        _ask_for_sign_off(tree, tree.run.api, result)
    else:
        end(tree, agent, "complete", result)


def _ask_for_sign_off(tree: Tree, request: ApiRequest, result: Any) -> None:
    """The root sleeps on its result until `sign_off` ends the run, or until there is news for it."""
    halt(tree, tree.root)
    tree.change(tree.root, status="waiting", result=result, wait=Wait(timer_only=True), news=(), turns=0)
    text = f"`{request.token_name}` asks for your approval: {tree.root.goal}"
    asked = add_decision(tree, tree.root, Decision("sign_off"), text, request.approvers, request.quorum)
    tree.change(asked, prompt=as_text(result))


def _was_asked(gate: QuestionNode) -> bool:
    return gate.started_at is not None or (gate.refusal is not None and gate.refusal.verdict != "stopped")


def _never_asked(tree: Tree, gate: QuestionNode) -> str:
    declined = next((each for each in tree.upstream(gate) if each.is_declined), None)
    cause = f"Task {declined.ref} was declined" if declined else "The work was cut short"
    return f"{cause}, so nobody was asked for approval {gate.ref}."


def fail(tree: Tree, node: Node, reason: str, resumable: bool = False) -> None:
    if node.id == ROOT:
        # Its children go on, so that a retry finds their work done.
        end(tree, node, "failed", reason=reason)
        tree.change(tree.root, resumable=resumable)
        ask_requester(tree, Decision("failure"), f"This run cannot go on: {reason}")
        return
    stop_descendants(tree, node, f"{node.ref} failed.")
    end(tree, node, "failed", reason=reason)
    tell_parent(
        tree, node, f"{node.ref} failed: {reason} You can retry it, skip it, stop it, or ask a person."
    )


def stop(tree: Tree, node: Node, reason: str, by: Person | None = None) -> list[Node]:
    """End the node, its subtree and its blocked dependents. Returns the node and those dependents."""
    stopped = tree.reach(
        [node],
        lambda each: (later for later in tree.dependents(each) if later.status in ("blocked", "skipped")),
    )
    stopped = [each for each in stopped if each.is_open or each.status == "failed"]
    for each in stopped:
        why = reason if each is node else f"{node.ref}, which it waited for, was stopped."
        stop_descendants(tree, each, why, by)
        stop_one(tree, each, why, by)
    return stopped


def stop_descendants(tree: Tree, node: Node, reason: str, by: Person | None = None) -> None:
    # Deepest first, so that a refusal inside climbs all the way up.
    for below in reversed(tree.subtree(node)[1:]):
        if below.is_open:
            stop_one(tree, below, reason, by)


def stop_one(tree: Tree, node: Node, reason: str, by: Person | None) -> None:
    if (
        isinstance(node, QuestionNode)
        and node.is_approval
        and node.refusal is None
        and node.parent is not None
    ):
        people = node.question.assignees or (tree.run.requester,)
        tree.change(node, refusal=Refusal("stopped", people, node.question.quorum, (node.parent,)))
    end(tree, node, "stopped", reason=with_failure(node, reason), by=by)


def add_decision(
    tree: Tree,
    about: Node,
    decision: Decision,
    text: str,
    people: tuple[Person, ...],
    quorum: int | Literal["all"] = 1,
) -> DecisionNode:
    """Ask people to pick one of the options for the decision's purpose or, if it has none, to approve."""
    options = tuple(OPTION_LABELS[option] for option in OPTION_IDS[decision.purpose])
    question = Question("choice" if options else "approval", people, options=options, quorum=quorum)
    return tree.add(
        DecisionNode(tree.next_decision_id, "ask", text, about.id, question=question, decision=decision)
    )


def ask_requester(tree: Tree, decision: Decision, text: str) -> DecisionNode:
    return add_decision(tree, tree.root, decision, text, (tree.run.requester,))


def open_decision(tree: Tree, *purposes: Purpose) -> DecisionNode | None:
    return next((node for node in tree.deciding() if node.decision.purpose in purposes), None)
