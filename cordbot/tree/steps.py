"""A job's hold on its node: claiming it, ending its step, and giving up."""

from cordbot.tree import budget, lifecycle
from cordbot.tree.model import AgentNode, Job, Node, Wait
from cordbot.tree.tree import Tree


def current_node(tree: Tree, job: Job) -> AgentNode | None:
    """The job's node, unless it was stopped, redone or advanced since: then the job's writes are dropped."""
    node = tree.agent(job.node)
    return node if node.ticket == job.ticket else None


def claim(tree: Tree, job: Job) -> AgentNode | None:
    """The node, if the job may start something now."""
    node = current_node(tree, job)
    if node is None:
        return None
    lifecycle.charge(tree, node)  # An earlier delivery of this job may have died in the middle of a call.
    if node.holds:
        tree.change(node, ticket=None)
        return None
    if node.wait is None and unread_results(tree, node):
        tree.change(node, wait=Wait())  # As if it had waited for them, so that this step delivers them.
    return node


def unread_results(tree: Tree, agent: AgentNode) -> list[Node]:
    return [child for child in tree.children(agent) if child.status == "complete" and not child.reported]


def out_of_turns(tree: Tree, agent: AgentNode) -> bool:
    if agent.turns < tree.run.limits.turns:
        return False
    give_up(tree, agent, f"It used all of its {tree.run.limits.turns} turns.")
    return True


def give_up(tree: Tree, agent: AgentNode, reason: str, resumable: bool = False) -> None:
    tree.change(agent, ticket=None)
    if tree.run.wrapping_up:
        budget.finish_without_model(tree)
    else:
        lifecycle.fail(tree, agent, reason, resumable)


def end_step(tree: Tree, agent: AgentNode) -> None:
    """The job is done. An agent that is still running gets its next one when the command settles."""
    statuses = {call.status for call in agent.calls}
    if agent.status == "running" and "unapproved" in statuses and "pending" not in statuses:
        tree.change(agent, status="waiting")
    tree.change(agent, ticket=None)
