"""Every model call reserves its worst case first, so a run cannot spend past its budget."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import chain

from cordbot.tree import holds, lifecycle, questions
from cordbot.tree.model import (
    AgentNode,
    BlockedReason,
    CapKind,
    Decision,
    News,
    Node,
    Person,
)
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import dollars
from cordbot.tree.tree import Tree

MAX_ADDED_BUDGET = 10_000
KEPT_FOR_FINAL = 0.1
DAY = 86_400
WRAP_UP_TURNS = 3
# An agent under way is expected to need this many times what it has spent so far.
COST_TO_FINISH = 4
# In characters: one agent's findings, and all the work from inside stopped nodes that the root is shown.
MAX_FINDINGS, MAX_INNER_RESULTS = 8_000, 100_000


@dataclass(frozen=True)
class CapRoom:
    """Dollars left under the tightest cap: right now, and if every call in flight were free."""

    now: float
    at_best: float
    cap: CapKind = "daily"


def available(tree: Tree) -> float:
    """The dollars that the run can still reserve."""
    return tree.run.budget - _kept_for_final(tree) - tree.run.spent - tree.run.reserved


def reserve(tree: Tree, agent: AgentNode, amount: float, room: CapRoom, hosted: float = 0) -> bool:
    """Reserve `amount` for the agent's next call and `hosted` for its hosted tools, or set the agent aside.

    Few calls spend all of `hosted`, so it may borrow from what is kept for the final answer.
    """
    run, total = tree.run, amount + hosted
    needs = total - min(hosted, _kept_for_final(tree))
    fits = needs <= available(tree) and (agent.id in tree.promised or _may_go_now(tree, agent, needs))
    exempt = run.spent + run.reserved + needs <= run.beyond_daily_until
    if fits and (exempt or total <= room.now):
        tree.change_run(reserved=run.reserved + total)
        tree.change(agent, reserved=total, budget_needed=0)
        return True
    if fits and total <= room.at_best:
        # Other runs' calls hold the money, and nothing tells this run when they settle. The more
        # agents wait, the more seldom each looks.
        tree.change(agent, ticket=None, wake_at=tree.now + 1 + len(tree.alive) / 10)
    elif run.wrapping_up:
        finish_without_model(tree)
    else:
        if fits:
            tree.change_run(stopped_by_cap=room.cap)
        tree.change(
            agent, ticket=None, blocked_reason="daily_budget" if fits else "budget", budget_needed=needs
        )
    return False


def _may_go_now(tree: Tree, agent: AgentNode, needs: float) -> bool:
    """Whether the call leaves enough for the agents that are further along to finish."""
    if not tree.stalled and needs + COST_TO_FINISH * tree.run.spent <= available(tree):
        return True
    ahead = [
        other
        for other in tree.agents(tree.under_way)
        if other.turns > agent.turns or (other.turns == agent.turns and other.reserved)
    ]
    return not any(other.blocked_reason for other in ahead) and needs + _to_finish(ahead) <= available(tree)


def _to_finish(agents: list[AgentNode]) -> float:
    return COST_TO_FINISH * sum(agent.cost for agent in agents)


def track_stream(tree: Tree, agent: AgentNode, cost: float) -> None:
    """Note what the agent's call has cost so far, and cut the call if the run has now spent its budget.

    No reservation can bound code execution or a fetched PDF, so this is what stops them.
    """
    run, extra = tree.run, max(0.0, cost - agent.reserved)
    tree.change_run(reserved=run.reserved + extra)
    tree.change(agent, streamed=cost, reserved=agent.reserved + extra)
    if run.spent + run.reserved <= run.budget:
        return
    if run.spent + sum(node.streamed for node in tree.agents(tree.working)) <= run.budget:
        return
    needs = agent.reserved
    lifecycle.charge(tree, agent)
    tree.cancel_job(agent)
    if run.wrapping_up:
        finish_without_model(tree)
    else:
        tree.change(agent, blocked_reason="budget", budget_needed=needs)


def allocate(tree: Tree) -> None:
    """Let waiting calls go as far as the money reaches, furthest along first. When none can, ask."""
    left = available(tree) - sum(tree.agent(each).budget_needed for each in tree.promised)
    under_way = sorted(tree.agents(tree.under_way), key=lambda node: (-node.turns, node.ticket is None))
    unbegun = (tree.agent(each) for each in tree.stalled if each not in tree.under_way)
    fitting: list[AgentNode] = []
    is_one_stuck = False
    for node in chain(under_way, unbegun):
        if node.ticket is not None:
            left -= _to_finish([node])
        elif (
            node.blocked_reason == "budget"
            and node.budget_needed <= left
            and (node.turns or not is_one_stuck)
        ):
            left -= node.budget_needed + _to_finish([node])
            fitting.append(node)
        elif fitting or tree.working:
            break
        else:
            is_one_stuck |= node.id in tree.under_way
    for node in fitting:
        tree.change(node, blocked_reason=None)
    if tree.unsettled or tree.working or not tree.root.is_open:
        return
    reasons = {node.blocked_reason for node in tree.agents(tree.stalled)}
    if lifecycle.open_decision(tree, "budget", "daily_budget") or not reasons - {"outage"}:
        return
    run = tree.run
    if "budget" in reasons:
        spent = dollars(run.spent, run.cost_is_estimate)
        text = f"This run has spent {spent} of its ${run.budget:.2f}, and its next step does not fit."
        lifecycle.ask_requester(tree, Decision("budget"), text)
    else:
        _wait_for_cap(tree)


def _wait_for_cap(tree: Tree) -> None:
    cap, until = tree.run.stopped_by_cap, (tree.now // DAY + 1) * DAY
    text = "Today's budget is used up. This run goes on at 00:00 UTC"
    if cap in ("monthly", "channel"):
        first = datetime.fromtimestamp(until - DAY, UTC).replace(day=1)
        until = (first + timedelta(31)).replace(day=1).timestamp()
        whose = "This conversation's" if cap == "channel" else "Cord's"
        text = f"{whose} budget for the month is used up. This run goes on next month"
    asked = lifecycle.ask_requester(tree, Decision("daily_budget"), f"{text}, or when an admin adds budget.")
    tree.change(asked, wake_at=until)


def add(tree: Tree, amount: float, by: Person) -> None:
    run = tree.run
    tree.change_run(budget=run.budget + amount)
    if by.admin and any(node.blocked_reason == "daily_budget" for node in tree.agents(tree.stalled)):
        tree.change_run(beyond_daily_until=run.spent + amount)
    tree.record("funded", tree.root, f"Added ${amount:.2f}.", by)
    unblock(tree, "budget", "daily_budget")


def unblock(tree: Tree, *reasons: BlockedReason) -> None:
    """Let the agents that were blocked for these reasons try again."""
    for node in tree.agents(tree.stalled):
        if node.blocked_reason in reasons:
            tree.change(node, blocked_reason=None, budget_needed=0)


def keep_findings(tree: Tree, agent: AgentNode, text: str) -> None:
    """Remember what the agent wrote along the way, which is its result if the run is wrapped up."""
    if (talk := agent.conversation) and text.strip():
        findings = f"{talk.findings}\n\n{text}".strip()
        if len(findings) > MAX_FINDINGS:
            findings = f"{findings[: MAX_FINDINGS // 2]}\n[…]\n{findings[-MAX_FINDINGS // 2 :]}"
        tree.change(agent, conversation=replace(talk, findings=findings))


def wrap_up(tree: Tree, reason: str, by: Person | None = None) -> None:
    root = tree.root
    unfinished = [node for node in tree.subtree(root)[1:] if node.is_open]
    for node in unfinished:
        # An approval that is short of its quorum was not given, so it is stopped with the rest.
        if node.awaits_people and node.question and node.question.has_findings and not node.is_approval:
            questions.close(tree, node, by)
    lifecycle.stop_descendants(tree, root, reason, by)
    for node in unfinished:
        if node.status == "stopped" and (partial := _partial_result(node)):
            tree.change(node, result=partial)
    holds.lift(tree, root, lambda _: True)
    tree.change_run(wrapping_up=True)
    if not root.is_open or any(call.status != "done" for call in root.calls):
        finish_without_model(tree)
        return
    order = f"{reason} Give your final answer now from what you have, and say plainly what is missing."
    if inner := [node for node in _usable_results(tree, root) if node.parent != root.id]:
        order += "\nAnswers and work from inside the stopped nodes (read_node has each in full):" + "".join(
            f"\n{node.ref} {node.goal[:200]}: {as_text(node.result)[: MAX_INNER_RESULTS // len(inner)]}"
            for node in inner
        )
    tree.change(
        root, blocked_reason=None, news=(*root.news, News(order)), turns=tree.run.limits.turns - WRAP_UP_TURNS
    )


def finish_without_model(tree: Tree) -> None:
    """The final answer when not even the root's last call can be paid for."""
    work = tree.children(tree.root)
    done = [
        f"**{node.ref} {node.goal}**\n{as_text(node.result)}" for node in _usable_results(tree, tree.root)
    ]
    missing = [f"- {node.ref} {node.goal}" for node in work if node.status != "complete"]
    parts = ["This run was wrapped up before a final answer could be written.", _partial_result(tree.root)]
    parts += [*done, "\n".join(["Missing:", *missing, "- The final answer"])]
    lifecycle.complete(tree, tree.root, "\n\n".join(filter(None, parts)))


def _partial_result(node: Node) -> str:
    """What there is of an unfinished node: people's answers, or an agent's own words and its sources."""
    if node.question:
        parts = [f"{answer.by.name}: {questions.spoken(answer)}" for answer in node.question.answers]
        parts += questions.remarks(node.question)
    else:
        parts = [node.conversation.findings] if node.conversation and node.conversation.findings else []
        if node.sources:
            parts.append(f"Sources: {' '.join(source.url for source in node.sources)}")
    return "\n".join(["Unfinished. So far:", *parts]) if parts else ""


def _usable_results(tree: Tree, node: Node) -> list[Node]:
    """The highest results below the node, with the partial ones and people's refusals on the way down."""
    found = []
    for child in tree.children(node):
        if child.status == "complete":
            found.append(child)
            continue
        if child.result is not None and (child.status == "stopped" or child.question):
            found.append(child)
        found += _usable_results(tree, child)
    return found


def _kept_for_final(tree: Tree) -> float:
    return 0 if tree.run.wrapping_up else tree.run.budget * KEPT_FOR_FINAL
