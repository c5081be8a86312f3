"""What the oracle can tell from one tree, without its history."""

from cordbot.tree.model import ROOT

OPEN = ("blocked", "running", "waiting")
BEGUN = ("running", "waiting", "complete", "rejected", "failed")


def line(nodes, node_id):
    """A node's id and its ancestors'."""
    return [] if node_id is None else [node_id, *line(nodes, nodes[node_id].parent)]


def upstream(nodes, node, through=lambda _: True):
    found, queue = set(), list(node.blocked_by)
    for each in queue:
        if each not in found:
            found.add(each)
            queue += nodes[each].blocked_by if through(nodes[each]) else ()
    return found


def is_cleared(nodes, node_id):
    node = nodes[node_id]
    if node.status == "skipped":
        return all(is_cleared(nodes, each) for each in node.blocked_by)
    return node.status == "complete"


def is_gate(node):
    return node.id > 0 and node.question is not None and node.question.kind == "approval"


def is_finished(nodes):
    return nodes[ROOT].status in ("complete", "rejected", "stopped")


def no_dead_end(tree, jobs):
    still_open = [node for node in tree.nodes.values() if node.status in OPEN]
    issued = {(job.node, job.ticket) for job in jobs}
    for node in tree.nodes.values():
        if node.is_agent and node.ticket is not None:
            assert node in still_open and (node.id, node.ticket) in issued, f"dead end: {node.ref} has no job"
    assert is_finished(tree.nodes) or any(
        (node.is_agent and node.ticket is not None)
        or (node.status == "waiting" and node.question and not node.question.to_parent)
        or (not node.holds and (node.due_at or node.wake_at))
        or any(hold.kind == "person" for hold in node.holds)
        for node in still_open
    ), "dead end: nothing can move"
    for asked in still_open:
        if asked.question and not (asked.question.anyone or asked.question.to_parent):
            enough = asked.question.quorum == "all" or asked.question.quorum <= len(asked.question.assignees)
            assert enough and asked.question.missing, f"dead end: nobody can close {asked.ref}"
    if is_finished(tree.nodes):
        assert all(node.decision and node.decision.purpose == "redo" for node in still_open), (
            "stop: still open"
        )


def budget_and_limits(tree, current):
    run, nodes = tree.run, tree.nodes.values()
    agents = [node for node in nodes if node.is_agent]
    assert run.spent + run.reserved <= run.budget + 1e-9, "budget: overspent"
    assert abs(run.reserved - sum(node.reserved for node in agents)) < 1e-6, "budget: a reservation leaked"
    assert abs(run.spent - sum(node.cost for node in nodes)) < 1e-6, "budget: a cost was lost"
    assert all(node.ticket for node in agents if node.reserved), "budget: money is held for no call"
    assert all(node.streamed <= node.reserved + 1e-9 for node in agents), "budget: a stream is not covered"
    assert max(tree.nodes) <= run.limits.nodes, "limits: nodes"
    for node in current:
        assert node.kind == "ask" or node.depth <= run.limits.depth, "limits: depth"
        assert node.question or node.turns <= run.limits.turns, "limits: turns"
