"""What people are shown of a step that is under way: what it is doing, and the root's answer so far."""

from cordbot.tree.model import ROOT, Activity, AgentNode, Node
from cordbot.tree.tree import Tree

# A longer answer is not shown whole in the final either.
MAX_DRAFT_LENGTH = 5_000
_TOOL_ACTIVITIES: dict[str, Activity] = {
    "web_search": "searching",
    "find_people": "searching",
    "recall": "searching",
    "web_fetch": "reading",
    "read_file": "reading",
    "read_slack": "reading",
    "code_execution": "running_code",
    "bash_code_execution": "running_code",
    "text_editor_code_execution": "running_code",
}


def activity_with(tool: str) -> Activity | None:
    return _TOOL_ACTIVITIES.get(tool)


def activity_of(node: Node) -> Activity | None:
    if not node.is_agent or node.ticket is None:
        return None
    using = (activity_with(call.name) for call in node.calls if call.status in ("pending", "started"))
    return node.activity or next(filter(None, using), None)


def show(tree: Tree, agent: AgentNode, activity: Activity | None, written: str) -> None:
    """Note what the agent's call is doing. What it has written is kept only if that could be the final."""
    if written and _could_be_final(tree, agent):
        talk = agent.conversation
        before = talk.text_so_far if talk and not talk.cut_in else ""
        _set(tree, agent, activity, (before + written)[:MAX_DRAFT_LENGTH])
    else:
        _set(tree, agent, activity, "")


def clear(tree: Tree, agent: AgentNode) -> None:
    """The agent's call is over, however it ended."""
    _set(tree, agent, None, "")


def _could_be_final(tree: Tree, agent: AgentNode) -> bool:
    if agent.id != ROOT or agent.returns != "text" or agent.news or tree.open_children(agent):
        return False
    # A quiet run may be writing that it has nothing to report, and a result to sign off goes to approvers.
    return not (tree.run.quiet or (tree.run.api and tree.run.api.approvers) or tree.open_decisions)


def _set(tree: Tree, agent: AgentNode, activity: Activity | None, draft: str) -> None:
    if activity != agent.activity:
        tree.change(agent, activity=activity)
        tree.changes.activity_changed = True
    if draft != agent.draft:
        tree.change(agent, draft=draft)
        tree.changes.draft_changed = True
