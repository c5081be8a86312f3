"""Every model call reserves its worst case first, so a run cannot spend past its budget."""

from dataclasses import dataclass

from cordbot.tree import holds, lifecycle
from cordbot.tree.model import Decision, News, Node, Person, Shortage
from cordbot.tree.results import as_text
from cordbot.tree.tree import Tree

ADD_BUDGET, WRAP_UP = "Add budget", "Wrap up"
MAX_ADDED_BUDGET = 10_000
KEPT_FOR_FINAL = 0.1
DAY = 86_400
WRAP_UP_TURNS = 3
MOST_ORPHANS, ORPHAN_OPENING = 40, 1_000


@dataclass(frozen=True)
class DailyRoom:
    """Dollars left today under the tighter daily budget: right now, and if every call in flight were free."""

    now: float
    at_best: float


def room(tree: Tree) -> float:
    return tree.run.budget - _kept(tree) - tree.run.spent - tree.run.reserved


def reserve(tree: Tree, agent: Node, amount: float, daily: DailyRoom) -> bool:
    """Reserve `amount` for the agent's next call, or set the agent aside until it fits."""
    run = tree.run
    exempt = run.spent + run.reserved + amount <= run.beyond_daily_until
    if amount <= room(tree) and (exempt or amount <= daily.now):
        tree.change_run(reserved=run.reserved + amount)
        tree.change(agent, reserved=amount, needs=0)
        return True
    if amount <= room(tree) and amount <= daily.at_best:
        # Other runs' calls hold the money, and nothing tells this run when they settle. The more
        # agents wait, the more seldom each looks.
        tree.change(agent, ticket=None, wake_at=tree.now + 1 + len(tree.alive) / 10)
    elif run.wrapping_up:
        finish_without_model(tree)
    else:
        lacks = "budget" if amount > room(tree) else "daily_budget"
        tree.change(agent, ticket=None, lacks=lacks, needs=amount)
    return False


def share_out(tree: Tree) -> None:
    """Let waiting calls go as far as the money reaches; when none can, ask the requester."""
    left, fitting = room(tree) - sum(tree[each].needs for each in tree.promised), []
    for node in (tree[each] for each in tree.lacking):
        if node.lacks == "budget" and node.needs <= left:
            left -= node.needs
            fitting.append(node)
        elif fitting or tree.working:
            break
    for node in fitting:
        tree.change(node, lacks=None)
    if tree.unsettled or tree.working or not tree.root.is_open:
        return
    lacking = {node.lacks for node in tree.each(tree.lacking)}
    if lifecycle.open_decision(tree, "budget", "daily_budget") or not lacking - {"outage"}:
        return
    run = tree.run
    if "budget" in lacking:
        text = (
            f"This run has spent ${run.spent:.2f} of its ${run.budget:.2f}, and its next step does not fit."
        )
        lifecycle.ask_requester(tree, Decision("budget"), text, ADD_BUDGET, WRAP_UP, lifecycle.STOP)
    else:
        text = "Today's budget is used up. This run goes on at 00:00 UTC, or when an admin adds budget."
        asked = lifecycle.ask_requester(
            tree, Decision("daily_budget"), text, ADD_BUDGET, WRAP_UP, lifecycle.STOP
        )
        tree.change(asked, wake_at=(tree.now // DAY + 1) * DAY)


def add(tree: Tree, amount: float, by: Person) -> None:
    run = tree.run
    tree.change_run(budget=run.budget + amount)
    if by.admin and any(node.lacks == "daily_budget" for node in tree.each(tree.lacking)):
        tree.change_run(beyond_daily_until=run.spent + amount)
    tree.record("funded", tree.root, f"Added ${amount:.2f}.", by)
    supply(tree, "budget", "daily_budget")


def supply(tree: Tree, *shortages: Shortage) -> None:
    """Let the agents that lacked these try again."""
    for node in tree.each(tree.lacking):
        if node.lacks in shortages:
            tree.change(node, lacks=None, needs=0)


def wrap_up(tree: Tree, reason: str, by: Person | None = None) -> None:
    root = tree.root
    lifecycle.stop_descendants(tree, root, reason, by)
    holds.lift(tree, root, lambda _: True)
    tree.change_run(wrapping_up=True)
    if not root.is_open or any(call.status != "done" for call in root.calls):
        finish_without_model(tree)
        return
    orphans = "".join(
        f"\n{node.ref} {node.goal[:200]}: {as_text(node.result)[:ORPHAN_OPENING]}"
        for node in _salvaged(tree, root)[:MOST_ORPHANS]
        if node.parent != root.id
    )
    order = f"{reason} Give your final answer now from what you have, and say plainly what is missing."
    if orphans:
        order += f"\nFinished work inside the stopped nodes, in brief (read_node has the rest):{orphans}"
    tree.change(root, lacks=None, news=(*root.news, News(order)), turns=tree.run.limits.turns - WRAP_UP_TURNS)


def finish_without_model(tree: Tree) -> None:
    """The final answer when not even the root's last call can be paid for."""
    work = tree.children(tree.root)
    done = [f"**{node.ref} {node.goal}**\n{as_text(node.result)}" for node in _salvaged(tree, tree.root)]
    missing = [f"- {node.ref} {node.goal}" for node in work if node.status != "complete"]
    parts = ["This run was wrapped up before a final answer could be written.", *done]
    parts.append("\n".join(["Missing:", *missing, "- The final answer"]))
    lifecycle.complete(tree, tree.root, "\n\n".join(parts))


def _salvaged(tree: Tree, node: Node) -> list[Node]:
    """The highest results below the node."""
    return [
        found
        for child in tree.children(node)
        for found in ([child] if child.status == "complete" else _salvaged(tree, child))
    ]


def _kept(tree: Tree) -> float:
    return 0 if tree.run.wrapping_up else tree.run.budget * KEPT_FOR_FINAL
