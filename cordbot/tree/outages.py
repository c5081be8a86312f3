"""While a model is down, its runs are on hold and try again less and less often."""

import math

from cordbot.tree import budget, lifecycle
from cordbot.tree.model import AgentNode, Decision, DecisionNode
from cordbot.tree.tree import Tree


def report(tree: Tree, agent: AgentNode, reason: str) -> None:
    lifecycle.charge(tree, agent)
    tree.change(agent, ticket=None, blocked_reason="outage")
    if not lifecycle.open_decision(tree, "outage"):
        text = f"This run is on hold, and nothing is lost. {reason} Cord will keep trying."
        asked = lifecycle.ask_requester(tree, Decision("outage", agent.id), text)
        retry_later(tree, asked)


def retry_later(tree: Tree, outage: DecisionNode) -> None:
    lasted = tree.now - (outage.started_at or tree.now)
    tree.change(outage, wake_at=tree.now + min(max(lasted, 30), 900))


def model_answered(tree: Tree, agent: AgentNode, asked_at: float = math.inf) -> None:
    outage = lifecycle.open_decision(tree, "outage")
    if outage is None or asked_at < (outage.started_at or 0):
        return  # A call that was in flight before the trouble says nothing about it.
    # Another tier's model may be well while this one is down.
    if tree.agent(outage.decision.subject).tier == agent.tier:
        lifecycle.end(tree, outage, "complete", "The model is answering again.")
        budget.unblock(tree, "outage")
